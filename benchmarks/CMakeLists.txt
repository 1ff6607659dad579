find_package(benchmark CONFIG REQUIRED)
add_compile_options(${TENDRIL_WARNINGS})

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
if(sources)
  add_executable(tendril_benchmarks ${sources})
  target_link_libraries(tendril_benchmarks PRIVATE tendril::tendril benchmark::benchmark)
endif()
