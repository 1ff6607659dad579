#pragma once

// Tensors, trees, transforms, state and files.

#include <tendril/core.hpp>
#include <tendril/io.hpp>
#include <tendril/nan_check.hpp>
#include <tendril/profiler.hpp>
#include <tendril/state.hpp>
#include <tendril/transforms.hpp>
#include <tendril/tree.hpp>
