# tendril_add_instruction_sets(<library>) compiles lib/cpu/isa/*.cpp once per instruction set and
# adds the results to the library.
#
# A linker keeps one copy of each inline function, xsimd's and the standard library's included, and
# might keep the AVX-512 one for everybody. So each set is first linked into a single object, in
# which every symbol but the set's KernelTable is made local.

option(TENDRIL_NATIVE_KERNELS "Compile kernels for this machine's instruction set alone" OFF)

# Whether this machine has the feature of each flag, such as avx2 for -mavx2.
function(tendril_machine_has variable)
  file(STRINGS /proc/cpuinfo features REGEX "^flags" LIMIT_COUNT 1)
  set(${variable} ON PARENT_SCOPE)
  foreach(flag IN LISTS ARGN)
    string(SUBSTRING ${flag} 2 -1 feature)
    if(NOT features MATCHES " ${feature}( |$)")
      set(${variable} OFF PARENT_SCOPE)
    endif()
  endforeach()
endfunction()

function(tendril_add_instruction_sets library)
  cmake_path(GET CMAKE_CURRENT_FUNCTION_LIST_DIR PARENT_PATH root)
  file(GLOB sources CONFIGURE_DEPENDS "${root}/lib/cpu/isa/*.cpp")

  # lib/cpu/runtime/dispatch.cpp checks for the same features.
  set(flags_baseline "")
  set(flags_avx2 -mavx2 -mfma -mf16c -mbmi2)
  set(flags_avx512 ${flags_avx2} -mavx512f -mavx512cd -mavx512dq -mavx512bw -mavx512vl)

  # g++ would copy each micro-kernel for a stride of 1, and stall on structs moved as vectors.
  set_property(SOURCE "${root}/lib/cpu/isa/matmul.cpp" APPEND PROPERTY COMPILE_OPTIONS
               "$<$<CXX_COMPILER_ID:GNU>:-fno-version-loops-for-strides>" -fno-tree-vectorize)

  # A Fourier transform promises no particular bits.
  set_property(SOURCE "${root}/lib/cpu/isa/fft.cpp" APPEND PROPERTY COMPILE_OPTIONS -ffp-contract=fast)

  set(sets baseline)
  if(CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF" AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
    foreach(set avx2 avx512)
      if(NOT TENDRIL_NATIVE_KERNELS)
        list(APPEND sets ${set})
      else()
        tendril_machine_has(is_runnable ${flags_${set}})
        if(is_runnable)
          set(sets ${set})
        endif()
      endif()
    endforeach()
  endif()

  # CMAKE_LINKER may be an lld that is too old for --force-group-allocation.
  execute_process(COMMAND "${CMAKE_CXX_COMPILER}" -print-prog-name=ld
                  OUTPUT_VARIABLE linker OUTPUT_STRIP_TRAILING_WHITESPACE)

  foreach(set IN LISTS sets)
    set(objects ${library}_${set})
    set(table tendril_kernels_${set})
    string(TOUPPER ${set} upper)
    set_property(SOURCE "${root}/lib/cpu/runtime/dispatch.cpp" TARGET_DIRECTORY ${library}
                 APPEND PROPERTY COMPILE_DEFINITIONS TENDRIL_HAS_${upper}_KERNELS)
    add_library(${objects} OBJECT ${sources})
    set_target_properties(${objects} PROPERTIES
      POSITION_INDEPENDENT_CODE ON INTERPROCEDURAL_OPTIMIZATION OFF UNITY_BUILD OFF)
    target_compile_features(${objects} PRIVATE cxx_std_20)
    target_include_directories(${objects} PRIVATE
      "${root}/lib" "${root}/include" "${root}/tree/include")
    target_link_libraries(${objects} PRIVATE xsimd)
    target_compile_definitions(${objects} PRIVATE
      TENDRIL_ISA_${upper} TENDRIL_ISA_NAME="${set}" TENDRIL_ISA_TABLE=${table})
    target_compile_options(${objects} PRIVATE
      ${TENDRIL_WARNINGS} ${flags_${set}}
      -fno-fast-math -ffp-contract=off -fno-math-errno -fno-trapping-math -ftree-vectorize
      -fno-lto -fno-semantic-interposition
      $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique>)

    if(NOT CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF")
      # With one set there is nothing to mix up.
      target_sources(${library} PRIVATE $<TARGET_OBJECTS:${objects}>)
      continue()
    endif()

    # clang's AddressSanitizer shares one flag among all objects. It is a common symbol, which has
    # no address once it is local.
    set(sealed "${CMAKE_CURRENT_BINARY_DIR}/kernels_${set}.o")
    add_custom_command(
      OUTPUT "${sealed}"
      COMMAND "${linker}" -r --force-group-allocation -o "${sealed}" $<TARGET_OBJECTS:${objects}>
      COMMAND "${CMAKE_OBJCOPY}" --keep-global-symbol=${table}
              --keep-global-symbol=___asan_globals_registered "${sealed}"
      DEPENDS ${objects} $<TARGET_OBJECTS:${objects}>
      COMMENT "Sealing the ${set} kernels"
      COMMAND_EXPAND_LISTS VERBATIM)
    target_sources(${library} PRIVATE "${sealed}")

    if(TENDRIL_BUILD_TESTS)
      add_test(NAME cpu.${set}_exports_only_its_table
               COMMAND "${CMAKE_COMMAND}" "-DNM=${CMAKE_NM}" "-DOBJECT=${sealed}" -DTABLE=${table}
                       -P "${root}/tests/cpu/check_symbols.cmake")
    endif()
  endforeach()
endfunction()
