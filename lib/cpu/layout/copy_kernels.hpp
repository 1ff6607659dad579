#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include <tendril/dtype.hpp>

namespace tendril::detail::cpu {

/// The distances, in elements, to the next row and the next column of a matrix.
struct Steps {
  std::int64_t row;
  std::int64_t column;
};

/// The place of a dtype in a table that depends only on the size of elements.
constexpr std::size_t width_index(DType dtype) {
  return static_cast<std::size_t>(std::countr_zero(static_cast<std::uint64_t>(itemsize(dtype))));
}

/// The kernels that move elements without computing on them.
struct CopyKernels {
  using Matrix = void (*)(void* to, Steps to_steps, const void* from, Steps from_steps,
                          std::int64_t rows, std::int64_t columns);
  /// `a` and `b` are adjacent elements, or one element if their flag says so.
  using Where = void (*)(void* out, const void* condition, const void* a, bool a_is_scalar,
                         const void* b, bool b_is_scalar, std::int64_t count);

  std::array<Matrix, 4> matrix;  ///< By `width_index`.
  std::array<Where, 4> where;    ///< By `width_index`.
};

using Conversion = void (*)(void* to, const void* from, std::int64_t count);

/// By the dtype converted to, and then the dtype converted from.
struct ConversionKernels {
  std::array<std::array<Conversion, kDTypeCount>, kDTypeCount> convert;
};

}  // namespace tendril::detail::cpu
