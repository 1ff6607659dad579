# The target `repl`, which builds what the prompt loads and the script `tendril-repl` that opens it.

find_program(TENDRIL_CLANG_REPL clang-repl-19)
find_program(TENDRIL_REPL_COMPILER clang++-19)
find_package(Python3 3.10 COMPONENTS Interpreter)

set(launcher ${CMAKE_CURRENT_BINARY_DIR}/tendril-repl)
string(FIND "${CMAKE_CXX_COMPILER}" "$ENV{CONDA_PREFIX}/" conda_position)
if(NOT TENDRIL_CLANG_REPL OR NOT TENDRIL_REPL_COMPILER OR NOT Python3_FOUND OR NOT CMAKE_OBJCOPY)
  set(obstacle "it needs clang-repl-19, clang++-19, objcopy and Python 3.10")
elseif(NOT BUILD_SHARED_LIBS OR CMAKE_CROSSCOMPILING OR CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  set(obstacle "it needs a shared library for this machine, without sanitizers")
elseif(DEFINED ENV{CONDA_PREFIX} AND conda_position EQUAL 0)
  set(obstacle "it needs the system's compiler, so deactivate the conda environment")
endif()
if(obstacle)
  message(STATUS "The prompt is left out: ${obstacle}")
  file(REMOVE ${launcher})
  add_custom_target(repl COMMAND ${CMAKE_COMMAND} -E echo "This build has no prompt: ${obstacle}"
                         COMMAND ${CMAKE_COMMAND} -E false VERBATIM)
  return()
endif()

set(prelude ${CMAKE_CURRENT_SOURCE_DIR}/runtime/prelude.hpp)
set(precompiled ${CMAKE_CURRENT_BINARY_DIR}/prelude.pch)
set(definitions ${CMAKE_CURRENT_BINARY_DIR}/prelude.o)
# clang-repl 19 corrupts its memory when a second input uses a variable template that has a constant
# value and a destructor, as `of_kind` does. So only the user's variables are destroyed at exit.
set(flags -std=c++20 -fPIC -ffp-contract=off -fno-c++-static-destructors -Wno-deprecated-declarations
          "-I$<JOIN:$<TARGET_PROPERTY:tendril,INTERFACE_INCLUDE_DIRECTORIES>,$<SEMICOLON>-I>")
find_path(TENDRIL_REPL_EIGEN Eigen/Core PATH_SUFFIXES eigen3)
if(TENDRIL_REPL_EIGEN)
  list(APPEND flags -idirafter${TENDRIL_REPL_EIGEN})
endif()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # The outlined ones are in a static library, where clang-repl cannot find them.
  list(APPEND flags -mno-outline-atomics)
endif()

# With the headers' text embedded, an open session survives an edit to them.
add_custom_command(
  OUTPUT ${precompiled}
  COMMAND ${TENDRIL_REPL_COMPILER} "${flags}" -fpch-instantiate-templates -Xclang
          -fmodules-embed-all-files -MD -MF ${precompiled}.d -x c++-header ${prelude} -o ${precompiled}
  DEPENDS ${prelude} ${TENDRIL_REPL_COMPILER}
  DEPFILE ${precompiled}.d
  COMMENT "Precompiling the prompt's headers"
  COMMAND_EXPAND_LISTS VERBATIM)

# clang-repl 19 reads a precompiled header, which saves seconds at each start, but generates no code
# for the free functions and variables in it. So all of them, the static and the always inlined
# ones too, are compiled here and exported from the runtime.
add_custom_command(
  OUTPUT ${definitions}
  COMMAND ${TENDRIL_REPL_COMPILER} "${flags}" -femit-all-decls -Xclang -disable-llvm-passes -x c++
          -c ${prelude} -o ${definitions}
  COMMAND ${CMAKE_OBJCOPY} --wildcard --globalize-symbol=_Z* ${definitions}
  DEPENDS ${precompiled}
  COMMENT "Compiling the definitions in the prompt's headers"
  COMMAND_EXPAND_LISTS VERBATIM)

add_library(tendril_repl_runtime MODULE EXCLUDE_FROM_ALL runtime/guard.cpp runtime/outline.cpp
                                        runtime/type_name.cpp ${definitions})
target_compile_options(tendril_repl_runtime PRIVATE ${TENDRIL_WARNINGS})
target_link_libraries(tendril_repl_runtime PRIVATE tendril::tendril)

# The target puts the headers into compile_commands.json for clang-tidy.
add_library(tendril_repl_headers OBJECT EXCLUDE_FROM_ALL ${prelude})
set_source_files_properties(${prelude} PROPERTIES LANGUAGE CXX)
target_link_libraries(tendril_repl_headers PRIVATE tendril::tendril)

file(
  GENERATE
  OUTPUT ${launcher}
  CONTENT
    "#!/bin/sh
export PYTHONPATH='${PROJECT_SOURCE_DIR}/scripts/site'\${PYTHONPATH:+:$PYTHONPATH}
exec '${Python3_EXECUTABLE}' -B '${CMAKE_CURRENT_SOURCE_DIR}/front_end/prompt.py' \\
  --interpreter='${TENDRIL_CLANG_REPL}' --compiler='${TENDRIL_REPL_COMPILER}' \\
  --prelude='${prelude}' --precompiled='${precompiled}' \\
  --runtime='$<TARGET_FILE:tendril_repl_runtime>' \\
  --flag='$<JOIN:${flags},' --flag='>' \"$@\"
"
  FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ
                   WORLD_EXECUTE)

if(NOT TENDRIL_BUILD_TESTS)
  add_custom_target(repl DEPENDS tendril_repl_runtime)
  return()
endif()

add_custom_target(repl ALL DEPENDS tendril_repl_runtime)
file(GLOB tests CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/repl/*_test.py)
foreach(test IN LISTS tests)
  string(REGEX REPLACE ".*/(.*)_test\\.py$" "repl/\\1" name ${test})
  add_test(NAME ${name} COMMAND Python3::Interpreter -B ${test})
  set_property(TEST ${name} PROPERTY ENVIRONMENT TENDRIL_REPL=${launcher}
                                                PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}/front_end)
endforeach()
