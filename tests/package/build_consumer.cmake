# A script: configures, links and installs Tendril anew in WORK, then builds and runs the consumer.
# The library's objects are copied from BUILD, since compiling them again would take minutes.

include(${CMAKE_CURRENT_LIST_DIR}/../distributed/mpirun.cmake)

function(run)
  execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

file(REMOVE_RECURSE ${WORK})
set(ENV{CXX} ${COMPILER})
set(ENV{CXXFLAGS} "${FLAGS}")
set(ENV{CMAKE_GENERATOR} ${GENERATOR})
set(ENV{TENDRIL_OBJECTS} ${BUILD})
string(REPLACE ";" ":" prefixes "${PREFIXES}")
set(ENV{CMAKE_PREFIX_PATH} "${WORK}/moved:${prefixes}:$ENV{CMAKE_PREFIX_PATH}")
set(library_options -DTENDRIL_ONEDNN=${ONEDNN} -DTENDRIL_CUDA=${CUDA} -DCUDAToolkit_ROOT=${TOOLKIT}
                    -DTENDRIL_MPI=${MPI}
                    -DCMAKE_CXX_COMPILER_LAUNCHER=${CMAKE_CURRENT_LIST_DIR}/reuse_objects.sh)

if(WAY STREQUAL "fetched")
  # A repository of the working tree, since that is what the objects were built from.
  set(git git -C ${SOURCE} --git-dir=${WORK}/tendril.git --work-tree=. -c user.name=test
          -c user.email=test@example.invalid -c commit.gpgsign=false)
  run(git init --quiet --bare --initial-branch=main ${WORK}/tendril.git)
  run(${git} add CMakeLists.txt LICENSE autodiff cmake include lib nn solve tree)
  run(${git} commit --quiet --no-verify --message=Tendril)
  set(consumer_options ${library_options} -DTENDRIL_REPOSITORY=file://${WORK}/tendril.git)
else()
  string(COMPARE NOTEQUAL ${WAY} "static" is_shared)
  run(${CMAKE_COMMAND} -S ${SOURCE} -B ${WORK}/library ${library_options}
      -DBUILD_SHARED_LIBS=${is_shared} -DTENDRIL_BUILD_TESTS=OFF -DTENDRIL_BUILD_EXAMPLES=OFF)
  run(${CMAKE_COMMAND} --build ${WORK}/library --config Release)
  if(WAY STREQUAL "archive")
    run(${CMAKE_COMMAND} --build ${WORK}/library --config Release --target package)
    file(GLOB archive ${WORK}/library/tendril-*.tar.gz)
    file(ARCHIVE_EXTRACT INPUT ${archive} DESTINATION ${WORK}/unpacked)
    file(GLOB unpacked ${WORK}/unpacked/*)
    file(RENAME ${unpacked} ${WORK}/installed)
  else()
    run(${CMAKE_COMMAND} --install ${WORK}/library --config Release --prefix ${WORK}/installed)
  endif()

  # The package must depend neither on its build folder nor on where it was installed.
  file(REMOVE_RECURSE ${WORK}/library)
  file(RENAME ${WORK}/installed ${WORK}/moved)
endif()

run(${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR}/consumer -B ${WORK}/consumer ${consumer_options}
    -DCMAKE_RUNTIME_OUTPUT_DIRECTORY=$<1:${WORK}/programs>)
run(${CMAKE_COMMAND} --build ${WORK}/consumer)
run(${WORK}/programs/gradient)
run(${WORK}/programs/tree_alone)
if(CUDA)
  run(${WORK}/programs/gpu)
endif()
run(${WORK}/programs/world 1)
if(MPI AND MPIRUN)
  mpirun_command(two_ranks ${MPIRUN} 2 ${WORK}/scratch)
  run(${two_ranks} ${WORK}/programs/world 2)
endif()

# Without the MPI module a program runs alone, and says so if it was started as one of several.
file(GLOB_RECURSE modules ${WORK}/libtendril_mpi.so*)
foreach(module IN LISTS modules)
  file(REMOVE ${module})
endforeach()
run(${WORK}/programs/world 1)
execute_process(COMMAND ${CMAKE_COMMAND} -E env OMPI_COMM_WORLD_SIZE=2 ${WORK}/programs/world 2
                ERROR_VARIABLE complaint)
if(NOT complaint MATCHES "the MPI module cannot be loaded")
  message(FATAL_ERROR "A World without the MPI module said: ${complaint}")
endif()

if(WAY MATCHES "shared|static")
  file(GLOB_RECURSE description ${WORK}/moved/tendril.pc)
  cmake_path(GET description PARENT_PATH folder)
  set(ENV{PKG_CONFIG_PATH} "${folder}:$ENV{PKG_CONFIG_PATH}")
  execute_process(COMMAND pkg-config --cflags --libs tendril OUTPUT_VARIABLE found
                  COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(found UNIX_COMMAND "${FLAGS} ${found} $ENV{LDFLAGS}")
  run(${COMPILER} -std=c++20 ${CMAKE_CURRENT_LIST_DIR}/consumer/gradient.cpp ${found}
      -o ${WORK}/programs/by_pkg_config)
  run(${WORK}/programs/by_pkg_config)
endif()

if(WAY STREQUAL "shared")
  foreach(example custom_primitive toy_device)
    run(${CMAKE_COMMAND} -S ${SOURCE}/examples/${example} -B ${WORK}/${example}
        -DCMAKE_RUNTIME_OUTPUT_DIRECTORY=$<1:${WORK}/programs>)
    run(${CMAKE_COMMAND} --build ${WORK}/${example})
    run(${WORK}/programs/${example})
  endforeach()
endif()
file(REMOVE_RECURSE ${WORK})
