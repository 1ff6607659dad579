#pragma once

#include <concepts>
#include <cstddef>
#include <span>
#include <type_traits>
#include <vector>

#include <tendril/interop/as_tensors.hpp>

// Vectors and spans of `float` and `double` as raw arrays of rank 1. To trees and to the other
// transforms, a vector of numbers remains static data.

namespace tendril {

namespace detail {

template <class T>
concept FloatingNumber = Number<T> && std::floating_point<T>;

}  // namespace detail

template <detail::FloatingNumber T, class Allocator>
struct RawArray<std::vector<T, Allocator>> {
  static constexpr DType dtype = dtype_of<T>;
  static constexpr bool owns_elements = true;

  static RawView view(const std::vector<T, Allocator>& values) {
    return {.data = values.data(), .shape = {values.size()}};
  }

  static std::vector<T, Allocator> make(const Tensor& tensor) {
    if (tensor.ndim() > 1) {
      detail::throw_shape_does_not_fit(tensor, "a std::vector, which has one axis");
    }
    std::vector<T, Allocator> values(static_cast<std::size_t>(tensor.size()));
    tensor.copy_to(values);
    return values;
  }
};

template <detail::FloatingNumber T, std::size_t Extent>
struct RawArray<std::span<T, Extent>> {
  static constexpr DType dtype = dtype_of<T>;

  static RawView view(std::span<T, Extent> values) {
    return {.data = values.data(), .shape = {values.size()}};
  }

  static std::vector<std::remove_cv_t<T>> make_result(const Tensor& tensor) {
    return RawArray<std::vector<std::remove_cv_t<T>>>::make(tensor);
  }
};

}  // namespace tendril
