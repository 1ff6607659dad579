#pragma once

// Tensors and their ops, without the transforms.

#include <tendril/constants.hpp>
#include <tendril/default_device.hpp>
#include <tendril/device.hpp>
#include <tendril/dtype.hpp>
#include <tendril/dtype_info.hpp>
#include <tendril/error.hpp>
#include <tendril/metrics.hpp>
#include <tendril/ops/activations.hpp>
#include <tendril/ops/convolution.hpp>
#include <tendril/ops/creation.hpp>
#include <tendril/ops/cumulative.hpp>
#include <tendril/ops/elementwise.hpp>
#include <tendril/ops/grids.hpp>
#include <tendril/ops/indexing.hpp>
#include <tendril/ops/linalg.hpp>
#include <tendril/ops/manipulation.hpp>
#include <tendril/ops/matmul.hpp>
#include <tendril/ops/normalization.hpp>
#include <tendril/ops/norms.hpp>
#include <tendril/ops/products.hpp>
#include <tendril/ops/random.hpp>
#include <tendril/ops/reduction.hpp>
#include <tendril/ops/repetition.hpp>
#include <tendril/ops/searching.hpp>
#include <tendril/ops/softmax.hpp>
#include <tendril/ops/sorting.hpp>
#include <tendril/ops/trees.hpp>
#include <tendril/runtime.hpp>
#include <tendril/shape.hpp>
#include <tendril/tensor.hpp>
