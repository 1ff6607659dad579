# Keeps Open MPI on this machine, and lets it run as root and on however few processors there are.
set(local_mpi_environment
    TENDRIL_NUM_THREADS=1
    OMPI_ALLOW_RUN_AS_ROOT=1
    OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
    OMPI_MCA_mpi_yield_when_idle=1
    # Shared memory and the loopback interface only. A container may forbid one process to read
    # another's memory, which the single-copy mechanism does.
    OMPI_MCA_pml=ob1
    OMPI_MCA_btl=self,vader
    OMPI_MCA_btl_vader_single_copy_mechanism=none
    OMPI_MCA_oob_tcp_if_include=lo
    # Open MPI does not free all that it allocates, and one test asks for too much memory.
    ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1)

# Sets `variable` to the start of a command that runs `ranks` local processes. Runs that may
# overlap need their own `scratch` folders, or they race to make and remove a shared one.
function(mpirun_command variable mpirun ranks scratch)
  file(MAKE_DIRECTORY ${scratch})
  set(${variable}
      ${CMAKE_COMMAND} -E env ${local_mpi_environment} TENDRIL_TEST_RANKS=${ranks}
      OMPI_MCA_orte_tmpdir_base=${scratch}
      ${mpirun} -n ${ranks} --host localhost:${ranks} --bind-to none
      PARENT_SCOPE)
endfunction()
