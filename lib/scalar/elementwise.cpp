#include "scalar/elementwise.hpp"

#include <cmath>
#include <cstring>

#include "scalar/symbol.hpp"

namespace tendril::detail::scalar {

constinit thread_local Builder* symbol_code = nullptr;

namespace {

using formula::kIndex;

using Expansion = Ref (*)(Ref a, Ref b);

template <class F, class V>
constexpr Expansion expansion_of() {
  if constexpr (F::kArity == 3 || !formula::accepts(F::kDomain, dtype_of<typename V::Element>)) {
    return nullptr;
  } else if constexpr (F::kArity == 1) {
    return [](Ref a, Ref /*b*/) { return F{}(V::of(a)).ref; };
  } else {
    return [](Ref a, Ref b) { return F{}(V::of(a), V::of(b)).ref; };
  }
}

template <class T, bool FusesFma = false>
constexpr auto kExpansions = []<class... Formulas>(formula::List<Formulas...> /*all*/) {
  return std::array{expansion_of<Formulas, Symbol<T, FusesFma>>()...};
}(formula::All{});

Expansion expansion_for(std::size_t formula, DType dtype, bool fuses_fma) {
  switch (dtype) {
    case float32:
      return (fuses_fma ? kExpansions<float, true> : kExpansions<float>)[formula];
    case float64:
      return (fuses_fma ? kExpansions<double, true> : kExpansions<double>)[formula];
    case int32:
      return kExpansions<std::int32_t>[formula];
    case int64:
      return kExpansions<std::int64_t>[formula];
    case uint32:
      return kExpansions<std::uint32_t>[formula];
    default:
      return kExpansions<std::uint64_t>[formula];
  }
}

Ref compute_on_masks(Builder& code, std::size_t formula, Ref a, Ref b) {
  using namespace formula;
  switch (formula) {
    case kIndex<Add>:
    case kIndex<Maximum>:
    case kIndex<BitwiseOr>:
      return code.combine_masks(Op::bit_or, a, b);
    case kIndex<Multiply>:
    case kIndex<Minimum>:
    case kIndex<BitwiseAnd>:
      return code.combine_masks(Op::bit_and, a, b);
    case kIndex<BitwiseXor>:
      return code.combine_masks(Op::bit_xor, a, b);
    case kIndex<BitwiseInvert>:
      return code.inverted(a);
    default:
      // The others compare, and as unsigned numbers masks are in the order of bools.
      b = b == kNone ? kNone : code.mask_like(code[a].type, b);
      return compute(code, formula, width_of(code[a].type) == 4 ? uint32 : uint64, a, b);
  }
}

/// Whether a structural zero may enter the formula as one.
bool is_linear(std::size_t formula) {
  using namespace formula;
  return formula == kIndex<Add> || formula == kIndex<Subtract> || formula == kIndex<Multiply> ||
         formula == kIndex<Divide> || formula == kIndex<Negative>;
}

Ref to_64_bits(Builder& code, DType from, Ref a) {
  const Ref wide = code.convert(Type::i64, type_of(from), a);
  return from == uint32 ? code.with_constant(Op::bit_and, Type::i64, wide, 0xffff'ffff) : wide;
}

/// Each half goes into the fraction of a power of two, and only the last addition rounds.
Ref to_float64(Builder& code, bool is_signed, Ref a) {
  const std::uint64_t bias = is_signed ? 0x8000'0000 : 0;
  const Ref high = code.with_constant(Op::bit_xor, Type::i64,
                                      code.with_constant(Op::shift_right, Type::i64, a, 32),
                                      std::bit_cast<std::uint64_t>(0x1p84) | bias);
  const Ref low = code.with_constant(Op::bit_or, Type::i64,
                                     code.with_constant(Op::bit_and, Type::i64, a, 0xffff'ffff),
                                     std::bit_cast<std::uint64_t>(0x1p52));
  const Ref excess = code.real(Type::f64, 0x1p84 + 0x1p52 + (is_signed ? 0x1p63 : 0));
  return code.apply(Op::add, Type::f64, code.apply(Op::subtract, Type::f64, high, excess), low);
}

Ref integer_to_real(Builder& code, DType to, DType from, Ref a) {
  if (to == float32 && from == int32) {
    return code.convert(Type::f32, Type::i32, a);
  }
  if (to == float32 && from == uint32) {
    const auto half = [&](Op op, std::uint64_t bits) {
      return code.convert(Type::f32, Type::i32, code.with_constant(op, Type::i32, a, bits));
    };
    const Ref high = half(Op::shift_right, 16);
    return code.apply(Op::fma, Type::f32, high, code.real(Type::f32, 0x1p16),
                      half(Op::bit_and, 0xffff));
  }
  const Ref wide = to_64_bits(code, from, a);
  const Ref nearest = to_float64(code, from != uint64, wide);
  if (to == float64) {
    return nearest;
  }
  // So as not to round twice, the bits that float64 would lose become a single one above them.
  using Word = Symbol<std::uint64_t, false>;
  const Word bits = Word::of(wide);
  const Word odd = (bits | ((bits & 0x7ff) + 0x7ff)) & ~Word(0x7ff);
  const SymbolMask fits = abs(Symbol<double, false>::of(nearest)) < 0x1p53;
  return code.convert(
      Type::f32, Type::f64,
      code.select(Type::f64, fits.ref, nearest, to_float64(code, from != uint64, odd.ref)));
}

/// It saturates, and NaN gives 0.
Ref real_to_integer(Builder& code, DType to, DType from, Ref a) {
  const bool is_narrow = from == float32 && to == int32;
  const Type real = is_narrow ? Type::f32 : Type::f64;
  const Type integer = integer_like(real);
  const int digits = static_cast<int>(8 * itemsize(to)) - (is_signed_integer(to) ? 1 : 0);
  const Ref beyond = code.real(real, std::ldexp(1.0, digits));
  const Ref lowest = code.real(real, is_signed_integer(to) ? -std::ldexp(1.0, digits) : 0);
  const Ref raised = code.apply(Op::larger, real, lowest, code.convert(real, type_of(from), a));
  Ref inside = code.apply(Op::bit_and, real, raised, code.compare(Op::less, real, raised, beyond));
  Ref top_bit = code.constant(integer, 0);
  if (to == uint64) {
    const Ref half = code.real(real, 0x1p63);
    const Ref is_large = code.compare(Op::less_equal, real, half, inside);
    inside = code.apply(Op::subtract, real, inside, code.apply(Op::bit_and, real, half, is_large));
    top_bit = code.with_constant(Op::bit_and, integer, is_large, sign_bit(integer));
  }
  const Ref whole = code.apply(Op::bit_or, integer, code.convert(integer, real, inside), top_bit);
  const Ref is_beyond = code.compare(Op::less_equal, real, beyond, raised);
  const Ref highest = code.constant(integer, ~std::uint64_t{0} >> (64 - digits));
  return code.convert(type_of(to), integer, code.select(integer, is_beyond, highest, whole));
}

Ref rounded_to(Builder& code, DType half, Ref a) {
  const std::size_t function = half == float16 ? kRoundToFloat16 : kRoundToBFloat16;
  return code[a].is_structural ? a
                               : code.emit({.op = Op::call,
                                            .type = Type::f32,
                                            .in = {a, kNone, kNone},
                                            .immediate = static_cast<std::int64_t>(function)});
}

float value_of_float16(std::uint64_t bits) {
  const auto exponent = static_cast<int>(bits >> 10 & 0x1f);
  const auto fraction = static_cast<float>(bits & 0x3ff);
  const float magnitude = exponent == 0x1f ? (fraction == 0 ? HUGE_VALF : NAN)
                          : exponent == 0  ? std::ldexp(fraction, -24)
                                           : std::ldexp(fraction + 1024, exponent - 25);
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

}  // namespace

Ref compute(Builder& code, std::size_t formula, DType dtype, Ref a, Ref b) {
  if (dtype == bool_) {
    return compute_on_masks(code, formula, a, b);
  }
  if (is_half(dtype)) {
    const Ref wide = compute(code, formula, float32, a, b);
    return formula::kDescriptions[formula].result == formula::Result::boolean
               ? wide
               : rounded_to(code, dtype, wide);
  }
  const Type type = type_of(dtype);
  for (Ref* operand : {&a, &b}) {
    if (*operand != kNone && code[*operand].is_structural && !is_linear(formula)) {
      *operand = code.constant(type, 0);
    }
  }
  if (is_real(type) &&
      (formula == kIndex<formula::Maximum> || formula == kIndex<formula::Minimum>)) {
    // The instruction gives its second operand for a NaN or a tie, which only between zeros
    // matters.
    for (const auto& [bound, other] : {std::pair(a, b), std::pair(b, a)}) {
      if (const auto bits = code.bits_of(bound); bits && std::abs(real_value(type, *bits)) > 0) {
        return code.apply(formula == kIndex<formula::Maximum> ? Op::larger : Op::smaller, type,
                          bound, other);
      }
    }
  }
  if (is_real(type) && code.target().calls(formula)) {
    return code.emit({.op = Op::call,
                      .type = type,
                      .in = {a, b, kNone},
                      .immediate = static_cast<std::int64_t>(formula)});
  }
  symbol_code = &code;
  return expansion_for(formula, dtype, code.target().fuses_fma)(a, b);
}

Ref where(Builder& code, DType dtype, Ref condition, Ref a, Ref b) {
  if (dtype != bool_) {
    return code.select(type_of(dtype), condition, a, b);
  }
  const Type type = integer_like(code[condition].type);
  a = code.mask_like(type, a);
  return code.select(type, condition, a, code.mask_like(type, b));
}

Ref astype(Builder& code, DType to, DType from, Ref a) {
  symbol_code = &code;
  const Type type = type_of(to);
  if (to == from) {
    return a;
  }
  if (is_half(from)) {
    return astype(code, to, float32, a);
  }
  if (is_half(to)) {
    return rounded_to(code, to, astype(code, float32, from, a));
  }
  if (to == bool_) {
    return compute<formula::NotEqual>(code, from, a, code.constant(type_of(from), 0));
  }
  if (from == bool_) {
    const Ref one = is_real(type) ? code.real(type, 1) : code.constant(type, 1);
    return code.apply(Op::bit_and, type, code.mask_like(type, a), one);
  }
  if (is_floating(to) != is_floating(from)) {
    return (is_floating(to) ? integer_to_real : real_to_integer)(code, to, from, a);
  }
  return type == Type::i64 ? to_64_bits(code, from, a) : code.convert(type, type_of(from), a);
}

Ref literal(Builder& code, DType dtype, const std::byte* data) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, data, static_cast<std::size_t>(itemsize(dtype)));
  if (is_half(dtype)) {
    return dtype == float16 ? code.real(Type::f32, value_of_float16(bits))
                            : code.constant(Type::f32, bits << 16);
  }
  return dtype == bool_ ? code.constant(Type::i32, -bits) : code.constant(type_of(dtype), bits);
}

}  // namespace tendril::detail::scalar
