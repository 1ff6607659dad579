#pragma once

#include <tendril/tensor.hpp>

namespace tendril::detail {

/// The values of an array on `device`: the array itself if it is there already.
Tensor transfer(const Tensor& array, Device device);

/// A CPU array, or a dense copy of it.
Tensor dense_host_array(const Tensor& array);

}  // namespace tendril::detail
