# An outside project: it needs an installed Tendril, pybind11 and DLPack. Copy this folder to start
# your own.
cmake_minimum_required(VERSION 3.22...3.28)
project(pendulum LANGUAGES CXX)

if(NOT TARGET tendril::tendril)
  find_package(tendril CONFIG REQUIRED)
endif()
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 2.10 CONFIG REQUIRED)
find_package(dlpack CONFIG REQUIRED)

pybind11_add_module(pendulum NO_EXTRAS pendulum.cpp)
target_link_libraries(pendulum PRIVATE tendril::tendril dlpack::dlpack)
