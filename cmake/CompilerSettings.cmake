# Settings for every target of this project. None of them reaches a project that adds this one.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

string(REGEX MATCH "^[0-9]+" compiler_major "${CMAKE_CXX_COMPILER_VERSION}")
set(compiler "${CMAKE_CXX_COMPILER_ID}-${compiler_major}")
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND compiler_major LESS 12)
  message(FATAL_ERROR "Tendril needs g++ 12 or later, and ${CMAKE_CXX_COMPILER} is version "
                      "${compiler_major}. Name another with CXX=g++-12 in a new build folder.")
endif()

# A warning that only an untested compiler gives must not stop a user's build.
set(is_tested_build OFF)
if(PROJECT_IS_TOP_LEVEL AND compiler MATCHES "^(GNU-12|Clang-19)$")
  set(is_tested_build ON)
endif()
option(TENDRIL_WARNINGS_AS_ERRORS "Treat compiler warnings as errors" ${is_tested_build})
# Sizes and axes are signed, and the standard containers they index are not. g++ leaves that
# warning out of -Wconversion for C++; the last flag makes clang agree.
set(TENDRIL_WARNINGS -Wall -Wextra -Wconversion -Wno-sign-conversion)
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  # It reports a deprecated call inside libstdc++ 12's own stable_sort.
  list(APPEND TENDRIL_WARNINGS -Wno-deprecated-declarations)
  # Each elementwise op is a specialisation that only its own source sees.
  list(APPEND TENDRIL_WARNINGS -Wno-undefined-var-template)
endif()
if(TENDRIL_WARNINGS_AS_ERRORS)
  list(APPEND TENDRIL_WARNINGS -Werror)
endif()

# Only an explicit fma may fuse, or results would differ between instruction sets.
add_compile_options(-ffp-contract=off)

if(PROJECT_IS_TOP_LEVEL)
  option(BUILD_SHARED_LIBS "Build Tendril as a shared library" ON)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()

  # With paths relative to the checkout, every clone and worktree shares one cache. The depend
  # mode spares a miss a run of the preprocessor.
  find_program(TENDRIL_CCACHE ccache)
  if(TENDRIL_CCACHE AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
    set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_DEPEND=1
                                    ${TENDRIL_CCACHE})
  endif()
else()
  # A host project with no build type would otherwise get unoptimised kernels.
  add_compile_options($<$<CONFIG:>:-O3>)
endif()
