# Each <topic>_test.cpp here is two tests: `cuda/<topic>` on the emulation, and `gpu/<topic>` on a
# real GPU, which is skipped where there is none. Those in emulation/ and hardware/ are only one.

# The module's own sources, built for the host against the stand-ins in emulation/include.
file(GLOB runtime CONFIGURE_DEPENDS emulation/*.cpp)
list(FILTER runtime EXCLUDE REGEX "_test\\.cpp$")
set(kernels ${TENDRIL_CUDA_KERNEL_SOURCES} ${CMAKE_CURRENT_SOURCE_DIR}/emulation/planted.cu)
add_library(tendril_cuda_emulated SHARED ${runtime} ${TENDRIL_CUDA_HOST_SOURCES} ${kernels})
set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX)
set_target_properties(tendril_cuda_emulated PROPERTIES CXX_VISIBILITY_PRESET hidden DEFINE_SYMBOL "")
target_include_directories(tendril_cuda_emulated PRIVATE emulation/include ${TENDRIL_CUDA_INCLUDES})
target_compile_definitions(tendril_cuda_emulated PRIVATE TENDRIL_VERSION="${PROJECT_VERSION}")
# It is its own driver and its own NVRTC.
set_property(SOURCE ${PROJECT_SOURCE_DIR}/lib/cuda/generated.cpp APPEND PROPERTY COMPILE_DEFINITIONS
             TENDRIL_DRIVER_FILE="libtendril_cuda_emulated.so"
             TENDRIL_NVRTC_FILE="libtendril_cuda_emulated.so")
set_property(SOURCE emulation/generated_kernels.cpp APPEND PROPERTY COMPILE_DEFINITIONS
             TENDRIL_HOST_COMPILER="${CMAKE_CXX_COMPILER}")
target_compile_options(tendril_cuda_emulated PRIVATE -O1 -fno-strict-aliasing -Wno-unknown-pragmas)
target_link_libraries(tendril_cuda_emulated PRIVATE absl::config ${CMAKE_DL_LIBS})

# A misaligned access is a fault on a GPU. Stacks are left unwatched, since kernels run on fibers.
set(sanitizers -fsanitize=address,alignment -fno-sanitize-recover=alignment)
include(CheckCXXSourceCompiles)
set(CMAKE_REQUIRED_FLAGS -fsanitize=address,alignment)
check_cxx_source_compiles("int main() {}" TENDRIL_CAN_SANITIZE_KERNELS)
if(TENDRIL_CAN_SANITIZE_KERNELS)
  target_compile_definitions(tendril_cuda_emulated PRIVATE TENDRIL_EMULATION_IS_SANITIZED)
  target_compile_options(tendril_cuda_emulated PRIVATE ${sanitizers}
                         "$<$<CXX_COMPILER_ID:GNU>:--param=asan-stack=0>"
                         "$<$<CXX_COMPILER_ID:Clang>:SHELL:-mllvm -asan-stack=0>")
  target_link_options(tendril_cuda_emulated PUBLIC ${sanitizers})
  # These check their arguments themselves, and are most of the running time.
  set_source_files_properties(${runtime} PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
else()
  message(WARNING "AddressSanitizer is not available, so the emulated CUDA kernels run without it")
endif()

file(GLOB shared_tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.cpp)
set(left_out "^$")
if(NOT TENDRIL_BUILD_EXAMPLES)
  string(APPEND left_out "|(^|/)gpt2_[a-z_]*test\\.cpp$")
endif()
find_package(dlpack CONFIG QUIET)
if(NOT dlpack_FOUND)
  string(APPEND left_out "|/dlpack_test\\.cpp$")
endif()
if(NOT TENDRIL_HAS_CUDA OR NOT TARGET CUDA::nvrtc)
  string(APPEND left_out "|/nvrtc_test\\.cpp$")
endif()
list(FILTER shared_tests EXCLUDE REGEX ${left_out})
add_library(tendril_cuda_checks OBJECT)
tendril_add_sources(tendril_cuda_checks ${shared_tests} generated_programs.cpp gpu.cpp training.cpp)
target_link_libraries(tendril_cuda_checks PUBLIC tendril_test_support
                                                 $<TARGET_NAME_IF_EXISTS:tendril_example_parts>)

# add_cuda_tests(<prefix> <folder>): the program <prefix>_tests, started by on_<folder>.cpp.
function(add_cuda_tests prefix folder)
  file(GLOB own_tests CONFIGURE_DEPENDS ${folder}/*_test.cpp)
  list(FILTER own_tests EXCLUDE REGEX ${left_out})
  add_executable(${prefix}_tests on_${folder}.cpp ${own_tests})
  target_link_libraries(${prefix}_tests PRIVATE tendril_cuda_checks)
  set_target_properties(${prefix}_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                                   ${CMAKE_CURRENT_BINARY_DIR}/..)
  foreach(source IN LISTS shared_tests own_tests)
    cmake_path(GET source STEM stem)
    string(REGEX REPLACE "_test$" "" topic ${stem})
    add_test(NAME ${prefix}/${topic} COMMAND ${prefix}_tests --filenames-as-tags "[#${stem}]~[.]"
                                             ${fail_without_tests})
    set_tests_properties(${prefix}/${topic} PROPERTIES SKIP_RETURN_CODE 77)
  endforeach()
endfunction()

add_cuda_tests(cuda emulation)
target_link_libraries(cuda_tests PRIVATE tendril_cuda_emulated)
# For the test that reads the kernels' own headers.
target_include_directories(cuda_tests PRIVATE emulation/include)
target_compile_options(cuda_tests PRIVATE -Wno-unknown-pragmas)

target_link_libraries(cuda_tests PRIVATE $<TARGET_NAME_IF_EXISTS:dlpack::dlpack>)
if(TENDRIL_HAS_CUDA AND TARGET CUDA::nvrtc)
  target_sources(cuda_tests PRIVATE ${PROJECT_SOURCE_DIR}/lib/cuda/compiler.cpp)
  set_property(SOURCE emulation/nvrtc_test.cpp APPEND PROPERTY COMPILE_DEFINITIONS
               TENDRIL_REAL_NVRTC="$<TARGET_FILE:CUDA::nvrtc>")
endif()

add_test(NAME cuda/without_nvrtc COMMAND cuda_tests "without NVRTC*" ${fail_without_tests})
set_tests_properties(cuda/without_nvrtc PROPERTIES ENVIRONMENT TENDRIL_NVRTC=libmissing.so)

add_executable(ops_by_device_page ops_by_device_page.cpp on_emulation.cpp)
target_link_libraries(ops_by_device_page PRIVATE tendril_test_support tendril_cuda_emulated)
add_dependencies(cuda_tests ops_by_device_page)
add_test(NAME cuda/ops_by_device_page COMMAND ops_by_device_page check)

# The size of the GPU decides how reductions and scans are cut up. This is an H100's.
add_test(NAME cuda/rows_on_a_large_gpu COMMAND cuda_tests --filenames-as-tags "[#rows_test]"
                                               ${fail_without_tests})
set_tests_properties(cuda/rows_on_a_large_gpu PROPERTIES ENVIRONMENT
                                                         TENDRIL_EMULATED_MULTIPROCESSORS=132)

if(TENDRIL_CAN_SANITIZE_KERNELS)
  set(faults reads_past_the_end overruns_shared_memory misaligned_pack)
  set(reports heap-buffer-overflow use-after-poison "misaligned address")
  foreach(fault report IN ZIP_LISTS faults reports)
    add_test(NAME cuda/catches_${fault} COMMAND cuda_tests ${fault})
    set_tests_properties(cuda/catches_${fault} PROPERTIES PASS_REGULAR_EXPRESSION ${report})
  endforeach()
endif()

# A program that was not linked with the sanitizer needs its runtime loaded first.
if(TENDRIL_BUILD_EXAMPLES AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  set(environment TENDRIL_CUDA_MODULE=$<TARGET_FILE:tendril_cuda_emulated>)
  if(TENDRIL_CAN_SANITIZE_KERNELS)
    execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libasan.so
                    OUTPUT_VARIABLE asan OUTPUT_STRIP_TRAILING_WHITESPACE)
    list(APPEND environment LD_PRELOAD=${asan})
  endif()
  set(arguments_fashion_mnist --generated --epochs=1 --width=32)
  foreach(example clipped_gradients fashion_mnist fit_ode)
    add_test(NAME run/${example}_on_emulated_gpu COMMAND ${example} --device=cuda
                                                         ${arguments_${example}})
    set_tests_properties(run/${example}_on_emulated_gpu PROPERTIES ENVIRONMENT "${environment}")
  endforeach()
  set_tests_properties(
    run/fashion_mnist_on_emulated_gpu
    PROPERTIES ENVIRONMENT_MODIFICATION TENDRIL_FALLBACK=set:error
               PASS_REGULAR_EXPRESSION "Device:  cuda:0.*accuracy (9[0-9]|100)\\.")
endif()

if(TENDRIL_HAS_CUDA)
  add_cuda_tests(gpu hardware)
  add_dependencies(gpu_tests tendril_cuda)

  # What nvcc makes of the kernels, which the emulation cannot show.
  set(listings)
  foreach(name attention_halves attention_halves_backward)
    set(source ${PROJECT_SOURCE_DIR}/lib/cuda/${name}.cu)
    add_custom_command(OUTPUT ${name}.ptx
                       COMMAND ${TENDRIL_NVCC} -MD -MF ${name}.d -o ${name}.ptx -ptx ${source}
                       DEPENDS ${source} DEPFILE ${name}.d VERBATIM)
    list(APPEND listings ${CMAKE_CURRENT_BINARY_DIR}/${name}.ptx)
  endforeach()
  add_custom_target(attention_listings DEPENDS ${listings})
  add_dependencies(gpu_tests attention_listings)
  find_package(Python3 3.10 COMPONENTS Interpreter)
  if(Python3_FOUND)
    add_test(NAME cuda/machine_code
             COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/check_machine_code.py
                     ${PROJECT_SOURCE_DIR}/lib/cuda ${PROJECT_BINARY_DIR}/CMakeFiles/tendril_cuda.dir
                     ${listings})
  endif()
endif()
