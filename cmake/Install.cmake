# The package that find_package(tendril) and pkg-config find.

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/tendril)

if(TENDRIL_WITHOUT)
  install(CODE [[message(FATAL_ERROR "./dev run has built only a part of Tendril here. Run "
                "cmake --preset release && cmake --build --preset release, then install.")]])
endif()
install(TARGETS tendril tendril_tree EXPORT tendril-targets
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY tree/include/ include/ autodiff/include/ nn/include/ solve/include/
        TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(EXPORT tendril-targets NAMESPACE tendril:: DESTINATION ${package_dir})

get_target_property(TENDRIL_LIBRARY_TYPE tendril TYPE)
configure_package_config_file(cmake/tendril-config.cmake.in package/tendril-config.cmake
                              INSTALL_DESTINATION ${package_dir})
write_basic_package_version_file(package/tendril-config-version.cmake
                                 COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/package/tendril-config.cmake
              ${PROJECT_BINARY_DIR}/package/tendril-config-version.cmake cmake/FindLibzip.cmake
              cmake/FindOneDNN.cmake
        DESTINATION ${package_dir})

# The file finds the package from its own place, so both may be moved. The run path lets a program
# start, and find the modules, without the package being in the system's folders.
set(pc_dir ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
file(RELATIVE_PATH pc_includes ${pc_dir} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
if(TENDRIL_LIBRARY_TYPE STREQUAL "STATIC_LIBRARY")
  set(pc_requires ${TENDRIL_DEPENDENCIES})
  list(FILTER pc_requires INCLUDE REGEX "^absl::")
  list(TRANSFORM pc_requires REPLACE "::" "_")
  list(JOIN pc_requires " " pc_requires)
  set(pc_files ${Libzip_LIBRARY})
  if(TENDRIL_HAS_ONEDNN)
    list(APPEND pc_files ${OneDNN_LIBRARY})
  endif()
  list(JOIN pc_files " " pc_libraries)
  string(APPEND pc_libraries " ${OpenMP_CXX_FLAGS} -ldl")
endif()
configure_file(cmake/tendril.pc.in package/tendril.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/package/tendril.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(TENDRIL_NATIVE_KERNELS)
  install(CODE [[message(WARNING "This Tendril has kernels only for this machine's processor. To "
                "run it elsewhere, build it with -DTENDRIL_NATIVE_KERNELS=OFF.")]])
endif()

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Packages.cmake)
endif()
