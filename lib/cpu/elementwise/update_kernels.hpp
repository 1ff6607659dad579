#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "formulas/update.hpp"

namespace tendril::detail::cpu {

/// A parameter and two moments.
inline constexpr std::size_t kMostUpdated = 3;

/// Dense arrays of one length. `to[i]` may be `from[i]`.
template <class T>
struct UpdatedArrays {
  std::array<T*, kMostUpdated> to;
  std::array<const T*, kMostUpdated> from;
  const T* gradient;
};

/// They run on the calling thread.
template <class T>
struct UpdateLoops {
  using Update = void (*)(UpdatedArrays<T> arrays, formula::UpdateFactors<T> factors,
                          std::int64_t begin, std::int64_t end);

  /// By the number of moments.
  std::array<Update, kMostUpdated> update;
  T (*sum_of_squares)(const T* x, std::int64_t count);
};

struct UpdateKernels {
  UpdateLoops<float> float32;
  UpdateLoops<double> float64;
};

}  // namespace tendril::detail::cpu
