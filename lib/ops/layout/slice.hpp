#pragma once

#include <optional>

#include <tendril/backend/builtin_attributes.hpp>
#include <tendril/backend/primitive.hpp>

namespace tendril::detail {

/// How values are written into a part of a tensor.
enum class Update { set, add, multiply, min, max };

/// The formula that gives the new element from the old one and the value, unless it is the value.
std::optional<std::size_t> combining_formula(Update update);

/// The slice that takes all of `shape`.
backend::SliceAttributes whole_slice(backend::Sizes shape);

/// A view. The slice must lie within `x`.
Tensor slice_of(const Tensor& x, const backend::SliceAttributes& slice);

/// `count` entries of `axis`, from `start` by `step`, which must lie within `x`.
Tensor slice_along(const Tensor& x, std::size_t axis, std::int64_t start, std::int64_t count,
                   std::int64_t step = 1);

/// `x` with `values`, which have its dtype and the slice's shape, written into the slice.
Tensor update_slice(Update update, backend::Input x, const Tensor& values,
                    const backend::SliceAttributes& slice);

}  // namespace tendril::detail
