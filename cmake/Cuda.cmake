# The target `tendril_cuda`: the shared object that the core loads when a GPU is first asked for.
#
# nvcc is called by custom commands. CMake's CUDA language knows no C++20 before 3.25.2, adds
# seconds to every configuration, and would have to be enabled in a project that adds this one.

set(TENDRIL_CUDA_ARCHITECTURES "80;90;ptx" CACHE STRING
    "Compute capabilities such as 90; ptx serves later GPUs; native is this machine's, or else 90")

set_property(SOURCE lib/core/cuda_loader.cpp APPEND PROPERTY COMPILE_DEFINITIONS
             ${TENDRIL_VERSION_DEFINITION})

file(GLOB TENDRIL_CUDA_HOST_SOURCES CONFIGURE_DEPENDS lib/cuda/*.cpp)
file(GLOB TENDRIL_CUDA_KERNEL_SOURCES CONFIGURE_DEPENDS lib/cuda/*.cu)
set(TENDRIL_CUDA_INCLUDES ${TENDRIL_GENERATED_INCLUDES}
                          ${PROJECT_SOURCE_DIR}/lib ${PROJECT_SOURCE_DIR}/include
                          ${PROJECT_SOURCE_DIR}/tree/include)

set(TENDRIL_HAS_CUDA OFF CACHE INTERNAL "")
if(TENDRIL_CUDA AND NOT CMAKE_CROSSCOMPILING)
  find_package(CUDAToolkit 12.2 QUIET)
  if(CUDAToolkit_FOUND AND CUDAToolkit_NVCC_EXECUTABLE AND TARGET CUDA::cublas)
    set(TENDRIL_HAS_CUDA ON CACHE INTERNAL "")
  else()
    message(STATUS "nvcc 12.2 or later and cuBLAS were not found, so the CUDA module is left out")
  endif()
endif()
if(NOT TENDRIL_HAS_CUDA)
  return()
endif()

set(architectures ${TENDRIL_CUDA_ARCHITECTURES})
if("native" IN_LIST architectures)
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                  OUTPUT_VARIABLE found RESULT_VARIABLE status ERROR_QUIET)
  string(REGEX MATCHALL "[0-9]+\\.[0-9]" found "${found}")
  if(NOT status EQUAL 0 OR NOT found)
    set(found 9.0)
  endif()
  list(TRANSFORM found REPLACE "\\." "")
  list(REMOVE_ITEM architectures native)
  list(APPEND architectures ${found})
endif()
list(REMOVE_ITEM architectures ptx)
list(REMOVE_DUPLICATES architectures)
if(NOT architectures MATCHES "^[0-9]+(;[0-9]+)*$")
  message(FATAL_ERROR "TENDRIL_CUDA_ARCHITECTURES is '${TENDRIL_CUDA_ARCHITECTURES}'. It needs "
                      "numbers or native, and perhaps ptx, as in '80;90;ptx'.")
endif()

# The source is compiled once, for the oldest, and only assembled for each.
list(SORT architectures COMPARE NATURAL)
list(GET architectures 0 oldest)
list(TRANSFORM architectures PREPEND sm_)
if("ptx" IN_LIST TENDRIL_CUDA_ARCHITECTURES)
  list(APPEND architectures compute_${oldest})
endif()
list(JOIN architectures "," code)

# Only an explicit fma may fuse, as on the CPU. Warning 1675 is for the formulas' GCC pragmas.
set(nvcc_flags -std=c++20 -O2 -arch=compute_${oldest} --fmad=false
               --expt-relaxed-constexpr -diag-suppress=1675 -Xcompiler=-fPIC,-fvisibility=hidden
               -Xptxas=--verbose)
if(TENDRIL_WARNINGS_AS_ERRORS)
  list(APPEND nvcc_flags -Werror=all-warnings)
endif()
if(CMAKE_CUDA_HOST_COMPILER)
  list(APPEND nvcc_flags -ccbin=${CMAKE_CUDA_HOST_COMPILER})
endif()
list(TRANSFORM TENDRIL_CUDA_INCLUDES PREPEND -I OUTPUT_VARIABLE includes)

set(TENDRIL_NVCC ${CUDAToolkit_NVCC_EXECUTABLE} ${nvcc_flags} ${includes})

set(objects)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/CMakeFiles/tendril_cuda.dir)
foreach(source IN LISTS TENDRIL_CUDA_KERNEL_SOURCES)
  cmake_path(GET source FILENAME name)
  set(object CMakeFiles/tendril_cuda.dir/${name}.o)
  add_custom_command(
    OUTPUT ${object}
    COMMAND ${PROJECT_SOURCE_DIR}/cmake/keep_ptxas_report.sh ${object}.report
            ${CMAKE_CXX_COMPILER_LAUNCHER} ${TENDRIL_NVCC} -code=${code} -MD -MF ${object}.d
            -o ${object} -c ${source}
    BYPRODUCTS ${object}.report
    DEPENDS ${source}
    DEPFILE ${object}.d
    COMMENT "Building CUDA object lib/cuda/${name}"
    VERBATIM)
  list(APPEND objects ${PROJECT_BINARY_DIR}/${object})
endforeach()

add_library(tendril_cuda SHARED ${TENDRIL_CUDA_HOST_SOURCES} ${objects})
target_include_directories(tendril_cuda PRIVATE ${TENDRIL_CUDA_INCLUDES})
target_link_libraries(tendril_cuda PRIVATE CUDA::cudart_static CUDA::cublas absl::config
                                           ${CMAKE_DL_LIBS})
# These two are loaded if they are there.
target_compile_definitions(
  tendril_cuda PRIVATE TENDRIL_DRIVER_FILE="libcuda.so.1"
                       TENDRIL_NVRTC_FILE="libnvrtc.so.${CUDAToolkit_VERSION_MAJOR}")
tendril_make_module(tendril_cuda ${PROJECT_SOURCE_DIR}/cmake/cuda_exports.map)
