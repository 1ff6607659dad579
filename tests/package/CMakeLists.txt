# Each test builds the project in consumer/ against Tendril in one way, and runs it.

foreach(way shared static archive fetched)
  add_test(
    NAME package/${way}
    COMMAND
      ${CMAKE_COMMAND} -DWAY=${way} -DSOURCE=${PROJECT_SOURCE_DIR} -DBUILD=${PROJECT_BINARY_DIR}
      -DWORK=${CMAKE_CURRENT_BINARY_DIR}/${way} -DGENERATOR=${CMAKE_GENERATOR}
      -DCOMPILER=${CMAKE_CXX_COMPILER} -DFLAGS=${CMAKE_CXX_FLAGS}
      -DONEDNN=${TENDRIL_HAS_ONEDNN} -DCUDA=${TENDRIL_HAS_CUDA}
      -DMPI=${TENDRIL_HAS_MPI} -DMPIRUN=${MPIEXEC_EXECUTABLE}
      -DTOOLKIT=${CUDAToolkit_BIN_DIR}/.. "-DPREFIXES=${CMAKE_PREFIX_PATH}" -P
      ${CMAKE_CURRENT_SOURCE_DIR}/build_consumer.cmake)
endforeach()

# Never built here: it puts the consumer's sources into compile_commands.json for clang-tidy.
add_library(tendril_consumer OBJECT EXCLUDE_FROM_ALL consumer/gpu.cpp consumer/gradient.cpp
            consumer/tree_alone.cpp consumer/world.cpp)
target_link_libraries(tendril_consumer PRIVATE tendril::tendril)
