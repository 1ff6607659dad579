# The target `tendril_mpi`: the module that the core loads when a process that mpirun started makes
# a World. MPI's flags and libraries reach nothing else.

set_property(SOURCE lib/distributed/launch.cpp APPEND PROPERTY COMPILE_DEFINITIONS
             ${TENDRIL_VERSION_DEFINITION})

set(TENDRIL_HAS_MPI OFF)
if(NOT TENDRIL_MPI OR CMAKE_CROSSCOMPILING)
  return()
endif()
find_package(MPI 3.0 QUIET COMPONENTS CXX)
if(NOT MPI_CXX_FOUND)
  message(STATUS "MPI was not found, so a dist::World will have one process")
  return()
endif()
set(TENDRIL_HAS_MPI ON)

# MPI_CXX_SKIP_MPICXX would take the C++ bindings from a project that adds this one, too.
add_library(tendril_mpi_c_api INTERFACE)
target_compile_definitions(tendril_mpi_c_api INTERFACE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
target_link_libraries(tendril_mpi_c_api INTERFACE MPI::MPI_CXX)

add_library(tendril_mpi SHARED lib/distributed/mpi/module.cpp)
target_include_directories(tendril_mpi PRIVATE lib include tree/include)
target_link_libraries(tendril_mpi PRIVATE tendril_mpi_c_api)
tendril_make_module(tendril_mpi ${PROJECT_SOURCE_DIR}/cmake/mpi_exports.map)
add_dependencies(tendril tendril_mpi)
