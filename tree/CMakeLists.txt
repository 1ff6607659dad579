# This folder has no dependencies, so another project can add it without the rest of Tendril.
cmake_minimum_required(VERSION 3.22...3.28)
project(tendril_tree LANGUAGES CXX)

add_library(tendril_tree INTERFACE)
add_library(tendril::tree ALIAS tendril_tree)
set_target_properties(tendril_tree PROPERTIES EXPORT_NAME tree)
target_compile_features(tendril_tree INTERFACE cxx_std_20)
target_include_directories(tendril_tree INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
