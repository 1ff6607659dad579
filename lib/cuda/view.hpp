#pragma once

// Ways to look at the same memory. None of them touches the GPU.

#include <cstdint>
#include <span>

#include "cuda/interface.hpp"

namespace tendril::detail::gpu {

using Sizes = std::span<const std::int64_t>;

/// Row-major without gaps.
View dense_view(void* data, Sizes shape, DType dtype);

bool is_dense(const View& view);

/// Whether it shows the same element at every position.
bool is_one_element(const View& view);

/// An `Entry::takes_number` for a kernel that reads all its inputs through `map`.
inline bool takes_any_number(std::size_t /*position*/, const View& input) {
  return is_one_element(input);
}

/// Requires a shape that `view` broadcasts to.
View broadcast(const View& view, Sizes shape);

/// `count` positions along `axis`, from `start` by `step`.
View sliced(View view, int axis, std::int64_t start, std::int64_t count, std::int64_t step = 1);

View swapped(View view, int first_axis, int second_axis);

inline bool is_aligned(const void* address, std::int64_t bytes) {
  return reinterpret_cast<std::uintptr_t>(address) % static_cast<std::uintptr_t>(bytes) == 0;
}

}  // namespace tendril::detail::gpu
