#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <tendril/dtype.hpp>

#include "formulas/all.hpp"

namespace tendril::detail::cpu {

/// Applies a formula to `count` adjacent elements, on the calling thread. A unary one ignores `b`.
/// `out` may be the very memory of an operand of its dtype that is not a scalar.
using Loop = void (*)(void* out, const void* a, const void* b, std::int64_t count);

/// Which operand of a binary formula, if any, is a single element that stands for all.
enum class Form { arrays, scalar_first, scalar_second };

/// The loops of one dtype, by formula and form.
using LoopTable = std::array<std::array<Loop, 3>, formula::kCount>;

struct MatmulKernels;
struct NormalizationKernels;
struct ReduceKernels;
struct SoftmaxKernels;
struct ThreefryKernels;

/// The kernels of one instruction set. A family declares its struct of function pointers in its own
/// header, fills it in its own source in cpu/isa/, and is named here and in cpu/isa/table.cpp.
struct KernelTable {
  const MatmulKernels* matmul;
  const ReduceKernels* reduce;
  const SoftmaxKernels* softmax;
  const ThreefryKernels* threefry;
  const struct UpdateKernels* update;
  const struct ChannelKernels* channels;
  std::string_view name;
  std::array<const LoopTable*, kDTypeCount> loops;
  const struct CopyKernels* copy;
  const struct PairKernels* pairs;
  const struct ConversionKernels* conversion;
  const NormalizationKernels* normalization;
  const struct AttentionKernels* attention;
  const struct FftKernels* fft;
  const struct QuantizedKernels* quantized;
};

/// Null until the first use, so that kernels work during static initialisation.
extern constinit std::atomic<const KernelTable*> active_kernels;

/// Throws ValueError if `TENDRIL_ISA` names a set that is unknown or that this machine lacks.
[[gnu::cold]] const KernelTable& choose_kernels();

inline const KernelTable& kernels() {
  const KernelTable* table = active_kernels.load(std::memory_order_relaxed);
  return table != nullptr ? *table : choose_kernels();
}

/// Switches the whole process to one of `instruction_sets()`, or throws ValueError. For tests.
void use_instruction_set(std::string_view name);

/// Below this many elements no formula is worth threading.
inline constexpr std::int64_t kSerialElements = 8192;

/// Null where there is no direct loop: for float16, most formulas of bfloat16, Where, dtypes
/// outside the formula's domain and the scalar forms of a unary formula.
inline Loop loop(std::size_t formula, DType operand_dtype, Form form) {
  return (*kernels().loops[index_of(operand_dtype)])[formula][static_cast<std::size_t>(form)];
}

}  // namespace tendril::detail::cpu
