# Fails unless OBJECT exports TABLE and nothing else, and has no dynamic initialiser.

execute_process(COMMAND "${NM}" --defined-only --extern-only "${OBJECT}"
                OUTPUT_VARIABLE exported COMMAND_ERROR_IS_FATAL ANY)
# The flag of clang's AddressSanitizer is data that all objects share.
string(REGEX REPLACE "[0-9a-f]+ C ___asan_globals_registered\n" "" exported "${exported}")
if(NOT exported MATCHES "^[0-9a-f]+ [DR] ${TABLE}\n$")
  message(FATAL_ERROR "${OBJECT} should export only ${TABLE}, but exports:\n${exported}")
endif()

execute_process(COMMAND "${NM}" --defined-only "${OBJECT}"
                OUTPUT_VARIABLE defined COMMAND_ERROR_IS_FATAL ANY)
# A guard variable (_ZGV) belongs to a static that is initialised at run time.
if(defined MATCHES " ((_GLOBAL__sub_I_|__cxx_global_var_init|_ZGV)[^\n]*)")
  message(FATAL_ERROR "${OBJECT} has a dynamic initialiser: ${CMAKE_MATCH_1}")
endif()
