#include "cpu/linalg/matmul_bfloat16.hpp"

#ifdef TENDRIL_HAS_ONEDNN

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <tuple>

#include "base/pool.hpp"
#include "cpu/runtime/dot_instructions.hpp"
#include "cpu/runtime/kernel_table.hpp"
#include "cpu/runtime/onednn.hpp"
#include "cpu/runtime/parallel.hpp"
#include "cpu/runtime/thread_limit.hpp"

namespace tendril::detail::cpu {
namespace {

using dnnl::memory;

// A thinner product waits for memory, and a smaller one for the library to start.
constexpr std::int64_t kLeastSize = 16;
constexpr double kLeastProducts = 1 << 22;
// The library computes some offsets in bytes in 32 bits.
constexpr std::int64_t kMostElements = std::int64_t{1} << 29;

/// Whether a matrix has the memory of a dense one, or of a dense one's transpose.
bool is_packed_matrix(const ArrayView& x) {
  return x.rank == 2 && ((x.strides[1] == 1 && x.strides[0] == x.shape[1]) ||
                         (x.strides[0] == 1 && x.strides[1] == x.shape[0]));
}

/// The instructions take subnormal factors and sums for zero. None can arise unless an operand has
/// a magnitude between 0 and 2⁻⁵⁵. `x` has no gaps.
bool has_tiny_elements(const ArrayView& x) {
  constexpr std::int16_t kLeastSafe = (127 - 55) << 7;
  constexpr std::int64_t kGrain = 1 << 16;
  std::atomic<bool> found = false;
  parallel_for(x.size, kGrain, [&](std::int64_t begin, std::int64_t end) {
    const std::uint16_t* const bits = elements<std::uint16_t>(x);
    std::int16_t least = kLeastSafe;
#pragma omp simd reduction(min : least)
    for (std::int64_t i = begin; i < end; ++i) {
      // Zero wraps round to the top.
      least = std::min(least, static_cast<std::int16_t>((bits[i] - 1) & 0x7fff));
    }
    if (least < kLeastSafe) {
      found = true;
    }
  });
  return found;
}

/// The rows of a dense stack, or a packed matrix.
memory as_matrix(const ArrayView& x, memory::data_type type) {
  const std::int64_t columns = x.shape[x.rank - 1];
  const bool by_rows = x.strides[x.rank - 1] == 1;
  return {{{x.size / columns, columns},
           type,
           by_rows ? memory::format_tag::ab : memory::format_tag::ba},
          engine(),
          x.data};
}

bool multiply(const memory& out, const memory& a, const memory& b) {
  const auto descriptor =
      describe_primitive<dnnl::matmul>(std::tuple(a.get_desc(), b.get_desc(), out.get_desc()));
  if (!is_fast(descriptor)) {
    return false;
  }
  const Scratch work(descriptor.scratchpad_desc().get_size());
  dnnl::stream stream(engine());
  dnnl::matmul(descriptor)
      .execute(stream, {{DNNL_ARG_SRC, a},
                        {DNNL_ARG_WEIGHTS, b},
                        {DNNL_ARG_DST, out},
                        {DNNL_ARG_SCRATCHPAD,
                         memory(descriptor.scratchpad_desc(), engine(), work.as<void>())}});
  stream.wait();
  return true;
}

}  // namespace

bool multiply_bfloat16_in_library(const ArrayView& out, const ArrayView& a, const ArrayView& b) {
  if (kernels().name != "avx512" || !dot_instructions().avx512_bfloat16 || !is_packed_matrix(b) ||
      !(a.dense || is_packed_matrix(a))) {
    return false;
  }
  const std::int64_t rows = a.size / b.shape[0];
  if (std::min({rows, b.shape[0], b.shape[1]}) < kLeastSize ||
      static_cast<double>(rows) * static_cast<double>(b.size) < kLeastProducts ||
      std::max({out.size, a.size, b.size}) > kMostElements || has_tiny_elements(a) ||
      has_tiny_elements(b)) {
    return false;
  }
  const ThreadLimit limit(can_start_threads() ? num_threads() : 1);
  try {
    using enum memory::data_type;
    return multiply(as_matrix(out, f32), as_matrix(a, bf16), as_matrix(b, bf16));
  } catch (const dnnl::error&) {
    return false;
  }
}

}  // namespace tendril::detail::cpu

#else

bool tendril::detail::cpu::multiply_bfloat16_in_library(const ArrayView& /*out*/,
                                                        const ArrayView& /*a*/,
                                                        const ArrayView& /*b*/) {
  return false;
}

#endif
