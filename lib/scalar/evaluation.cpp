#include "scalar/evaluation.hpp"

#include <cmath>
#include <concepts>
#include <cstring>
#include <type_traits>

namespace tendril::detail::scalar {
namespace {

template <class T>
using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;

template <class T>
T lane_of(const std::byte* lanes, int lane) {
  T value;
  std::memcpy(&value, lanes + lane * sizeof(T), sizeof(T));
  return value;
}

template <class T, class Function, bool HasLanes>
void evaluate(std::byte* out, const std::byte* a, const std::byte* b, const std::byte* c,
              int lanes) {
  const auto result_at = [&](int i) {
    if constexpr (std::invocable<Function, T>) {
      return Function{}(lane_of<T>(a, i));
    } else if constexpr (std::invocable<Function, T, T>) {
      return Function{}(lane_of<T>(a, i), lane_of<T>(b, i));
    } else {
      return Function{}(lane_of<T>(a, i), lane_of<T>(b, i), lane_of<T>(c, i));
    }
  };
  using Result = decltype(result_at(0));
  const auto compute = [&](int i) {
    const Result result = result_at(i);
    std::memcpy(out + i * sizeof(Result), &result, sizeof(Result));
  };
  if constexpr (!HasLanes) {
    compute(0);
  } else if constexpr (sizeof(Result) > sizeof(T)) {
    // From the back, since the results may lie over their operands.
    for (int i = lanes; i-- > 0;) {
      compute(i);
    }
  } else {
    for (int i = 0; i < lanes; ++i) {
      compute(i);
    }
  }
}

template <class T, class Function>
Evaluation on(const Instruction& instruction, Function /*function*/) {
  return instruction.lanes > 1 ? evaluate<T, Function, true> : evaluate<T, Function, false>;
}

template <class T>
Bits<T> mask_of(bool condition) {
  return condition ? ~Bits<T>{0} : 0;
}

template <class T>
Evaluation of_numbers(const Instruction& it) {
  switch (it.op) {
    case Op::add:
      return on<T>(it, [](T a, T b) { return a + b; });
    case Op::subtract:
      return on<T>(it, [](T a, T b) { return a - b; });
    case Op::multiply:
      return on<T>(it, [](T a, T b) { return a * b; });
    case Op::equal:
      return on<T>(it, [](T a, T b) { return mask_of<T>(a == b); });
    default:
      return nullptr;
  }
}

template <std::floating_point T>
Evaluation of_reals(const Instruction& it) {
  switch (it.op) {
    case Op::divide:
      return on<T>(it, [](T a, T b) { return a / b; });
    case Op::fma:
      return on<T>(it, [](T a, T b, T c) { return std::fma(a, b, c); });
    case Op::sqrt:
      return on<T>(it, [](T a) { return std::sqrt(a); });
    case Op::floor:
      return on<T>(it, [](T a) { return std::floor(a); });
    case Op::round:
      return on<T>(it, [](T a) { return std::nearbyint(a); });
    case Op::larger:
      return on<T>(it, [](T a, T b) { return a > b ? a : b; });
    case Op::smaller:
      return on<T>(it, [](T a, T b) { return a < b ? a : b; });
    case Op::less:
      return on<T>(it, [](T a, T b) { return mask_of<T>(a < b); });
    case Op::less_equal:
      return on<T>(it, [](T a, T b) { return mask_of<T>(a <= b); });
    default:
      return of_numbers<T>(it);
  }
}

template <std::unsigned_integral T>
Evaluation of_bits(const Instruction& it) {
  using S = std::make_signed_t<T>;
  switch (it.op) {
    case Op::divide:
      return on<S>(it, [](S a, S b) { return a / b; });
    case Op::divide_unsigned:
      return on<T>(it, [](T a, T b) { return a / b; });
    case Op::bit_and:
      return on<T>(it, [](T a, T b) { return a & b; });
    case Op::bit_or:
      return on<T>(it, [](T a, T b) { return a | b; });
    case Op::bit_xor:
      return on<T>(it, [](T a, T b) { return a ^ b; });
    case Op::shift_left:
      return on<T>(it, [](T a, T b) { return a << b; });
    case Op::shift_right:
      return on<T>(it, [](T a, T b) { return a >> b; });
    case Op::less:
      return on<S>(it, [](S a, S b) { return mask_of<T>(a < b); });
    case Op::select:
      return on<T>(it, [](T mask, T a, T b) { return (mask & a) | (~mask & b); });
    default:
      return of_numbers<T>(it);
  }
}

template <class To, class From>
Evaluation cast(const Instruction& it) {
  return on<From>(it, [](From a) { return static_cast<To>(a); });
}

Evaluation of_conversion(const Instruction& it) {
  switch (it.from) {
    case Type::i32:
      return it.type == Type::f32 ? cast<float, std::int32_t>(it)
                                  : cast<std::int64_t, std::int32_t>(it);
    case Type::f32:
      return it.type == Type::f64 ? cast<double, float>(it) : cast<std::int32_t, float>(it);
    case Type::f64:
      return it.type == Type::f32 ? cast<float, double>(it) : cast<std::int64_t, double>(it);
    default:
      return it.type == Type::i32 ? cast<std::int32_t, std::int64_t>(it)
                                  : cast<std::int64_t, std::int64_t>(it);
  }
}

}  // namespace

Evaluation evaluation_of(const Instruction& instruction) {
  if (instruction.op == Op::convert) {
    return of_conversion(instruction);
  }
  const bool is_narrow = width_of(instruction.from) == 4;
  if (is_real(instruction.from)) {
    if (const Evaluation found =
            is_narrow ? of_reals<float>(instruction) : of_reals<double>(instruction)) {
      return found;
    }
  }
  return is_narrow ? of_bits<std::uint32_t>(instruction) : of_bits<std::uint64_t>(instruction);
}

}  // namespace tendril::detail::scalar
