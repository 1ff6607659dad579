# Each folder is one program, and one test that runs it. The files beside its main.cpp also go
# into `tendril_example_parts`, which tests/examples links.

find_package(ZLIB REQUIRED)
add_compile_options(${TENDRIL_WARNINGS})

set(test_arguments_fashion_mnist --generated --epochs=1 --min_accuracy=0.9)

add_library(tendril_example_parts INTERFACE)
target_include_directories(tendril_example_parts INTERFACE .)

file(GLOB mains CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */main.cpp)
foreach(main IN LISTS mains)
  cmake_path(GET main PARENT_PATH name)
  add_executable(${name} ${main})
  target_link_libraries(${name} PRIVATE tendril::tendril absl::flags absl::flags_parse
                                        absl::flags_usage absl::str_format)

  file(GLOB parts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${name}/*.cpp)
  list(REMOVE_ITEM parts ${main})
  if(parts)
    add_library(${name}_parts STATIC ${parts})
    target_link_libraries(${name}_parts PUBLIC tendril::tendril absl::str_format absl::strings
                                               ZLIB::ZLIB)
    target_link_libraries(${name} PRIVATE ${name}_parts)
    target_link_libraries(tendril_example_parts INTERFACE ${name}_parts)
  endif()

  if(TENDRIL_BUILD_TESTS)
    add_test(NAME example/${name} COMMAND ${name} ${test_arguments_${name}})
  endif()
endforeach()
