#pragma once

// Note [Complex numbers]. A complex tensor is a real one with a last axis of two, seen through a
// view. Arithmetic takes the parts out, uses real ops, and puts the results together again. So it
// needs no rules or kernels of its own, runs on every device, and jit compiles it once `simplify`
// has cancelled the views. `dispatch` does the same for any linear primitive.
//
// The cotangent of z is therefore that of its real part plus i times that of its imaginary part,
// which is the direction of steepest ascent. The few primitives that do take complex tensors keep
// to that: their reverse rules are adjoints, and so conjugate.

#include <string_view>

#include <absl/functional/function_ref.h>

#include <tendril/tensor.hpp>

namespace tendril::detail {

/// Complex [...] as real [..., 2], and back.
Tensor as_parts(const Tensor& z);
Tensor from_parts(const Tensor& parts);

/// A conversion from or to a complex dtype, given one between real dtypes. Throws DTypeError in the
/// name of `op` if it would drop an imaginary part.
Tensor convert_complex(std::string_view op, const Tensor& x, DType dtype,
                       absl::FunctionRef<Tensor(const Tensor&, DType)> convert);

/// A bilinear function of real tensors, applied to two of which one or both are complex.
Tensor complex_product(const Tensor& a, const Tensor& b,
                       absl::FunctionRef<Tensor(const Tensor&, const Tensor&)> product);

}  // namespace tendril::detail
