# The target `tendril`: the core, autodiff, nn and the solvers in one library.

find_package(xsimd CONFIG REQUIRED)
if(NOT TARGET xtl)
  # Debian's xsimd links xtl, which it neither finds nor needs.
  set_property(TARGET xsimd PROPERTY INTERFACE_LINK_LIBRARIES "")
endif()
find_package(absl CONFIG REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(CBLAS REQUIRED)
find_package(Libzip REQUIRED)
find_package(nlohmann_json 3.10 CONFIG REQUIRED)
set(TENDRIL_DEPENDENCIES
    $<BUILD_INTERFACE:xsimd>
    $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>
    absl::flat_hash_map
    absl::flat_hash_set
    absl::inlined_vector
    absl::strings
    absl::synchronization
    OpenMP::OpenMP_CXX
    Libzip::Libzip
    $<BUILD_INTERFACE:CBLAS::headers>
    ${CMAKE_DL_LIBS})

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
  # Not every package of it has a CMake file.
  find_path(XBYAK_INCLUDE_DIR xbyak/xbyak.h REQUIRED)
  set_property(SOURCE lib/cpu/codegen/x86.cpp APPEND PROPERTY COMPILE_OPTIONS
               -idirafter ${XBYAK_INCLUDE_DIR})
endif()

set(TENDRIL_HAS_ONEDNN OFF)
if(TENDRIL_ONEDNN)
  find_package(OneDNN)
  if(OneDNN_FOUND)
    set(TENDRIL_HAS_ONEDNN ON)
    list(APPEND TENDRIL_DEPENDENCIES OneDNN::OneDNN)
  endif()
endif()

file(GLOB_RECURSE TENDRIL_SOURCES CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
     lib/*.cpp autodiff/src/*.cpp nn/src/*.cpp solve/src/*.cpp)
list(FILTER TENDRIL_SOURCES EXCLUDE REGEX "^lib/(cpu/isa|cuda|distributed/mpi)/")
include(cmake/Layers.cmake)

# These run once for a recording or a file, and not for each op, so -O3 would not repay its time.
set(sources ${TENDRIL_SOURCES})
list(FILTER sources INCLUDE REGEX
     "^lib/(cpu/codegen|debug|distributed|io|lowering|scalar)/|^autodiff/src/(control|program)/")
set_property(SOURCE ${sources} APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>
                                                               -ftree-vectorize)

# Every small op runs through these. In a group, g++ would reach its limit of inlining too soon.
set_property(
  SOURCE lib/base/pool.cpp lib/core/array.cpp lib/core/dispatch.cpp lib/core/recipe.cpp
         lib/core/tracer.cpp lib/ops/elementwise/family.cpp autodiff/src/interpreters/tape.cpp
  PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)

# The top CMakeLists.txt adds the sources, once the modules have set the flags of theirs.
add_library(tendril)
add_library(tendril::tendril ALIAS tendril)
set_target_properties(
  tendril
  PROPERTIES VERSION ${PROJECT_VERSION}
             SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
             POSITION_INDEPENDENT_CODE ON
             CXX_VISIBILITY_PRESET default
             DEFINE_SYMBOL ""
             INSTALL_RPATH_USE_LINK_PATH ON)
target_include_directories(
  tendril
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
         $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/autodiff/include>
         $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/nn/include>
         $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/solve/include>
  PRIVATE lib autodiff/src)
target_link_libraries(tendril PUBLIC tendril::tree PRIVATE ${TENDRIL_DEPENDENCIES})
target_compile_options(tendril PRIVATE ${TENDRIL_WARNINGS})
set_property(SOURCE lib/cpu/linalg/blas.cpp APPEND PROPERTY COMPILE_DEFINITIONS
             TENDRIL_BLAS_FILE="${CBLAS_RUNTIME_FILE}"
             TENDRIL_LAPACK_FILE="${CBLAS_LAPACK_RUNTIME_FILE}")
if(TENDRIL_HAS_ONEDNN)
  target_compile_definitions(tendril PRIVATE TENDRIL_HAS_ONEDNN)
endif()

# A small op is a handful of calls, and these make each as cheap in a shared library as it is in a
# program.
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  target_compile_options(tendril PRIVATE -fno-semantic-interposition -fno-plt)
  if(BUILD_SHARED_LIBS)
    set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
    target_link_options(tendril PRIVATE LINKER:-Bsymbolic-functions LINKER:--as-needed
                        LINKER:--version-script=${exports})
    set_property(TARGET tendril APPEND PROPERTY LINK_DEPENDS ${exports})
  elseif(NOT extras IN_LIST TENDRIL_WITHOUT)
    # Each plug-in has its own copy of a static library. g++ would make the copies share their inline
    # variables and no others. A program needs no flag, and nor does the build that ./dev run starts.
    set(is_program $<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>)
    target_compile_options(
      tendril PUBLIC $<$<AND:$<COMPILE_LANG_AND_ID:CXX,GNU>,$<NOT:${is_program}>>:-fno-gnu-unique>)
  endif()
endif()

# A static library may then refer to a layer that it lacks, from a function that is never called.
target_compile_options(tendril PRIVATE -ffunction-sections -fdata-sections)
if(extras IN_LIST TENDRIL_WITHOUT)
  target_link_options(tendril INTERFACE LINKER:--gc-sections)
endif()

include(cmake/InstructionSets.cmake)
tendril_add_instruction_sets(tendril)
