#pragma once

#include <tendril/tensor.hpp>

namespace tendril {

/// [..., m, k] by [..., k, n] gives [..., m, n], and the leading axes broadcast. A 1-D operand is a
/// row on the left or a column on the right, and loses that axis. Throws ShapeError otherwise.
Tensor matmul(const Tensor& a, const Tensor& b);

}  // namespace tendril
