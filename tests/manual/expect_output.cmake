# A script: fails unless PROGRAM prints the ```text blocks of the page PAGE, and nothing else.

execute_process(COMMAND ${PROGRAM} OUTPUT_VARIABLE printed COMMAND_ERROR_IS_FATAL ANY)

file(READ ${PAGE} rest)
while(rest MATCHES "```text\n(.*)")
  set(rest "${CMAKE_MATCH_1}")
  string(FIND "${rest}" "```" length)
  string(SUBSTRING "${rest}" 0 ${length} block)
  string(APPEND shown "${block}")
endwhile()
if(NOT printed STREQUAL shown)
  message(NOTICE "${printed}")
  message(FATAL_ERROR "${PAGE} shows other output than the above")
endif()
