# An outside project. It fetches TENDRIL_REPOSITORY if that is set, and else finds the package.
cmake_minimum_required(VERSION 3.22...3.28)
project(consumer LANGUAGES CXX)

if(TENDRIL_REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(tendril GIT_REPOSITORY ${TENDRIL_REPOSITORY} GIT_TAG main)
  FetchContent_MakeAvailable(tendril)
else()
  find_package(tendril 0.1 CONFIG REQUIRED)
endif()

add_executable(gradient gradient.cpp)
target_link_libraries(gradient PRIVATE tendril::tendril)

# `./dev check` copies this folder, and adds the README's program to the copy.
if(EXISTS ${PROJECT_SOURCE_DIR}/readme.cpp)
  add_executable(readme readme.cpp)
  target_link_libraries(readme PRIVATE tendril::tendril)
endif()

add_executable(tree_alone tree_alone.cpp)
target_link_libraries(tree_alone PRIVATE tendril::tree)

add_executable(gpu gpu.cpp)
target_link_libraries(gpu PRIVATE tendril::tendril)

add_executable(world world.cpp)
target_link_libraries(world PRIVATE tendril::tendril)
