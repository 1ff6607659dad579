#pragma once

#include <cstdint>

#include <tendril/dtype.hpp>

#include "cuda/stream.hpp"

struct cublasContext;

namespace tendril::detail::gpu {

/// A stack of matrices as cuBLAS can read it.
struct Matrices {
  const void* data;
  /// Whether the elements of a column are adjacent, and not those of a row.
  bool column_major;
  /// The distance between rows, or between columns: at least their length.
  std::int64_t leading;
  /// The distance between matrices. It is not negative.
  std::int64_t step;
};

/// `count` products [rows, depth] by [depth, columns] of one floating dtype. No size is zero.
struct Products {
  DType dtype;
  std::int64_t count;
  std::int64_t rows;
  std::int64_t depth;
  std::int64_t columns;
  Matrices a;
  Matrices b;
  /// Dense.
  void* out;
};

/// cuBLAS on one stream.
class Blas {
 public:
  explicit Blas(Stream& stream);
  Blas(const Blas&) = delete;
  Blas& operator=(const Blas&) = delete;

  /// Half types use tensor cores and add in float32. float32 is never rounded to TF32.
  void multiply(const Products& products);

 private:
  /// The Stream issues one command at a time.
  void issue(const Products& products, cudaStream_t stream);

  Stream& stream_;
  /// The stream that the handle is set to.
  cudaStream_t current_ = nullptr;
  cublasContext* handle_ = nullptr;
  Scratch<std::byte> workspace_;
};

}  // namespace tendril::detail::gpu
