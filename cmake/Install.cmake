# The package that find_package(tendril) finds.

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/tendril)

install(TARGETS tendril tendril_tree EXPORT tendril-targets
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY tree/include/ include/ autodiff/include/ nn/include/ TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(EXPORT tendril-targets NAMESPACE tendril:: DESTINATION ${package_dir})

get_target_property(TENDRIL_LIBRARY_TYPE tendril TYPE)
configure_package_config_file(cmake/tendril-config.cmake.in package/tendril-config.cmake
                              INSTALL_DESTINATION ${package_dir})
write_basic_package_version_file(package/tendril-config-version.cmake
                                 COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/package/tendril-config.cmake
              ${PROJECT_BINARY_DIR}/package/tendril-config-version.cmake cmake/FindCBLAS.cmake
              cmake/FindLibzip.cmake cmake/FindOneDNN.cmake
        DESTINATION ${package_dir})
