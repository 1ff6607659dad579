#pragma once

#include <cstddef>
#include <cstdint>

#include <tendril/dtype.hpp>

namespace tendril::detail::cpu {

inline constexpr int kMaxRank = 64;

/// Host memory as the CPU kernels see it. It owns nothing. Strides count elements and may be zero
/// or negative; `data` points at the element whose indices are all zero. A bool is 0 or 1.
struct ArrayView {
  std::byte* data;
  const std::int64_t* shape;
  const std::int64_t* strides;
  std::int64_t size;
  int rank;
  DType dtype;
  bool dense;  ///< Row-major without gaps. False promises nothing.
};

/// The elements of a dense array, from the one at `first`.
template <class T>
T* elements(const ArrayView& array, std::int64_t first = 0) {
  return reinterpret_cast<T*>(array.data) + first;
}

/// Whether a dtype is stored in 16 bits and computed in float32.
constexpr bool is_half(DType dtype) { return dtype == float16 || dtype == bfloat16; }

}  // namespace tendril::detail::cpu
