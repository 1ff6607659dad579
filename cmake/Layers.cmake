# Takes the layers that TENDRIL_WITHOUT names out of TENDRIL_SOURCES, so that ./dev run starts sooner.

set(layer_nn "^nn/")
set(layer_solve "^solve/")
# All but tensors, their common ops, and grad. The other two layers need it.
string(JOIN "|" layer_extras
       "^lib/(debug|distributed|interop|io)/"
       "^lib/scalar/(.*_printer|loops|prune|tasks|work_memory)"
       "^lib/cpu/(attention/|codegen/|fft/|networks/|linalg/(linalg|quantized|spectra))"
       "^lib/lowering/(emit|nests|placement)"
       "^lib/ops/(complex/fft|linalg/|networks/|special/|statistics/|stats/)"
       "^autodiff/src/(algorithms|control|executable|transforms)/"
       "^autodiff/src/state/(leaf_axes|model_state|rngs|summary)"
       "^autodiff/src/interpreters/(batching|forward)")
set(in_no_layer lib/cpu/networks/softmax.cpp lib/ops/linalg/matmul.cpp
                lib/ops/networks/softmax.cpp autodiff/src/transforms/grad.cpp)

set(layers nn solve extras)
foreach(layer IN LISTS TENDRIL_WITHOUT)
  if(NOT layer IN_LIST layers)
    message(FATAL_ERROR "TENDRIL_WITHOUT names '${layer}'; only nn, solve and extras can be left out.")
  endif()
endforeach()

if(extras IN_LIST TENDRIL_WITHOUT)
  set(TENDRIL_WITHOUT ${layers})
endif()

foreach(layer IN LISTS layers)
  set(sources ${TENDRIL_SOURCES})
  list(FILTER sources INCLUDE REGEX "${layer_${layer}}")
  list(REMOVE_ITEM sources ${in_no_layer})
  # A group of files stays within one layer, so that adding a layer compiles nothing again.
  set_property(SOURCE ${sources} PROPERTY TENDRIL_LAYER ${layer})
  if(layer IN_LIST TENDRIL_WITHOUT)
    list(REMOVE_ITEM TENDRIL_SOURCES ${sources})
  endif()
endforeach()

# What is left refers to the extras, which only the link of a program can find unnecessary.
if(extras IN_LIST TENDRIL_WITHOUT)
  set(BUILD_SHARED_LIBS OFF)
  set_property(SOURCE lib/ops/registry.cpp APPEND PROPERTY COMPILE_DEFINITIONS TENDRIL_WITHOUT_EXTRAS)
endif()
set_property(SOURCE lib/ops/registry.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
