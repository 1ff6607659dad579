# An outside project: it needs nothing but an installed Tendril. Copy this folder to start your own.
cmake_minimum_required(VERSION 3.22...3.28)
project(toy_device LANGUAGES CXX)

find_package(tendril 0.1 CONFIG REQUIRED)

add_executable(toy_device main.cpp device.cpp kernels.cpp)
target_link_libraries(toy_device PRIVATE tendril::tendril)

# For Tendril's op table to load.
add_library(toy_module MODULE device.cpp kernels.cpp module.cpp)
target_link_libraries(toy_module PRIVATE tendril::tendril)
