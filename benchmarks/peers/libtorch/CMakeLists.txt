# A project of its own, so that Tendril's build never needs libtorch. TORCH_DIR is the folder of the
# `torch` Python package. Torch's own CMake package would ask for a CUDA toolkit.
cmake_minimum_required(VERSION 3.22...3.28)
project(libtorch_benchmarks LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
find_package(benchmark CONFIG REQUIRED)
find_library(TORCH_CPU torch_cpu HINTS ${TORCH_DIR}/lib REQUIRED NO_DEFAULT_PATH NO_CACHE)
find_library(TORCH_C10 c10 HINTS ${TORCH_DIR}/lib REQUIRED NO_DEFAULT_PATH NO_CACHE)

include_directories(../..)
include_directories(SYSTEM ${TORCH_DIR}/include ${TORCH_DIR}/include/torch/csrc/api/include)
link_libraries(${TORCH_CPU} ${TORCH_C10} benchmark::benchmark_main)

add_executable(libtorch_benchmarks attention.cpp evoformer.cpp gpt2.cpp optimizers.cpp workloads.cpp)
add_executable(libtorch_sweep sweep.cpp)
