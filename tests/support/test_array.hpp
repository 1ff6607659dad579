#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include <tendril/dtype.hpp>

#include "base/array_view.hpp"
#include "cpu/layout/copy.hpp"

namespace tendril::testing {

using Sizes = std::vector<std::int64_t>;

inline std::int64_t product_of(const Sizes& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), std::int64_t{1}, std::multiplies<>{});
}

/// Integers from `low` to `high` in no order. Small ones add up exactly in any order.
inline std::vector<double> scrambled(std::int64_t count, int low, int high, unsigned seed = 1) {
  std::vector<double> values(static_cast<std::size_t>(count));
  for (double& value : values) {
    seed = seed * 1664525U + 1013904223U;
    value = low + static_cast<int>(seed >> 16U) % (high - low + 1);
  }
  return values;
}

/// The first position at which the two differ, or -1. NaN equals NaN.
inline std::int64_t first_difference(const std::vector<double>& actual,
                                     const std::vector<double>& expected, double tolerance = 0) {
  const double* x = actual.data();
  const double* y = expected.data();
  const std::int64_t count = std::min(std::ssize(actual), std::ssize(expected));
  for (std::int64_t i = 0; i < count; ++i) {
    if (x[i] != y[i] && !(std::isnan(x[i]) && std::isnan(y[i])) &&
        !(std::abs(x[i] - y[i]) / std::abs(y[i]) <= tolerance)) {
      return i;
    }
  }
  return actual.size() == expected.size() ? -1 : count;
}

/// A strided array for the kernels. Its memory is no larger than needed, so that a sanitizer sees
/// any access past the end. Copies and views share that memory.
class TestArray {
 public:
  /// A dense array whose bytes are a pattern that no test expects.
  TestArray(DType dtype, Sizes shape)
      : dtype_(dtype),
        shape_(std::move(shape)),
        strides_(shape_.size()),
        memory_(std::make_shared<std::vector<std::byte>>(
            static_cast<std::size_t>(product_of(shape_) * itemsize(dtype)), std::byte{0x55})) {
    std::exclusive_scan(shape_.rbegin(), shape_.rend(), strides_.rbegin(), std::int64_t{1},
                        std::multiplies<>{});
  }

  TestArray(DType dtype, Sizes shape, const std::vector<double>& values)
      : TestArray(dtype, std::move(shape)) {
    detail::cpu::convert(memory_->data(), dtype, values.data(), float64, size());
  }

  TestArray swapped(std::size_t first, std::size_t second) const {
    TestArray result = as_view();
    std::swap(result.shape_[first], result.shape_[second]);
    std::swap(result.strides_[first], result.strides_[second]);
    return result;
  }

  /// The first `count` of every `step`th position along the axis; a step of 0 broadcasts.
  TestArray sliced(std::size_t axis, std::int64_t count, std::int64_t step) const {
    TestArray result = as_view();
    result.offset_ += step < 0 ? (shape_[axis] - 1) * strides_[axis] : 0;
    result.shape_[axis] = count;
    result.strides_[axis] *= step;
    return result;
  }

  const Sizes& shape() const { return shape_; }
  std::int64_t size() const { return product_of(shape_); }
  DType dtype() const { return dtype_; }

  /// The memory of a dense array.
  template <class T>
  T* data() const {
    return reinterpret_cast<T*>(memory_->data());
  }

  detail::cpu::ArrayView view() const {
    return {memory_->data() + offset_ * itemsize(dtype_),
            shape_.data(),
            strides_.data(),
            size(),
            static_cast<int>(shape_.size()),
            dtype_,
            dense_};
  }

  /// The elements in row-major order.
  std::vector<double> values() const {
    const std::int64_t stored = std::ssize(*memory_) / itemsize(dtype_);
    std::vector<double> all(static_cast<std::size_t>(stored));
    detail::cpu::convert(all.data(), float64, memory_->data(), dtype_, stored);
    if (dense_) {
      return all;
    }
    std::vector<double> result(static_cast<std::size_t>(size()));
    double* next = result.data();
    gather(next, all.data() + offset_, 0);
    return result;
  }

 private:
  TestArray as_view() const {
    TestArray result = *this;
    result.dense_ = false;
    return result;
  }

  void gather(double*& next, const double* from, std::size_t axis) const {
    const std::int64_t count = shape_[axis];
    const std::int64_t stride = strides_[axis];
    const bool last = axis + 1 == shape_.size();
    for (std::int64_t i = 0; i < count; ++i) {
      if (last) {
        *next++ = from[i * stride];
      } else {
        gather(next, from + i * stride, axis + 1);
      }
    }
  }

  DType dtype_;
  Sizes shape_;
  Sizes strides_;
  std::shared_ptr<std::vector<std::byte>> memory_;
  std::int64_t offset_ = 0;
  bool dense_ = true;
};

}  // namespace tendril::testing
