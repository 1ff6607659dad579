#pragma once

// Stands in for lib/cuda/matrix_instructions.cuh, whose inline PTX only nvcc can read.

#include <concepts>
#include <cstdint>

#include "cuda/elements.cuh"

namespace emulation {

/// ldmatrix.sync.aligned.m8n8.x4{.trans}.shared.b16
void load_matrices(std::uint32_t (&to)[4], const void* row, bool transposed);

/// mma.sync.aligned.m16n8k16.row.col.f32.{f16.f16,bf16.bf16}.f32
void multiply_add(float (&sums)[4], const std::uint32_t (&a)[4], const std::uint32_t (&b)[2],
                  bool is_bfloat16);

}  // namespace emulation

namespace tendril::detail::gpu {

inline constexpr bool kHasMatrixInstructions = true;

template <bool Transposed>
void load_matrices(std::uint32_t (&to)[4], const void* row) {
  emulation::load_matrices(to, row, Transposed);
}

template <Half T>
void multiply_add(float (&sums)[4], const std::uint32_t (&a)[4], std::uint32_t upper_b,
                  std::uint32_t lower_b) {
  emulation::multiply_add(sums, a, {upper_b, lower_b}, std::same_as<T, BFloat16>);
}

}  // namespace tendril::detail::gpu
