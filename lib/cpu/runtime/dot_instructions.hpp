#pragma once

namespace tendril::detail::cpu {

/// The dot products of narrow numbers that the processor has beyond its instruction set. One counts
/// only for the kernels of the set that it extends.
struct DotInstructions {
  bool avx_bytes = false;        ///< AVX-VNNI.
  bool avx512_bytes = false;     ///< AVX512-VNNI.
  bool avx512_bfloat16 = false;  ///< AVX512-BF16.
  bool neon_bytes = false;       ///< DotProd.
};

const DotInstructions& dot_instructions();

}  // namespace tendril::detail::cpu
