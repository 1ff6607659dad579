find_package(benchmark CONFIG REQUIRED)
add_compile_options(${TENDRIL_WARNINGS})

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(tendril_benchmarks ${sources})
target_link_libraries(tendril_benchmarks PRIVATE tendril::tendril benchmark::benchmark)

# The example's own model, which needs none of the examples' libraries.
set(examples ${PROJECT_SOURCE_DIR}/examples)
target_sources(tendril_benchmarks PRIVATE ${examples}/gpt2/model.cpp ${examples}/language/generation.cpp
                                          ${examples}/language/fine_tuning.cpp)
target_include_directories(tendril_benchmarks PRIVATE ${PROJECT_SOURCE_DIR}/examples)

add_executable(tendril_narrow narrow/main.cpp)
target_link_libraries(tendril_narrow PRIVATE tendril::tendril)

add_executable(tendril_sweep sweep/main.cpp)
target_link_libraries(tendril_sweep PRIVATE tendril::tendril benchmark::benchmark)

add_executable(tendril_loops loops/tendril.cpp)
target_link_libraries(tendril_loops PRIVATE tendril::tendril)

add_executable(tendril_solvers solvers/tendril.cpp)
target_link_libraries(tendril_solvers PRIVATE tendril::tendril)

add_executable(tendril_nist solvers/nist.cpp)
target_link_libraries(tendril_nist PRIVATE tendril::tendril)

add_executable(tendril_functions functions/main.cpp)
target_link_libraries(tendril_functions PRIVATE tendril::tendril)

add_executable(tendril_exported exported/main.cpp)
target_link_libraries(tendril_exported PRIVATE tendril::tendril)

# As its author would build it.
add_executable(plain_loops loops/plain.cpp)
target_compile_options(plain_loops PRIVATE -ffp-contract=fast
                                           $<$<NOT:$<BOOL:${CMAKE_CROSSCOMPILING}>>:-march=native>)

add_executable(machine_limits limits/main.cpp)
target_link_libraries(machine_limits PRIVATE tendril::tendril OpenMP::OpenMP_CXX)
target_compile_options(machine_limits PRIVATE -ffp-contract=fast)

add_executable(short_gradient EXCLUDE_FROM_ALL costs/short_gradient.cpp)
target_link_libraries(short_gradient PRIVATE tendril::tendril)

add_executable(gpu_workloads EXCLUDE_FROM_ALL gpu/workloads.cpp ${examples}/gpt2/model.cpp
                                              ${examples}/language/fine_tuning.cpp)
target_include_directories(gpu_workloads PRIVATE ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(gpu_workloads PRIVATE tendril::tendril)
