# Each folder is one program, `<folder>_tests`, and each <topic>_test.cpp in it is one CTest test,
# `<folder>/<topic>`.

find_package(Catch2 CONFIG REQUIRED)
find_package(Threads REQUIRED)

# The work is done in the library, so optimising the tests would only make them slow to build.
add_compile_options(${TENDRIL_WARNINGS} -O0 -UNDEBUG)

add_library(tendril_test_main INTERFACE)
target_include_directories(tendril_test_main INTERFACE .)
target_link_libraries(tendril_test_main INTERFACE Threads::Threads)
if(TARGET Catch2::Catch2WithMain)
  target_link_libraries(tendril_test_main INTERFACE Catch2::Catch2WithMain)
else()
  file(CONFIGURE OUTPUT catch_main.cpp
       CONTENT "#define CATCH_CONFIG_MAIN\n#include <catch2/catch.hpp>\n")
  add_library(tendril_catch_main STATIC ${CMAKE_CURRENT_BINARY_DIR}/catch_main.cpp)
  target_link_libraries(tendril_catch_main PUBLIC Catch2::Catch2)
  target_link_libraries(tendril_test_main INTERFACE tendril_catch_main)
endif()
if(Catch2_VERSION VERSION_LESS 3)
  set(fail_without_tests --warn NoTests)
endif()

# The library as its own sources see it.
add_library(tendril_internals INTERFACE)
target_include_directories(tendril_internals INTERFACE ${PROJECT_SOURCE_DIR}/lib
                                                       ${PROJECT_SOURCE_DIR}/autodiff/src)
target_link_libraries(tendril_internals INTERFACE tendril::tendril ${TENDRIL_DEPENDENCIES})

# In one file, so that the path of the checkout does not keep the others out of the compiler cache.
set_source_files_properties(support/fixtures.cpp
                            PROPERTIES COMPILE_DEFINITIONS TENDRIL_TESTS="${CMAKE_CURRENT_SOURCE_DIR}")

set_source_files_properties(networks/edges_test.cpp
                            PROPERTIES COMPILE_DEFINITIONS $<$<BOOL:${TENDRIL_HAS_ONEDNN}>:TENDRIL_HAS_ONEDNN>)
set_source_files_properties(cpu/registers_test.cpp
                            PROPERTIES COMPILE_DEFINITIONS $<$<CONFIG:Release>:TENDRIL_RELEASE_BUILD>)

# Not in groups, since a program with a main of its own must not link the files that use Catch2.
file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_library(tendril_test_support STATIC ${support})
target_link_libraries(tendril_test_support PUBLIC tendril_internals tendril_test_main ${CMAKE_DL_LIBS})
set(libraries tendril_test_support)

file(GLOB folders CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.cpp)
list(TRANSFORM folders REPLACE "/.*" "")
list(REMOVE_DUPLICATES folders)
list(REMOVE_ITEM folders compile_errors cuda package support)
if(NOT TENDRIL_BUILD_EXAMPLES)
  list(REMOVE_ITEM folders examples)
endif()

# The test of an adapter needs the library that it adapts.
set(adapters xtensor eigen dlpack)
set(packages xtensor Eigen3 dlpack)
set(targets xtensor Eigen3::Eigen dlpack::dlpack)
foreach(adapter package target IN ZIP_LISTS adapters packages targets)
  find_package(${package} CONFIG QUIET)
  if(${package}_FOUND)
    list(APPEND adapted_libraries ${target})
  else()
    message(WARNING "${package} was not found, so the test interop/${adapter} is left out")
    list(APPEND left_out interop/${adapter}_test.cpp interop/${adapter}_property_test.cpp)
  endif()
endforeach()

