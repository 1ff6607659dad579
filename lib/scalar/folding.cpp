// The part of Builder that finds shorter ways to the same bits.

#include <algorithm>
#include <bit>
#include <cmath>

#include "scalar/builder.hpp"
#include "scalar/evaluation.hpp"

namespace tendril::detail::scalar {

Ref Builder::folded(const Instruction& instruction) {
  std::array<std::uint64_t, 4> words{};
  for (std::size_t i = 0; i < instruction.in.size(); ++i) {
    const std::optional<std::uint64_t> bits = bits_of(instruction.in[i]);
    if (!bits && instruction.in[i] != kNone) {
      return kNone;
    }
    words[i] = bits.value_or(0);
  }
  const Evaluation evaluate = evaluation_of(instruction);
  if (evaluate == nullptr) {
    return kNone;
  }
  const auto word = [&](std::size_t i) { return reinterpret_cast<std::byte*>(&words[i]); };
  evaluate(word(3), word(0), word(1), word(2), 1);
  return constant(instruction.type, words[3]);
}

Ref Builder::without_structural_zeros(const Instruction& instruction) {
  const auto [a, b, c] = instruction.in;
  const auto is_zero = [&](Ref ref) { return ref != kNone && code_[ref].is_structural; };
  if (!is_real(instruction.type) || !(is_zero(a) || is_zero(b))) {
    return kNone;
  }
  switch (instruction.op) {
    case Op::add:
      return is_zero(a) ? b : a;
    case Op::subtract:
      return is_zero(b) ? a : negative(instruction.type, b);
    case Op::multiply:
      return is_zero(a) ? a : b;
    case Op::fma:
      return c;
    case Op::divide:
    case Op::convert:
      return is_zero(a) ? structural_zero(instruction.type) : kNone;
    default:
      return kNone;
  }
}

Ref Builder::simplified_real(const Instruction& instruction, std::uint64_t right) {
  const auto [a, b, c] = instruction.in;
  const Type type = instruction.type;
  const double number = real_value(type, right);
  int exponent = 0;
  switch (instruction.op) {
    case Op::add: {
      const bool is_square =
          code_[a].op == Op::multiply && code_[a].type == type && code_[a].in[0] == code_[a].in[1];
      return right == sign_bit(type) || (right == 0 && is_square) ? a : kNone;
    }
    case Op::subtract:
      return right == 0 ? a : kNone;
    case Op::multiply:
      return number == 1 ? a : kNone;
    case Op::fma:
      return number == 1 ? apply(Op::add, type, a, c) : kNone;
    case Op::divide:
      // The reciprocal of a power of two is exact.
      return std::abs(std::frexp(number, &exponent)) == 0.5 && std::abs(exponent) < 100
                 ? apply(Op::multiply, type, a, real(type, 1 / number))
                 : kNone;
    default:
      return kNone;
  }
}

Ref Builder::simplified_integer(const Instruction& instruction, std::uint64_t right) {
  const Ref a = instruction.in[0];
  const Type type = instruction.type;
  const auto lowest = static_cast<std::uint64_t>(std::countr_zero(right));
  switch (instruction.op) {
    case Op::add:
    case Op::subtract:
    case Op::shift_left:
    case Op::shift_right:
      return right == 0 ? a : kNone;
    case Op::multiply:
      if (right == 0) {
        return instruction.in[1];
      }
      // Few processors multiply vectors of 64-bit integers.
      if (std::popcount(right) <= (type == Type::i64 ? 4 : 1)) {
        const Ref part = with_constant(Op::shift_left, type, a, lowest);
        return apply(Op::add, type, part,
                     with_constant(Op::multiply, type, a, right & (right - 1)));
      }
      return kNone;
    case Op::divide_unsigned:
      return std::has_single_bit(right) ? with_constant(Op::shift_right, type, a, lowest) : kNone;
    case Op::divide:
      if (std::has_single_bit(right) && right != sign_bit(type)) {
        const Ref is_negative = compare(Op::less, type, a, constant(type, 0));
        const Ref raised =
            apply(Op::add, type, a, with_constant(Op::bit_and, type, is_negative, right - 1));
        return shift_right_signed(type, raised, constant(type, lowest));
      }
      return kNone;
    default:
      return kNone;
  }
}

Ref Builder::simplified(const Instruction& instruction) {
  const auto [a, b, c] = instruction.in;
  const Op op = instruction.op;
  if (op == Op::select && (bits_of(a) || b == c)) {
    return bits_of(a) == 0U ? c : b;
  }
  if (const Ref found = without_structural_zeros(instruction); found != kNone) {
    return found;
  }
  if (const Ref found = folded(instruction); found != kNone) {
    return found;
  }
  // An index that has been an i64 is still the same index.
  if (op == Op::convert && instruction.type == Type::index && code_[a].op == Op::convert &&
      code_[a].from == Type::index) {
    return code_[a].in[0];
  }
  const std::optional<std::uint64_t> right = bits_of(b);
  if (!right || op > Op::shift_right) {
    return kNone;
  }
  const bool is_full = *right == all_bits(instruction.type);
  if (op == Op::bit_and || op == Op::bit_or) {
    return *right != 0 && !is_full ? kNone : is_full == (op == Op::bit_and) ? a : b;
  }
  if (op == Op::bit_xor) {
    const bool undoes = code_[a].op == Op::bit_xor && code_[a].in[1] == b;
    return *right == 0 ? a : undoes ? code_[a].in[0] : kNone;
  }
  return is_real(instruction.type) ? simplified_real(instruction, *right)
                                   : simplified_integer(instruction, *right);
}

}  // namespace tendril::detail::scalar
