# Modules are shared objects that the core loads when they are first needed, so that no other
# program pays for their dependencies.

set(TENDRIL_VERSION_DEFINITION TENDRIL_VERSION="${PROJECT_VERSION}")

# Makes the shared library `target` a module that exports what the linker script `exports` names.
function(tendril_make_module target exports)
  set_target_properties(
    ${target}
    PROPERTIES SUFFIX .so.${PROJECT_VERSION}
               CXX_VISIBILITY_PRESET hidden
               DEFINE_SYMBOL ""
               INSTALL_RPATH_USE_LINK_PATH ON
               LIBRARY_OUTPUT_DIRECTORY "$<1:${PROJECT_BINARY_DIR}>")
  target_compile_definitions(${target} PRIVATE ${TENDRIL_VERSION_DEFINITION})
  target_compile_options(${target} PRIVATE ${TENDRIL_WARNINGS})
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports} LINKER:--as-needed)
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${exports})
  if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
    # It must not come to need the core, whose symbols a statically linked program does not export.
    target_link_options(${target} PRIVATE LINKER:--no-undefined)
  endif()

  # A shared core finds the module beside itself. A program that holds a static one is told where.
  get_target_property(core_type tendril TYPE)
  if(core_type STREQUAL "STATIC_LIBRARY")
    target_link_options(
      tendril INTERFACE "$<BUILD_INTERFACE:LINKER:-rpath,${PROJECT_BINARY_DIR}>"
      "$<INSTALL_INTERFACE:LINKER:-rpath,$<INSTALL_PREFIX>/${CMAKE_INSTALL_LIBDIR}>")
  endif()
  if(TENDRIL_INSTALL)
    # Optional, so that a build of the target `tendril` alone can be installed.
    install(TARGETS ${target} OPTIONAL COMPONENT ${target})
  endif()
endfunction()
