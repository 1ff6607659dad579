#pragma once

// Tensors, trees and transforms.

#include <tendril/core.hpp>
#include <tendril/transforms.hpp>
#include <tendril/tree.hpp>
