# What CPack makes: one archive of everything, and Debian packages. Each module is a Debian package
# of its own, so that the library's needs neither MPI nor CUDA.

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME tendril-${PROJECT_VERSION}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The Tendril maintainers" CACHE STRING "The maintainer of the packages")
set(CPACK_PACKAGE_DESCRIPTION "Tendril brings JAX's grad, vmap and jit to C++20.")
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_SOURCE_IGNORE_FILES "/\\.git/" "/\\.cache/" "^${PROJECT_SOURCE_DIR}/build/")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)

# The library is the component that has no name. dpkg-shlibdeps cannot see the BLAS and LAPACK that
# it loads at run time, so dpkg is asked which packages own those files.
set(CPACK_DEBIAN_UNSPECIFIED_PACKAGE_NAME tendril)
set(CPACK_DEBIAN_UNSPECIFIED_PACKAGE_RECOMMENDS "g++ (>= 4:12) | clang-19")
file(REAL_PATH ${CBLAS_RUNTIME_FILE} blas)
file(REAL_PATH ${CBLAS_LAPACK_RUNTIME_FILE} lapack)
execute_process(COMMAND dpkg-query --search ${blas} ${lapack} OUTPUT_VARIABLE owners ERROR_QUIET)
string(REGEX REPLACE ":[^\n]*\n" ";" owners "${owners}")
list(REMOVE_DUPLICATES owners)
list(REMOVE_ITEM owners "")
list(JOIN owners ", " CPACK_DEBIAN_UNSPECIFIED_PACKAGE_DEPENDS)

foreach(module mpi cuda)
  string(TOUPPER ${module} name)
  set(CPACK_DEBIAN_TENDRIL_${name}_PACKAGE_NAME tendril-${module})
  set(CPACK_DEBIAN_TENDRIL_${name}_PACKAGE_DEPENDS "tendril (= ${PROJECT_VERSION})")
  set(CPACK_DEBIAN_TENDRIL_${name}_DESCRIPTION "This package holds the ${name} module.")
endforeach()
# NVIDIA's toolkit, which has cuBLAS, is often installed without a package.
set(CPACK_DEBIAN_TENDRIL_CUDA_PACKAGE_SHLIBDEPS OFF)

include(CPack)
