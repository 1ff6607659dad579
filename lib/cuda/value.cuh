#pragma once

// The GPU's implementation of the vocabulary of formulas (Note [The vocabulary of formulas]).

#include <concepts>
#include <cstdint>
#include <limits>
#include <type_traits>

#include <cuda_runtime.h>
#include <math.h>  // NOLINT(modernize-deprecated-headers): CUDA's overloads are the global ones.

#include "cuda/elements.cuh"

namespace tendril::detail::gpu {

struct Truth {
  bool value;

  __device__ friend Truth operator&&(Truth a, Truth b) { return {a.value && b.value}; }
  __device__ friend Truth operator||(Truth a, Truth b) { return {a.value || b.value}; }
  __device__ friend Truth operator!(Truth a) { return {!a.value}; }
  __device__ friend bool any(Truth a) { return a.value; }
  __device__ friend bool all(Truth a) { return a.value; }
};

/// One float, double, or integer of 32 or 64 bits. Integers wrap.
template <class T>
struct Value {
  using Element = T;
  using Word = WordOf<sizeof(T)>;
  /// What `+`, `-` and `*` work in.
  using Wrapping = std::conditional_t<std::floating_point<T>, T, Word>;
  static constexpr bool kFusesFma = true;

  T value;

  Value() = default;
  __device__ Value(T number) : value(number) {}

  __device__ Value<Word> bits() const { return word(); }
  __device__ static Value from_bits(Value<Word> bits) { return same_bits<T>(bits.value); }

  __device__ friend Value operator+(Value a, Value b) { return T(a.wrapping() + b.wrapping()); }
  __device__ friend Value operator-(Value a, Value b) { return T(a.wrapping() - b.wrapping()); }
  __device__ friend Value operator*(Value a, Value b) { return T(a.wrapping() * b.wrapping()); }
  __device__ friend Value operator/(Value a, Value b) { return a.value / b.value; }
  __device__ friend Value operator-(Value a) {
    if constexpr (std::floating_point<T>) {
      // The GPU's own negation leaves the sign of a NaN unspecified.
      return from_bits(a.word() ^ kSign);
    } else {
      return Value(0) - a;
    }
  }
  __device__ Value& operator+=(Value other) { return *this = *this + other; }
  __device__ Value& operator-=(Value other) { return *this = *this - other; }
  __device__ Value& operator*=(Value other) { return *this = *this * other; }

  __device__ friend Value operator&(Value a, Value b) { return from_bits(a.word() & b.word()); }
  __device__ friend Value operator|(Value a, Value b) { return from_bits(a.word() | b.word()); }
  __device__ friend Value operator^(Value a, Value b) { return from_bits(a.word() ^ b.word()); }
  __device__ friend Value operator~(Value a) { return from_bits(~a.word()); }
  __device__ friend Value operator<<(Value a, int count) { return from_bits(a.word() << count); }
  __device__ friend Value operator>>(Value a, int count) { return a.value >> count; }
  __device__ friend Value shift_left(Value a, Value b) { return from_bits(a.word() << b.value); }
  __device__ friend Value shift_right(Value a, Value b) { return a.value >> b.value; }

  __device__ friend Truth operator==(Value a, Value b) { return {a.value == b.value}; }
  __device__ friend Truth operator!=(Value a, Value b) { return {a.value != b.value}; }
  __device__ friend Truth operator<(Value a, Value b) { return {a.value < b.value}; }
  __device__ friend Truth operator<=(Value a, Value b) { return {a.value <= b.value}; }
  __device__ friend Truth operator>(Value a, Value b) { return {a.value > b.value}; }
  __device__ friend Truth operator>=(Value a, Value b) { return {a.value >= b.value}; }
  __device__ friend Truth is_nan(Value a) { return {is_not_a_number(a.value)}; }

  __device__ friend Value select(Truth truth, Value a, Value b) {
    return truth.value ? a.value : b.value;
  }
  /// `b` if either is NaN.
  __device__ friend Value larger(Value a, Value b) { return select(a > b, a, b); }
  __device__ friend Value smaller(Value a, Value b) { return select(a < b, a, b); }

  __device__ friend Value fma(Value a, Value b, Value c) {
    return ::fma(a.value, b.value, c.value);
  }
  __device__ friend Value abs(Value a) { return from_bits(a.word() & ~kSign); }
  __device__ friend Value copysign(Value magnitude, Value sign) {
    return from_bits((magnitude.word() & ~kSign) | (sign.word() & kSign));
  }
  __device__ friend Value sqrt(Value a) { return ::sqrt(a.value); }
  __device__ friend Value round(Value a) { return ::rint(a.value); }
  __device__ friend Value floor(Value a) { return ::floor(a.value); }

  /// a 2^n rounded once, for `a` near 1 and an integer `n` within twice the range of exponents.
  __device__ friend Value scale(Value a, Value n) {
    // Two factors, each of which is a normal number. The sum's low bits hold both their exponents.
    using Limits = std::numeric_limits<T>;
    const Word both = (n + (1 / Limits::epsilon() + 2 * (Limits::max_exponent - 1))).word();
    const Word first = both >> 1;
    return a * from_bits(first << (Limits::digits - 1)) *
           from_bits((both - first) << (Limits::digits - 1));
  }

  // These are long and rarely needed, so each is compiled once and called.
  [[gnu::noinline]] __device__ friend Value library_sin(Value a) { return ::sin(a.value); }
  [[gnu::noinline]] __device__ friend Value library_cos(Value a) { return ::cos(a.value); }
  [[gnu::noinline]] __device__ friend Value library_tan(Value a) { return ::tan(a.value); }
  [[gnu::noinline]] __device__ friend Value library_fmod(Value a, Value b) {
    return ::fmod(a.value, b.value);
  }
  [[gnu::noinline]] __device__ friend Value library_lgamma(Value a) {
    return static_cast<T>(::lgamma(static_cast<double>(a.value)));
  }

 private:
  static constexpr Word kSign = Word{1} << (8 * sizeof(T) - 1);

  __device__ Word word() const { return same_bits<Word>(value); }
  __device__ Wrapping wrapping() const { return static_cast<Wrapping>(value); }
};

}  // namespace tendril::detail::gpu
