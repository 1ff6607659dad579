#pragma once

// The vocabulary of formulas (Note [The vocabulary of formulas]) on a type that computes nothing,
// and writes instructions instead.

#include <bit>
#include <concepts>
#include <type_traits>

#include "scalar/builder.hpp"

namespace tendril::detail::scalar {

/// Where this thread's symbols write, since a formula makes them out of bare numbers.
extern constinit thread_local Builder* symbol_code;

struct SymbolMask {
  Ref ref;

  friend SymbolMask operator&&(SymbolMask a, SymbolMask b) {
    return {symbol_code->combine_masks(Op::bit_and, a.ref, b.ref)};
  }
  friend SymbolMask operator||(SymbolMask a, SymbolMask b) {
    return {symbol_code->combine_masks(Op::bit_or, a.ref, b.ref)};
  }
  friend SymbolMask operator!(SymbolMask a) { return {symbol_code->inverted(a.ref)}; }

  // Work is skipped only where the mask is a constant.
  friend bool any(SymbolMask a) { return symbol_code->bits_of(a.ref) != 0U; }
  friend bool all(SymbolMask a) { return symbol_code->bits_of(a.ref).value_or(0) != 0; }
};

template <class T, bool FusesFma>
  requires(sizeof(T) >= 4)
struct Symbol {
  using Element = T;
  using Unsigned = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  using Bits = Symbol<Unsigned, FusesFma>;
  static constexpr bool kFusesFma = FusesFma;
  static constexpr Type kType = type_of(dtype_of<T>);

  Ref ref = kNone;

  Symbol() = default;
  Symbol(T number) : ref(symbol_code->constant(kType, std::bit_cast<Unsigned>(number))) {}

  static Symbol of(Ref value) {
    Symbol symbol;
    symbol.ref = value;
    return symbol;
  }
  static Symbol from_bits(Bits bits) { return of(bits.ref); }
  Bits bits() const { return Bits::of(ref); }

  friend Symbol operator+(Symbol a, Symbol b) { return apply(Op::add, a, b); }
  friend Symbol operator-(Symbol a, Symbol b) { return apply(Op::subtract, a, b); }
  friend Symbol operator*(Symbol a, Symbol b) { return apply(Op::multiply, a, b); }
  friend Symbol operator/(Symbol a, Symbol b) {
    return apply(std::unsigned_integral<T> ? Op::divide_unsigned : Op::divide, a, b);
  }
  friend Symbol operator-(Symbol a) { return of(symbol_code->negative(kType, a.ref)); }
  friend Symbol operator&(Symbol a, Symbol b) { return apply(Op::bit_and, a, b); }
  friend Symbol operator|(Symbol a, Symbol b) { return apply(Op::bit_or, a, b); }
  friend Symbol operator^(Symbol a, Symbol b) { return apply(Op::bit_xor, a, b); }
  friend Symbol operator~(Symbol a) { return a ^ from_bits(~Unsigned{0}); }
  friend Symbol operator<<(Symbol a, int count) { return shift_left(a, static_cast<T>(count)); }
  friend Symbol operator>>(Symbol a, int count) { return shift_right(a, static_cast<T>(count)); }
  friend Symbol shift_left(Symbol a, Symbol counts) { return apply(Op::shift_left, a, counts); }
  friend Symbol shift_right(Symbol a, Symbol counts) {
    return std::signed_integral<T> ? of(symbol_code->shift_right_signed(kType, a.ref, counts.ref))
                                   : apply(Op::shift_right, a, counts);
  }

  Symbol& operator+=(Symbol other) { return *this = *this + other; }
  Symbol& operator*=(Symbol other) { return *this = *this * other; }

