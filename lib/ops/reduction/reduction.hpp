#pragma once

#include <tendril/backend/builtin_attributes.hpp>
#include <tendril/tensor.hpp>

namespace tendril::detail {

/// What a reduction's arguments mean for `x`. Throws ShapeError in the name of `op`.
backend::ReduceAttributes reduce_attributes(std::string_view op, const Tensor& x, const Axes& axes,
                                            KeepDims keep);

/// `x` with `axes` merged into one last axis.
Tensor merged_at_end(const Tensor& x, backend::AxisSet axes);

}  // namespace tendril::detail
