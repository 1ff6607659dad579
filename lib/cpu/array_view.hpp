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

}  // namespace tendril::detail::cpu
