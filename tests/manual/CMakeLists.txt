# Compiles every C++ sample of the manual, and runs the tutorials.

file(GLOB_RECURSE pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/*.md)
list(APPEND pages ${PROJECT_SOURCE_DIR}/README.md)
list(FILTER pages EXCLUDE REGEX "/op-lowering\\.md$")
if(NOT TARGET xtensor OR NOT TARGET dlpack::dlpack)
  list(FILTER pages EXCLUDE REGEX "/raw-arrays\\.md$")
endif()
if(TARGET tendril_python_headers)
  list(APPEND adapted_libraries tendril_python_headers)
else()
  list(FILTER pages EXCLUDE REGEX "/python\\.md$")
endif()

set(sources)
foreach(page IN LISTS pages)
  file(STRINGS ${page} samples REGEX "^```cpp")
  if(NOT samples)
    continue()
  endif()
  file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR} ${page})
  string(REGEX REPLACE "^docs/|\\.md$" "" name ${name})
  string(REPLACE / _ source ${name}.cpp)
  add_custom_command(
    OUTPUT ${source}
    COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/samples.py ${page} ${source}
    DEPENDS ${page} samples.py
    VERBATIM)
  list(APPEND sources ${source})
endforeach()
set(tutorials tutorial-simulation tutorial-training)
list(FILTER sources EXCLUDE REGEX "^tutorial-")

# A sample may leave its results unused.
add_compile_options(-w)

add_library(manual_samples OBJECT ${sources})
target_link_libraries(manual_samples PRIVATE tendril::tendril absl::config ${adapted_libraries})
set_property(SOURCE cuda.cpp PROPERTY INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/lib
                                      ${PROJECT_SOURCE_DIR}/tests/cuda/emulation/include)

add_custom_target(manual_tests DEPENDS manual_samples ${tutorials})
foreach(tutorial IN LISTS tutorials)
  add_executable(${tutorial} ${tutorial}.cpp)
  target_link_libraries(${tutorial} PRIVATE tendril::tendril)
  add_test(NAME manual/${tutorial}
           COMMAND ${CMAKE_COMMAND} -DPAGE=${PROJECT_SOURCE_DIR}/docs/${tutorial}.md
                   -DPROGRAM=$<TARGET_FILE:${tutorial}> -P
                   ${CMAKE_CURRENT_SOURCE_DIR}/expect_output.cmake)
endforeach()

# The guide's samples are parts of two examples.
add_test(NAME manual/op_lowering
         COMMAND ${CMAKE_COMMAND} -DPAGE=${PROJECT_SOURCE_DIR}/docs/op-lowering.md
                 -DEXAMPLES=${PROJECT_SOURCE_DIR}/examples -P
                 ${CMAKE_CURRENT_SOURCE_DIR}/guide_code.cmake)

add_test(NAME manual/links COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/links.py)
add_test(NAME manual/api_reference COMMAND Python3::Interpreter -B
                                           ${CMAKE_CURRENT_SOURCE_DIR}/api_reference_test.py)
set_tests_properties(
  manual/api_reference PROPERTIES ENVIRONMENT PYTHONPATH=${PROJECT_SOURCE_DIR}/scripts/site
                                  SKIP_REGULAR_EXPRESSION "Doxygen is not installed")