  friend SymbolMask operator==(Symbol a, Symbol b) { return compare(Op::equal, a, b); }
  friend SymbolMask operator!=(Symbol a, Symbol b) { return !compare(Op::equal, a, b); }
  friend SymbolMask operator<(Symbol a, Symbol b) {
    return std::unsigned_integral<T> ? compare(Op::less, a ^ sign(), b ^ sign())
                                     : compare(Op::less, a, b);
  }
  friend SymbolMask operator<=(Symbol a, Symbol b) {
    return std::floating_point<T> ? compare(Op::less_equal, a, b) : !(b < a);
  }
  friend SymbolMask operator>(Symbol a, Symbol b) { return b < a; }
  friend SymbolMask operator>=(Symbol a, Symbol b) { return b <= a; }
  friend SymbolMask is_nan(Symbol a) {
    return std::floating_point<T> ? !compare(Op::equal, a, a) : compare(Op::less, 0, 0);
  }

  friend Symbol select(SymbolMask mask, Symbol a, Symbol b) {
    return of(symbol_code->select(kType, mask.ref, a.ref, b.ref));
  }
  template <class Rare>
  friend Symbol select_rarely(SymbolMask mask, const Rare& a, Symbol b) {
    return of(symbol_code->select_rarely(mask.ref, [&] { return a().ref; }, b.ref));
  }

  friend Symbol fma(Symbol a, Symbol b, Symbol c) { return apply(Op::fma, a, b, c); }
  friend Symbol larger(Symbol a, Symbol b) {
    return std::floating_point<T> ? apply(Op::larger, a, b) : select(a > b, a, b);
  }
  friend Symbol smaller(Symbol a, Symbol b) {
    return std::floating_point<T> ? apply(Op::smaller, a, b) : select(a < b, a, b);
  }
  friend Symbol abs(Symbol a) { return a & ~sign(); }
  friend Symbol copysign(Symbol magnitude, Symbol from) { return abs(magnitude) | (from & sign()); }
  friend Symbol sqrt(Symbol a) { return apply(Op::sqrt, a); }
  friend Symbol round(Symbol a) { return apply(Op::round, a); }
  friend Symbol floor(Symbol a) { return apply(Op::floor, a); }

  /// By two factors that are each a normal number. The sum's low bits hold both their exponents.
  friend Symbol scale(Symbol a, Symbol n) {
    using Limits = std::numeric_limits<T>;
    const Bits both = (n + (1 / Limits::epsilon() + 2 * (Limits::max_exponent - 1))).bits();
    const Bits first = both >> 1;
    return a * from_bits(first << (Limits::digits - 1)) *
           from_bits((both - first) << (Limits::digits - 1));
  }

  // Where a formula needs the C library, so does the kernel of that formula.
  friend Symbol library_sin(Symbol a) { return call(formula::kIndex<formula::Sin>, a); }
  friend Symbol library_cos(Symbol a) { return call(formula::kIndex<formula::Cos>, a); }
  friend Symbol library_tan(Symbol a) { return call(formula::kIndex<formula::Tan>, a); }
  friend Symbol library_lgamma(Symbol a) { return call(formula::kIndex<formula::Lgamma>, a); }
  friend Symbol library_pow(Symbol a, Symbol b) {
    return call(formula::kIndex<formula::Pow>, a, b);
  }
  friend Symbol library_fmod(Symbol a, Symbol b) { return call(kFmod, a, b); }

  static Symbol sign() { return from_bits(static_cast<Unsigned>(sign_bit(kType))); }
  static Symbol apply(Op op, Symbol a, Symbol b = {}, Symbol c = {}) {
    return of(symbol_code->apply(op, kType, a.ref, b.ref, c.ref));
  }
  static SymbolMask compare(Op op, Symbol a, Symbol b) {
    return {symbol_code->compare(op, kType, a.ref, b.ref)};
  }
  static Symbol call(std::size_t function, Symbol a, Symbol b = {}) {
    return of(symbol_code->emit({.op = Op::call,
                                 .type = kType,
                                 .in = {a.ref, b.ref, kNone},
                                 .immediate = static_cast<std::int64_t>(function)}));
  }
};

}  // namespace tendril::detail::scalar
