#pragma once

// Arrays whose elements are read and written as long double, which holds every dtype exactly, by
// plain code that shares nothing with the kernels.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <utility>
#include <vector>

#include <tendril/dtype.hpp>

#include "base/array_view.hpp"

namespace tendril::testing {

using Exact = long double;

inline constexpr Exact kInfinity = std::numeric_limits<Exact>::infinity();
inline constexpr Exact kNan = std::numeric_limits<Exact>::quiet_NaN();
inline constexpr std::array kEveryDType = {bool_,    int8,    int16,  int32,  int64,
                                           uint8,    uint16,  uint32, uint64, float16,
                                           bfloat16, float32, float64};

struct FloatFormat {
  int fraction_bits;
  int bias;

  explicit FloatFormat(DType dtype)
      : fraction_bits(dtype == float16    ? 10
                      : dtype == bfloat16 ? 7
                      : dtype == float32  ? 23
                                          : 52),
        bias(dtype == float16   ? 15
             : dtype == float64 ? 1023
                                : 127) {}

  int exponent(Exact value) const {
    return std::max(value == 0 ? -bias : std::ilogb(value), 1 - bias);
  }
  Exact ulp(Exact value) const { return std::ldexp(1.0L, exponent(value) - fraction_bits); }

  Exact round(Exact value) const {
    if (!std::isfinite(value)) {
      return value;
    }
    const Exact step = ulp(value);
    const Exact nearest = std::rint(value / step) * step;
    return exponent(nearest) > bias ? std::copysign(kInfinity, value) : nearest;
  }

  std::uint16_t encode_half(Exact value) const {
    const Exact magnitude = std::abs(round(value));
    int bits =
        ((2 * bias + 1) << fraction_bits) + (std::isnan(value) ? 1 << (fraction_bits - 1) : 0);
    if (std::isfinite(magnitude)) {
      bits = ((exponent(magnitude) + bias - 1) << fraction_bits) +
             static_cast<int>(magnitude / ulp(magnitude));
    }
    return static_cast<std::uint16_t>(bits + (std::signbit(value) ? 0x8000 : 0));
  }

  Exact decode_half(std::uint64_t bits) const {
    const auto field = static_cast<int>((bits & 0x7fff) >> fraction_bits);
    const auto fraction = static_cast<int>(bits) & ((1 << fraction_bits) - 1);
    Exact magnitude = fraction == 0 ? kInfinity : kNan;
    if (field <= 2 * bias) {
      magnitude = std::ldexp(static_cast<Exact>(fraction + (field > 0 ? 1 << fraction_bits : 0)),
                             std::max(field, 1) - bias - fraction_bits);
    }
    return (bits & 0x8000) != 0 ? -magnitude : magnitude;
  }
};

/// The two's complement of an integer.
inline std::uint64_t integer_bits(Exact value) {
  return value < 0 ? 0 - static_cast<std::uint64_t>(-value) : static_cast<std::uint64_t>(value);
}

/// The element that the low bytes of `bits` stand for.
inline Exact decode(DType dtype, std::uint64_t bits) {
  const std::int64_t unused = 64 - 8 * itemsize(dtype);
  if (dtype == float64) {
    return std::bit_cast<double>(bits);
  }
  if (dtype == float32) {
    return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  }
  if (is_floating(dtype)) {
    return FloatFormat(dtype).decode_half(bits);
  }
  if (is_signed_integer(dtype)) {
    return static_cast<Exact>(static_cast<std::int64_t>(bits << unused) >> unused);
  }
  return static_cast<Exact>(bits << unused >> unused);
}

/// Floating point rounds, integers wrap, and anything but zero is true.
inline std::uint64_t encode(DType dtype, Exact value) {
  if (dtype == float64) {
    return std::bit_cast<std::uint64_t>(static_cast<double>(value));
  }
  if (dtype == float32) {
    return std::bit_cast<std::uint32_t>(static_cast<float>(value));
  }
  if (is_floating(dtype)) {
    return FloatFormat(dtype).encode_half(value);
  }
  return dtype == bool_ ? static_cast<std::uint64_t>(value != 0) : integer_bits(value);
}

inline Exact as_dtype(DType dtype, Exact value) { return decode(dtype, encode(dtype, value)); }

/// Equal with the same sign, or both NaN.
inline bool is_identical(Exact a, Exact b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

/// Owns zeroed memory that exactly spans its elements.
class ReferenceArray {
 public:
  using Sizes = std::vector<std::int64_t>;

  /// Dense unless `strides` are given.
  ReferenceArray(DType dtype, Sizes shape, Sizes strides = {})
      : dtype_(dtype),
        shape_(std::move(shape)),
        strides_(std::move(strides)),
        dense_(strides_.empty()) {
    strides_.resize(shape_.size());
    std::int64_t span = 1;
    for (std::size_t axis = shape_.size(); axis-- > 0;) {
      strides_[axis] = dense_ ? size_ : strides_[axis];
      size_ *= shape_[axis];
      const std::int64_t reach = (shape_[axis] - 1) * strides_[axis];
      span += std::abs(reach);
      origin_ -= std::min<std::int64_t>(reach, 0);
    }
    memory_.resize(static_cast<std::size_t>(span * itemsize(dtype)));
  }

  static ReferenceArray of(DType dtype, const std::vector<Exact>& values) {
    ReferenceArray array(dtype, {std::ssize(values)});
    for (std::size_t index = 0; index < values.size(); ++index) {
      array.set(static_cast<std::int64_t>(index), values[index]);
    }
    return array;
  }

  detail::cpu::ArrayView view() {
    return {address(0), shape_.data(), strides_.data(), size_, static_cast<int>(shape_.size()),
            dtype_,     dense_};
  }

  /// Where each element is once broadcast to `shape`, in row-major order.
  Sizes offsets(const Sizes& shape) const {
    Sizes result{0};
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const std::size_t back = shape.size() - axis;
      const std::size_t own = shape_.size() - back;
      const std::int64_t stride = back <= shape_.size() && shape_[own] != 1 ? strides_[own] : 0;
      Sizes longer;
      for (const std::int64_t start : result) {
        for (std::int64_t index = 0; index < shape[axis]; ++index) {
          longer.push_back(start + index * stride);
        }
      }
      result = std::move(longer);
    }
    return result;
  }

  Exact get(std::int64_t offset) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, address(offset), static_cast<std::size_t>(itemsize(dtype_)));
    return decode(dtype_, bits);
  }

  void set(std::int64_t offset, Exact value) {
    const std::uint64_t bits = encode(dtype_, value);
    std::memcpy(address(offset), &bits, static_cast<std::size_t>(itemsize(dtype_)));
  }

  std::vector<std::byte>& memory() { return memory_; }

 private:
  std::byte* address(std::int64_t offset) {
    return memory_.data() + (origin_ + offset) * itemsize(dtype_);
  }

  DType dtype_;
  Sizes shape_;
  Sizes strides_;
  bool dense_;
  std::int64_t size_ = 1;
  std::int64_t origin_ = 0;
  std::vector<std::byte> memory_;
};

}  // namespace tendril::testing
