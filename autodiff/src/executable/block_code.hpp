#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <absl/functional/function_ref.h>

#include "cpu/copy_kernels.hpp"
#include "cpu/kernel_table.hpp"
#include "steps.hpp"

namespace tendril::detail::fusion {

/// Fusible steps of one shape, as calls of the eager loops on one block of elements.
///
/// Instructions name places: first the operands, then the results, then registers. A register
/// holds a block of a value that never leaves the group.
struct BlockCode {
  struct Instruction {
    enum class Kind : std::uint8_t { loop, conversion, scalar_conversion, where };

    Kind kind = Kind::loop;
    /// For `where`, whether each choice is one element.
    bool a_is_scalar = false;
    bool b_is_scalar = false;
    std::int32_t out = 0;
    std::int32_t a = 0;
    std::int32_t b = 0;
    std::int32_t condition = 0;
    union {
      cpu::Loop loop = nullptr;
      cpu::Conversion conversion;
      cpu::CopyKernels::Where where;
    };
  };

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
                  absl::FunctionRef<bool(Value)> outlives);

}  // namespace tendril::detail::fusion
