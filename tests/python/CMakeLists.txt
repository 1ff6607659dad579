# Builds two Python modules, the example's and one of probes, and calls them. In Tendril's own build
# the tests use NumPy. `./dev check python` builds this folder as an outside project, for a Python
# that has PyTorch and JAX too.
cmake_minimum_required(VERSION 3.22...3.28)
project(python_tests LANGUAGES CXX)

set(topics numpy)
if(PROJECT_IS_TOP_LEVEL)
  find_package(tendril CONFIG REQUIRED)
  enable_testing()
  list(APPEND topics frameworks)
endif()

# The Python on the path may be a user's own, without the NumPy that the system's has.
foreach(candidate python3 /usr/bin/python3)
  if(NOT Python_EXECUTABLE)
    execute_process(COMMAND ${candidate} -c "import numpy, sys; print(sys.executable)"
                    OUTPUT_VARIABLE Python_EXECUTABLE OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  endif()
endforeach()
if(Python_EXECUTABLE)
  find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
endif()
if(Python_FOUND)
  find_package(pybind11 2.10 CONFIG QUIET)
  find_package(dlpack CONFIG QUIET)
endif()
if(NOT pybind11_FOUND OR NOT dlpack_FOUND)
  message(WARNING "Python's headers, NumPy, pybind11 or DLPack were not found, so the tests of "
                  "python/ are left out")
  return()
endif()

set(CMAKE_LIBRARY_OUTPUT_DIRECTORY $<1:${CMAKE_CURRENT_BINARY_DIR}>)
add_subdirectory(../../examples/python example)
pybind11_add_module(probes NO_EXTRAS probes.cpp)
target_link_libraries(probes PRIVATE tendril::tendril dlpack::dlpack)
add_custom_target(python_tests DEPENDS pendulum probes)

# For the samples of docs/python.md.
add_library(tendril_python_headers INTERFACE)
target_include_directories(tendril_python_headers SYSTEM INTERFACE ${pybind11_INCLUDE_DIRS}
                                                                   ${Python_INCLUDE_DIRS})

# A sanitizer's runtime must be the first library of a process, and Python is built without it.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  return()
endif()
set(path ${CMAKE_CURRENT_BINARY_DIR}:${pendulum_SOURCE_DIR})
foreach(topic IN LISTS topics)
  add_test(NAME python/${topic} COMMAND ${CMAKE_COMMAND} -E env PYTHONPATH=${path} ${Python_EXECUTABLE}
                                        -B ${CMAKE_CURRENT_SOURCE_DIR}/${topic}_test.py)
endforeach()
