# Finds a BLAS with the C interface and defines CBLAS::CBLAS. Set CBLAS_INCLUDE_DIR and
# CBLAS_LIBRARY to choose one.

# Debian installs its OpenBLAS builds side by side. The OpenMP one shares Tendril's threads, where
# the default one would start a pool of its own.
find_path(CBLAS_INCLUDE_DIR cblas.h PATH_SUFFIXES openblas-openmp openblas)
find_library(CBLAS_LIBRARY NAMES openblas cblas blas PATH_SUFFIXES openblas-openmp)
mark_as_advanced(CBLAS_INCLUDE_DIR CBLAS_LIBRARY)

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(CBLAS REQUIRED_VARS CBLAS_LIBRARY CBLAS_INCLUDE_DIR)

if(CBLAS_FOUND AND NOT TARGET CBLAS::CBLAS)
  add_library(CBLAS::CBLAS UNKNOWN IMPORTED)
  set_target_properties(CBLAS::CBLAS PROPERTIES IMPORTED_LOCATION ${CBLAS_LIBRARY}
                                                INTERFACE_INCLUDE_DIRECTORIES ${CBLAS_INCLUDE_DIR})
endif()
