# Finds a shared BLAS with the C interface, and LAPACK. Set CBLAS_INCLUDE_DIR and CBLAS_LIBRARY to
# choose one, and CBLAS_LAPACK_LIBRARY if its LAPACK is apart.
#
# Tendril loads them at run time, so CBLAS::headers has only the header. CBLAS_RUNTIME_FILE and
# CBLAS_LAPACK_RUNTIME_FILE are the files to load.

# Debian installs its OpenBLAS builds side by side. The OpenMP one shares Tendril's threads, where
# the default one would start a pool of its own.
find_path(CBLAS_INCLUDE_DIR cblas.h PATH_SUFFIXES openblas-openmp openblas)
find_library(CBLAS_LIBRARY NAMES openblas cblas blas PATH_SUFFIXES openblas-openmp)

# OpenBLAS holds LAPACK itself, and the system's liblapack might load another build of it.
if(CBLAS_LIBRARY AND NOT CBLAS_LAPACK_LIBRARY)
  get_filename_component(cblas_name "${CBLAS_LIBRARY}" NAME)
  if(cblas_name MATCHES "openblas")
    set(CBLAS_LAPACK_LIBRARY ${CBLAS_LIBRARY})
  else()
    find_library(CBLAS_LAPACK_LIBRARY lapack)
  endif()
  unset(cblas_name)
endif()
mark_as_advanced(CBLAS_INCLUDE_DIR CBLAS_LIBRARY CBLAS_LAPACK_LIBRARY)

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(CBLAS REQUIRED_VARS CBLAS_LIBRARY CBLAS_INCLUDE_DIR
                                                      CBLAS_LAPACK_LIBRARY)

# The name that a linker would record. It needs no development package, and outlasts an update.
function(cblas_runtime_file variable library)
  execute_process(COMMAND ${CMAKE_COMMAND} -E env LC_ALL=C ${CMAKE_OBJDUMP} -p ${library}
                  OUTPUT_VARIABLE headers ERROR_QUIET)
  if(headers MATCHES "SONAME +([^\n]+)")
    cmake_path(REPLACE_FILENAME library ${CMAKE_MATCH_1})
  elseif(NOT library MATCHES "\\.so[.0-9]*$")
    message(FATAL_ERROR "Tendril loads its BLAS and LAPACK at run time, and ${library} is not a "
                        "shared library. Name one with CBLAS_LIBRARY or CBLAS_LAPACK_LIBRARY.")
  endif()
  set(${variable} ${library} PARENT_SCOPE)
endfunction()

if(CBLAS_FOUND)
  cblas_runtime_file(CBLAS_RUNTIME_FILE ${CBLAS_LIBRARY})
  cblas_runtime_file(CBLAS_LAPACK_RUNTIME_FILE ${CBLAS_LAPACK_LIBRARY})
  if(NOT TARGET CBLAS::headers)
    add_library(CBLAS::headers INTERFACE IMPORTED)
    set_target_properties(CBLAS::headers PROPERTIES INTERFACE_INCLUDE_DIRECTORIES ${CBLAS_INCLUDE_DIR})
  endif()
endif()
