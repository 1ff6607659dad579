# Tendril as a guest of other programs. A sanitizer needs static TLS and address space of its own.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize" OR CMAKE_CROSSCOMPILING)
  return()
endif()

add_executable(short_of_memory programs/short_of_memory.cpp)
target_link_libraries(short_of_memory PRIVATE tendril::tendril)
add_dependencies(process_tests short_of_memory)

# The cap is set before the program starts, since a BLAS may take its memory before `main`.
function(add_capped_test name megabytes threads expected)
  add_test(NAME process/${name} COMMAND sh -c "ulimit -v ${megabytes}000 && exec \"$0\""
                                        $<TARGET_FILE:short_of_memory>)
  set_tests_properties(process/${name} PROPERTIES ENVIRONMENT OMP_NUM_THREADS=${threads} TIMEOUT 120
                                                  PASS_REGULAR_EXPRESSION "${expected}")
endfunction()

add_capped_test(no_room_for_the_blas 250 2 "product: right.*stack: ")
add_capped_test(no_room_for_a_call 500 2 "product: right.*stack: ")
add_capped_test(no_room_for_two_calls 620 2 "product: right.*stack: ")
add_capped_test(no_room_for_threads 300 200 "product: right.*stack: ")
add_capped_test(room_for_all 1500 2 "product: right.*solve: right.*stack: right")

add_library(static_tls MODULE programs/static_tls.cpp)
add_library(plugin MODULE programs/plugin.cpp)
target_link_libraries(plugin PRIVATE tendril::tendril Threads::Threads)
add_executable(crowded_host programs/crowded_host.cpp)
target_link_libraries(crowded_host PRIVATE OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})
add_dependencies(process_tests static_tls plugin crowded_host)
add_test(NAME process/dlopen_without_static_tls
         COMMAND crowded_host $<TARGET_FILE:static_tls> $<TARGET_FILE:plugin>)
