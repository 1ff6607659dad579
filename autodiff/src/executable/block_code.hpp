#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "cpu/elementwise/pair_kernels.hpp"
#include "cpu/layout/copy_kernels.hpp"
#include "cpu/runtime/kernel_table.hpp"
#include "program/steps.hpp"

namespace tendril::detail {

/// One call of a loop. It reads up to three places and writes one.
struct Instruction {
  enum class Kind : std::uint8_t { loop, pair, where, conversion, scalar_conversion };

  Kind kind = Kind::loop;
  /// For `where`, whether each choice is one element.
  std::array<bool, 2> is_scalar{};
  std::int32_t out = 0;
  /// Those that it does not need repeat the first.
  std::array<std::int32_t, 3> in{};
  union {
    cpu::Loop loop = nullptr;
    cpu::PairLoop pair;
    cpu::CopyKernels::Where where;
    cpu::Conversion conversion;
  };
};

/// Fusible steps of one shape, as calls of the eager loops on one block of elements.
///
/// Instructions name places: first the operands, then the results, then registers. A register
/// holds a block of a value that never leaves the group.
struct BlockCode {
  struct Operand {
    Value value;
    /// Whether its one element is read as it is, and not broadcast to a block.
    bool is_scalar;
  };

  struct Result {
    Value value;
    DType dtype;
    /// An operand that is not read after this result is written, or -1.
    std::int32_t donor;
  };

  std::vector<Operand> operands;
  std::vector<Result> results;
  std::int32_t register_count = 0;
  std::vector<Instruction> instructions;
  /// The bytes of the widest element in any place.
  std::int64_t item_bytes = 1;
  /// The time for each element, where an addition is 1.
  std::int64_t cost = 0;

  /// Computes `count` elements. `places` has the address of each place.
  void run(std::byte* const* places, std::int64_t count) const;
};

/// The code for the `steps` of a program. `outlives` says whether a value is needed after them.
BlockCode lowered(const Program& program, std::span<const std::int32_t> steps,
                  FunctionRef<bool(Value)> outlives);

}  // namespace tendril::detail
