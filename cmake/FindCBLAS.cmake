# Finds a BLAS with the C interface, and LAPACK, and defines CBLAS::CBLAS for both. Set
# CBLAS_INCLUDE_DIR and CBLAS_LIBRARY to choose one, and CBLAS_LAPACK_LIBRARY if its LAPACK is apart.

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

if(CBLAS_FOUND AND NOT TARGET CBLAS::CBLAS)
  add_library(CBLAS::CBLAS UNKNOWN IMPORTED)
  set_target_properties(CBLAS::CBLAS PROPERTIES IMPORTED_LOCATION ${CBLAS_LIBRARY}
                                                INTERFACE_INCLUDE_DIRECTORIES ${CBLAS_INCLUDE_DIR})
  if(NOT CBLAS_LAPACK_LIBRARY STREQUAL CBLAS_LIBRARY)
    set_property(TARGET CBLAS::CBLAS PROPERTY INTERFACE_LINK_LIBRARIES ${CBLAS_LAPACK_LIBRARY}
                                              ${CBLAS_LIBRARY})
  endif()
endif()
