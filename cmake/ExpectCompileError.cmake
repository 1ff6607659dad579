# A script: succeeds only if SOURCE fails to compile briefly, and its first error has the text of
# its first line, `// expect: <text>`.

set(most_errors 2)
set(most_lines 35)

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

string(REGEX MATCH "error: [^\n]*" first "${errors}")
string(FIND "${first}" "${expected}" position)
string(REGEX MATCHALL "error: " error_marks "${errors}")
string(REGEX MATCHALL "\n" line_ends "${errors}")
list(LENGTH error_marks error_count)
list(LENGTH line_ends line_count)
message(NOTICE "${errors}")
if(status EQUAL 0)
  message(FATAL_ERROR "${SOURCE} compiled, but should fail with: ${expected}")
elseif(position EQUAL -1)
  message(FATAL_ERROR "The first error of ${SOURCE} does not say: ${expected}")
elseif(error_count GREATER most_errors OR line_count GREATER most_lines)
  message(FATAL_ERROR "${SOURCE} gives ${error_count} errors in ${line_count} lines")
endif()
