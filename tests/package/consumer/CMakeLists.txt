# An outside project. It adds Tendril's source if TENDRIL_SOURCE is set, and else finds the package.
cmake_minimum_required(VERSION 3.22...3.28)
project(consumer LANGUAGES CXX)

if(TENDRIL_SOURCE)
  add_subdirectory(${TENDRIL_SOURCE} tendril)
else()
  find_package(tendril 0.1 CONFIG REQUIRED)
endif()

add_executable(gradient gradient.cpp)
target_link_libraries(gradient PRIVATE tendril::tendril)

add_executable(tree_alone tree_alone.cpp)
target_link_libraries(tree_alone PRIVATE tendril::tree)

add_executable(gpu gpu.cpp)
target_link_libraries(gpu PRIVATE tendril::tendril)

add_executable(world world.cpp)
target_link_libraries(world PRIVATE tendril::tendril)
