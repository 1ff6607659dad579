#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "executable/block_code.hpp"

namespace tendril::detail {

inline constexpr std::int32_t kNone = -1;

/// A BlockCode whose instructions still name variables, each of which is assigned once.
struct Draft {
  struct Variable {
    DType dtype;
    bool is_scalar = false;
    /// Whether it is an operand whose memory a result may take.
    bool is_donated = false;
    /// Its position among the operands or the results, if it is one.
    std::int32_t operand = kNone;
    std::int32_t result = kNone;
    /// The formula that computes it, if it is not a conversion or a choice.
    std::optional<std::size_t> formula{};
  };

  BlockCode code;
  std::vector<Variable> variables;
};

/// Joins each addition, subtraction, product or negation whose only reader is another with it.
void pair_instructions(Draft& draft);

/// Gives each variable a place. Places are reused as soon as their variables are dead.
BlockCode placed(Draft draft);

}  // namespace tendril::detail
