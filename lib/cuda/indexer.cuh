#pragma once

// From a thread's position in the work to offsets in strided arrays. Everything has 64 bits: a
// division by multiplying costs so little that no kernel needs a 32-bit twin.

#include <array>
#include <bit>
#include <cstdint>

#include <cuda_runtime.h>

#include "cuda/interface.hpp"

namespace tendril::detail::gpu {

/// Divides numbers that are not negative (Granlund and Montgomery, 1994).
class Divisor {
 public:
  Divisor() = default;

  /// Requires a positive `value`.
  explicit Divisor(std::int64_t value) : value_(value) {
    const auto divisor = static_cast<std::uint64_t>(value);
    shift_ = static_cast<std::int64_t>(std::bit_width(divisor - 1));
    const __uint128_t excess = (std::uint64_t{1} << shift_) - divisor;
    factor_ = static_cast<std::uint64_t>((excess << 64) / divisor) + 1;
  }

  __host__ __device__ std::int64_t value() const { return value_; }

  __device__ std::int64_t quotient(std::int64_t dividend) const {
    const auto n = static_cast<std::uint64_t>(dividend);
    return static_cast<std::int64_t>((__umul64hi(n, factor_) + n) >> static_cast<int>(shift_));
  }

 private:
  std::int64_t value_ = 1;
  std::uint64_t factor_ = 1;
  /// As wide as the others, so that a kernel's arguments have no padding here to differ in.
  std::int64_t shift_ = 0;
};

/// One number for each of the arrays that a kernel walks together.
template <int Arrays>
struct Offsets {
  std::int64_t of[Arrays];
};

inline constexpr int kIndexerAxes = 8;

/// Take it as a `const __grid_constant__` parameter, which spares each thread a copy.
template <int Arrays>
struct Indexer {
  /// At least 1. The innermost axis is first.
  int rank = 1;
  Divisor sizes[kIndexerAxes];
  Offsets<Arrays> strides[kIndexerAxes] = {};

  /// The offsets, in elements, of a row-major position.
  __device__ Offsets<Arrays> operator()(std::int64_t position) const {
    Offsets<Arrays> offsets{};
    const auto advance = [&](int axis, std::int64_t index) {
#pragma unroll
      for (int array = 0; array < Arrays; ++array) {
        offsets.of[array] += index * strides[axis].of[array];
      }
    };
#pragma unroll 1
    for (int axis = 0; axis < rank - 1; ++axis) {
      const std::int64_t outer = sizes[axis].quotient(position);
      advance(axis, position - outer * sizes[axis].value());
      position = outer;
    }
    advance(rank - 1, position);
    return offsets;
  }
};

/// The host's plan for an Indexer: as few axes as describe the same walk.
template <int Arrays>
struct Walk {
  struct Axis {
    std::int64_t size;
    Offsets<Arrays> strides;
  };

  /// At least 1. The outermost axis is first.
  int rank = 1;
  std::array<Axis, kMaxRank> axes;

  Walk() { axes[0] = {1, {}}; }

  /// Adds an axis inside the others. Its size must be positive.
  void push(std::int64_t size, const Offsets<Arrays>& strides) {
    if (size == 1) {
      return;
    }
    Axis& last = inner();
    bool continues = true;
    for (int array = 0; array < Arrays; ++array) {
      continues = continues && last.strides.of[array] == size * strides.of[array];
    }
    if (continues || last.size == 1) {
      last = {last.size * size, strides};
    } else {
      axes[rank++] = {size, strides};
    }
  }

  Axis& inner() { return axes[rank - 1]; }
  const Axis& inner() const { return axes[rank - 1]; }

  std::int64_t count() const {
    std::int64_t product = 1;
    for (int axis = 0; axis < rank; ++axis) {
      product *= axes[axis].size;
    }
    return product;
  }

  /// Whether all the strides of `array` are multiples of `lanes`, the innermost `spared` aside.
  bool strides_divide_by(int array, int lanes, int spared) const {
    for (int axis = 0; axis < rank - spared; ++axis) {
      if (axes[axis].strides.of[array] % lanes != 0) {
        return false;
      }
    }
    return true;
  }

  /// Makes each step along the innermost axis `lanes` elements long, and drops the remainder.
  void step_by(int lanes) {
    inner().size /= lanes;
    for (std::int64_t& stride : inner().strides.of) {
      stride *= lanes;
    }
  }

  bool fits_indexer() const { return rank <= kIndexerAxes; }

  Indexer<Arrays> indexer() const {
    if (!fits_indexer()) {
      throw DeviceError("cuda: a kernel was given more separate axes than it can walk");
    }
    Indexer<Arrays> indexer;
    indexer.rank = rank;
    for (int axis = 0; axis < rank; ++axis) {
      // Nothing is divided by the outermost size.
      indexer.sizes[rank - 1 - axis] = axis == 0 ? Divisor() : Divisor(axes[axis].size);
      indexer.strides[rank - 1 - axis] = axes[axis].strides;
    }
    return indexer;
  }
};

}  // namespace tendril::detail::gpu
