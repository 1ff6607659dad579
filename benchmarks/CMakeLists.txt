find_package(benchmark CONFIG REQUIRED)
add_compile_options(${TENDRIL_WARNINGS})

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(tendril_benchmarks ${sources})
target_link_libraries(tendril_benchmarks PRIVATE tendril::tendril benchmark::benchmark)

add_executable(short_gradient EXCLUDE_FROM_ALL costs/short_gradient.cpp)
target_link_libraries(short_gradient PRIVATE tendril::tendril)

add_executable(gpu_workloads EXCLUDE_FROM_ALL gpu/workloads.cpp)
target_link_libraries(gpu_workloads PRIVATE tendril::tendril)