foreach(folder IN LISTS folders)
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${folder}/*.cpp)
  list(REMOVE_ITEM sources "" ${left_out})
  add_executable(${folder}_tests)
  tendril_add_sources(${folder}_tests ${sources})
  if(folder STREQUAL "tree")
    target_link_libraries(${folder}_tests PRIVATE tendril::tree tendril_test_main)
  elseif(folder STREQUAL "examples")
    target_link_libraries(${folder}_tests PRIVATE tendril_example_parts ${libraries})
  elseif(folder STREQUAL "interop")
    target_link_libraries(${folder}_tests PRIVATE ${libraries} ${adapted_libraries})
  else()
    target_link_libraries(${folder}_tests PRIVATE ${libraries})
  endif()

  list(FILTER sources INCLUDE REGEX "_test\\.cpp$")
  foreach(source IN LISTS sources)
    cmake_path(GET source STEM stem)
    string(REGEX REPLACE "_test\\.cpp$" "" name ${source})
    add_test(NAME ${name} COMMAND ${folder}_tests --filenames-as-tags "[#${stem}]~[.]"
                                  ${fail_without_tests})
  endforeach()
endforeach()

# The op table on a device that it loads, as it would an outside project's.
if(TENDRIL_BUILD_EXAMPLES AND BUILD_SHARED_LIBS)
  set(toy ${PROJECT_SOURCE_DIR}/examples/toy_device)
  add_library(toy_module MODULE ${toy}/device.cpp ${toy}/kernels.cpp ${toy}/module.cpp)
  target_link_libraries(toy_module PRIVATE tendril::tendril)
  add_dependencies(ops_tests toy_module)
  add_test(NAME ops/outside_device COMMAND ops_tests [devices] ${fail_without_tests})
  set_property(TEST ops/outside_device PROPERTY ENVIRONMENT
                                                TENDRIL_TEST_DEVICES=$<TARGET_FILE:toy_module>)
endif()

add_subdirectory(process)
if(TENDRIL_CUDA)
  add_subdirectory(cuda)
endif()
if(TENDRIL_HAS_MPI AND MPIEXEC_EXECUTABLE)
  add_subdirectory(distributed)
endif()

add_executable(rewrite_file EXCLUDE_FROM_ALL io/exchange/rewrite.cpp)
target_include_directories(rewrite_file PRIVATE .)
target_link_libraries(rewrite_file PRIVATE tendril::tendril)

add_executable(write_release_fixtures EXCLUDE_FROM_ALL io/release/write_release_fixtures.cpp)
target_link_libraries(write_release_fixtures PRIVATE tendril::tendril)

# fuzz/run.sh builds these. The target puts them into compile_commands.json for clang-tidy.
file(GLOB sources CONFIGURE_DEPENDS fuzz/*.cpp)
add_library(tendril_fuzz_targets OBJECT EXCLUDE_FROM_ALL ${sources})
target_include_directories(tendril_fuzz_targets PRIVATE .)
target_link_libraries(tendril_fuzz_targets PRIVATE tendril_internals)

file(GLOB sources CONFIGURE_DEPENDS compile_errors/*.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_test(
    NAME compile_errors/${name}
    COMMAND
      ${CMAKE_COMMAND} -DSOURCE=${source} -DCOMPILER=${CMAKE_CXX_COMPILER}
      -DCOMPILER_ID=${CMAKE_CXX_COMPILER_ID}
      "-DINCLUDES=$<TARGET_PROPERTY:tendril,INTERFACE_INCLUDE_DIRECTORIES>" -P
      ${PROJECT_SOURCE_DIR}/cmake/ExpectCompileError.cmake)
endforeach()

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(package)
  add_subdirectory(python)
endif()

find_package(Python3 3.10 COMPONENTS Interpreter)
if(Python3_FOUND)
  add_test(NAME scripts/check_includes
           COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/scripts/check_includes_test.py)
  if(NOT CMAKE_CROSSCOMPILING)
    add_test(NAME scripts/groups COMMAND Python3::Interpreter -B
                                         ${CMAKE_CURRENT_SOURCE_DIR}/scripts/groups_test.py)
    set_property(TEST scripts/groups PROPERTY ENVIRONMENT CXX=${CMAKE_CXX_COMPILER}
                                                          CMAKE_GENERATOR=${CMAKE_GENERATOR})
  endif()
  add_subdirectory(manual)
endif()
