# An outside project: it needs nothing but an installed Tendril. Copy this folder to start your own.
cmake_minimum_required(VERSION 3.22...3.28)
project(custom_primitive LANGUAGES CXX)

find_package(tendril CONFIG REQUIRED)

add_executable(custom_primitive main.cpp)
target_link_libraries(custom_primitive PRIVATE tendril::tendril)
