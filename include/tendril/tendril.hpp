#pragma once

// Tensors, trees, transforms and files.

#include <tendril/core.hpp>
#include <tendril/io.hpp>
#include <tendril/transforms.hpp>
#include <tendril/tree.hpp>
