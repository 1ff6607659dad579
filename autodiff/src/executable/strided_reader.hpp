#pragma once

#include <cstddef>
#include <cstdint>

#include <absl/container/inlined_vector.h>

#include "core/array.hpp"
#include "cpu/layout/copy_kernels.hpp"

namespace tendril::detail {

/// Gives runs of the row-major elements of a CPU array that is broadcast or has gaps.
class StridedReader {
 public:
  /// One thread's buffer, and what the last read left in it.
  struct Cursor {
    std::byte* buffer;
    std::int64_t begin = 0;
    std::int64_t count = 0;
  };

  /// `array` broadcasts to `shape`, which is not empty, and its memory outlives the reader.
  StridedReader(const ArrayHeader& array, backend::Sizes shape);

  /// Whether neighbours in memory are far apart in row-major order, so that runs waste the cache.
  bool is_transposed() const;

  /// `count` adjacent elements from number `begin` on: the array's own, or copies in the buffer.
  const std::byte* read(std::int64_t begin, std::int64_t count, Cursor& cursor) const;

 private:
  struct Axis {
    std::int64_t size;
    std::int64_t stride;
    /// The number of elements for each index.
    std::int64_t inner;
  };

  /// Copies a run of the part at `from` that the axes up to `axis` span.
  void gather(std::size_t axis, std::byte* to, const std::byte* from, std::int64_t begin,
              std::int64_t count) const;

  const std::byte* data_;
  std::int64_t item_bytes_;
  cpu::CopyKernels::Matrix copy_;
  /// The elements repeat after this many.
  std::int64_t period_ = 1;
  /// Innermost first, with those that continue each other merged. There is at least one.
  absl::InlinedVector<Axis, 4, PoolAllocator<Axis>> axes_;
};

}  // namespace tendril::detail
