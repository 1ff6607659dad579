# Runs under mpirun. The tests of this folder also run alone, as those of every folder do.

include(mpirun.cmake)

# `ranks` processes of the command in the remaining arguments.
function(add_mpirun_test name ranks)
  mpirun_command(command ${MPIEXEC_EXECUTABLE} ${ranks} ${CMAKE_CURRENT_BINARY_DIR}/scratch/${name})
  add_test(NAME distributed/${name} COMMAND ${command} ${ARGN})
endfunction()

foreach(ranks 2 3)
  add_mpirun_test(${ranks}_ranks ${ranks} $<TARGET_FILE:distributed_tests> --order decl
                  "~[.],[ranks]" ${fail_without_tests})
endforeach()

add_executable(early_exit programs/early_exit.cpp)
target_link_libraries(early_exit PRIVATE tendril::tendril tendril_mpi_c_api)
add_dependencies(distributed_tests early_exit)
add_mpirun_test(early_exit 3 $<TARGET_FILE:early_exit>)
add_mpirun_test(early_finalize 2 $<TARGET_FILE:early_exit> own_mpi)

# Another MPI's launcher sets this variable, and each process would otherwise train on its own.
add_test(NAME distributed/foreign_launcher COMMAND early_exit)
set_tests_properties(
  distributed/foreign_launcher
  PROPERTIES ENVIRONMENT "${local_mpi_environment};PMI_SIZE=2"
             PASS_REGULAR_EXPRESSION "started 2 processes, but MPI sees 1")

if(TENDRIL_BUILD_EXAMPLES)
  add_dependencies(distributed_tests data_parallel)
  add_mpirun_test(example 2 $<TARGET_FILE:data_parallel>)
  set_tests_properties(distributed/example PROPERTIES PASS_REGULAR_EXPRESSION
                                                      "2 ranks.*step 300 +loss 0\\.00")
endif()
