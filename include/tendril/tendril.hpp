#pragma once

// Tensors, trees, transforms, state, files and quantisation.

#include <tendril/core.hpp>
#include <tendril/io.hpp>
#include <tendril/nan_check.hpp>
#include <tendril/nn/quantize.hpp>
#include <tendril/profiler.hpp>
#include <tendril/state.hpp>
#include <tendril/transforms.hpp>
#include <tendril/tree.hpp>
