cmake_minimum_required(VERSION 3.22...3.28)
project(
  tendril
  VERSION 0.1.0
  DESCRIPTION "An eager tensor library whose transforms take your own types"
  LANGUAGES CXX)

option(TENDRIL_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(TENDRIL_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(TENDRIL_BUILD_BENCHMARKS "Build the benchmarks" OFF)
option(TENDRIL_ONEDNN "Use oneDNN for large matrix products if it is found" ON)
option(TENDRIL_CUDA "Build the CUDA module if nvcc is found" ON)
option(TENDRIL_MPI "Build the MPI module if MPI is found" ON)
option(TENDRIL_INSTALL "Add Tendril's install rules" ON)

list(PREPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(GNUInstallDirs)
include(cmake/CompilerSettings.cmake)

if(TENDRIL_BUILD_TESTS)
  enable_testing()
endif()

add_subdirectory(tree)
include(cmake/Formulas.cmake)
include(cmake/Library.cmake)
include(cmake/Modules.cmake)
include(cmake/Cuda.cmake)
include(cmake/Mpi.cmake)

if(TENDRIL_INSTALL)
  include(cmake/Install.cmake)
endif()
if(TENDRIL_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(repl)
endif()
if(TENDRIL_BUILD_TESTS)
  add_subdirectory(tests)
endif()
if(TENDRIL_BUILD_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()
