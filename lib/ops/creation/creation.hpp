#pragma once

#include <optional>

#include <tendril/backend/builtin_attributes.hpp>
#include <tendril/backend/primitive.hpp>

namespace tendril::detail {

/// `full` on any device, without the check that the value fits.
Tensor filled(const backend::FullAttributes& attributes);

/// The same in float32, as a constant. See Note [Constants] in core/recipe.hpp.
Tensor filled_constant(const backend::FullAttributes& attributes);

/// `value` in `shape`, with the dtype and device of `x`. It is a constant if `x` is.
Tensor filled_like(const Tensor& x, const Shape& shape, Scalar value);

/// `values` in the dtype that the user gave, or else in the default one, where float32 is a
/// constant.
Tensor in_dtype_or_default(const Tensor& values, std::optional<DType> dtype);

/// The primitives of `filled` and `filled_constant`. The second may have an input, and then gives a
/// constant only if that is one.
const backend::Primitive& full_primitive();
const backend::Primitive& filled_constant_primitive();

/// The int64 numbers below `count`.
Tensor iota(std::int64_t count, Device device = {});

/// The same along the first of `rank` axes; the others have size 1.
Tensor leading_iota(std::int64_t count, std::size_t rank, Device device);

}  // namespace tendril::detail
