#pragma once

// The instructions of tensor cores, as NVIDIA's PTX manual describes them. The whole warp must call
// each together. The emulation has a header of the same name in place of this one.
//
// A word holds two half numbers that are neighbours in a row, the first in its low bits. Of an 8 by
// 8 matrix, lane `l` holds row `l / 4` at the columns from `2 * (l % 4)`.

#include <cstdint>

#include "cuda/elements.cuh"

namespace tendril::detail::gpu {

/// Whether every GPU that the module is compiled for has these instructions.
inline constexpr bool kHasMatrixInstructions = __CUDA_ARCH_LIST__ >= 800;

/// Loads four 8 by 8 matrices, or their transposes, from shared memory. Lane `l` gives the address
/// of row `l % 8` of matrix `l / 8`, which is aligned to 16 bytes.
template <bool Transposed>
__device__ __forceinline__ void load_matrices(std::uint32_t (&to)[4], const void* row) {
  if constexpr (kHasMatrixInstructions) {
    const auto address = static_cast<std::uint32_t>(__cvta_generic_to_shared(row));
    if constexpr (Transposed) {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                   : "r"(address)
                   : "memory");
    } else {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                   : "r"(address)
                   : "memory");
    }
  }
}

/// Adds a 16 by 16 matrix times a 16 by 8 one to `sums`. `a` has its quarters column by column, and
/// the `b` are the transposes of the upper and the lower half. `sums` has two numbers of the upper
/// half, and then two of the lower.
template <Half T>
__device__ __forceinline__ void multiply_add(float (&sums)[4], const std::uint32_t (&a)[4],
                                             std::uint32_t upper_b, std::uint32_t lower_b) {
  if constexpr (kHasMatrixInstructions && std::same_as<T, Float16>) {
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
        "{%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(upper_b), "r"(lower_b));
  } else if constexpr (kHasMatrixInstructions) {
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
        "{%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(upper_b), "r"(lower_b));
  }
}

}  // namespace tendril::detail::gpu
