# A script: succeeds only if SOURCE fails to compile with the text on its first line,
# `// expect: <text>`.

file(READ ${SOURCE} content)
if(NOT content MATCHES "^// expect: ([^\n]+)")
  message(FATAL_ERROR "${SOURCE} must start with `// expect: <text>`")
endif()
set(expected "${CMAKE_MATCH_1}")

# A quoted line of source could hold the text although no message does.
if(COMPILER_ID STREQUAL "GNU")
  set(without_source_lines -fno-diagnostics-show-caret)
else()
  set(without_source_lines -fno-caret-diagnostics)
endif()
list(REMOVE_ITEM INCLUDES "")
list(TRANSFORM INCLUDES PREPEND -I)
set(ENV{LC_ALL} C)
execute_process(
  COMMAND ${COMPILER} -std=c++20 -fsyntax-only ${without_source_lines} ${INCLUDES} ${SOURCE}
  RESULT_VARIABLE status
  ERROR_VARIABLE errors)

string(FIND "${errors}" "${expected}" position)
if(status EQUAL 0)
  message(FATAL_ERROR "${SOURCE} compiled, but should fail with: ${expected}")
elseif(position EQUAL -1)
  message(NOTICE "${errors}")
  message(FATAL_ERROR "${SOURCE} failed to compile without saying: ${expected}")
endif()
