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

add_executable(world_size programs/world_size.cpp)
target_link_libraries(world_size PRIVATE tendril::tendril)
add_dependencies(distributed_tests world_size)

# What a World makes of the environment variables in the remaining arguments.
function(add_launcher_test name expected)
  add_test(NAME distributed/${name} COMMAND world_size)
  set_tests_properties(distributed/${name} PROPERTIES ENVIRONMENT "${local_mpi_environment};${ARGN}"
                                                      PASS_REGULAR_EXPRESSION "${expected}")
endfunction()

add_launcher_test(srun_without_mpi "by SLURM_STEP_NUM_TASKS .*--mpi=pmix" SLURM_STEP_NUM_TASKS=4
                  SLURM_PROCID=0)
add_launcher_test(torchrun "by WORLD_SIZE this process is one of several" WORLD_SIZE=2 RANK=0)
add_launcher_test(rank_without_size "started more than 3 processes, but MPI sees 1" PMI_RANK=3)
add_launcher_test(batch_script "a world of 1" SLURM_NTASKS=4 SLURM_PROCID=0)
add_launcher_test(separate_tasks "a world of 1" SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=2 WORLD_SIZE=1)

add_executable(thread_level programs/thread_level.cpp)
target_link_libraries(thread_level PRIVATE tendril::tendril tendril_mpi_c_api Threads::Threads)
add_dependencies(distributed_tests thread_level)
add_mpirun_test(funneled 2 $<TARGET_FILE:thread_level> funneled)
add_mpirun_test(serialized 2 $<TARGET_FILE:thread_level> serialized)
add_mpirun_test(unknown_launcher 2 $<TARGET_FILE:thread_level> serialized hidden)
set_tests_properties(distributed/funneled PROPERTIES PASS_REGULAR_EXPRESSION
                                                     "MPI_THREAD_SERIALIZED.*main counted 2")
set_tests_properties(distributed/serialized distributed/unknown_launcher
                     PROPERTIES PASS_REGULAR_EXPRESSION "a thread counted 2.*main counted 2")

if(TENDRIL_BUILD_EXAMPLES)
  add_dependencies(distributed_tests data_parallel)
  add_mpirun_test(example 2 $<TARGET_FILE:data_parallel>)
  set_tests_properties(distributed/example PROPERTIES PASS_REGULAR_EXPRESSION
                                                      "2 ranks.*step 300 +loss 0\\.00")
endif()
