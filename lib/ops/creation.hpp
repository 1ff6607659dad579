#pragma once

#include <tendril/backend/builtin_attributes.hpp>
#include <tendril/tensor.hpp>

namespace tendril::detail {

/// `full` on any device, without the check that the value fits.
Tensor filled(const backend::FullAttributes& attributes);

/// The int64 numbers below `count`.
Tensor iota(std::int64_t count, Device device = {});

/// The same along the first of `rank` axes; the others have size 1.
Tensor leading_iota(std::int64_t count, std::size_t rank, Device device);

}  // namespace tendril::detail
