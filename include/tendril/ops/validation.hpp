#pragma once

#include <string_view>

#include <tendril/tensor.hpp>

namespace tendril::detail {

/// `values`, unless an element of the bool tensor `invalid` is true. Then computing the result
/// throws an IndexError that starts with `complaint`, under every transform and on every device.
/// The complaint is a literal, of which a GPU keeps 39 letters.
Tensor validated(const Tensor& values, const Tensor& invalid, std::string_view complaint);

}  // namespace tendril::detail
