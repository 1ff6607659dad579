#pragma once

// Note [The vocabulary of formulas]
// A formula is a template over a value type V, which a device supplies together with functions
// found by argument-dependent lookup. The CPU's V is a SIMD register (cpu/isa/vector.hpp),
// a GPU's is one number (cuda/value.cuh), and that of jit writes instructions (scalar/symbol.hpp).
//
//   V::Element, V::kFusesFma, V(number), v.bits(), V::from_bits(bits)
//   + - * / & | ^ ~ << >> shift_left shift_right        integers wrap
//   == != < <= > >= is_nan                              give a mask, which has && || !
//   select fma larger smaller abs copysign sqrt round floor scale
//   library_{sin,cos,tan,fmod,lgamma}                   the C library's, slow but right everywhere
//   library_pow                                         the same, only without kFusesFma
//   any all                                             may skip work, but never change a value

#include <concepts>
#include <limits>

#include <tendril/dtype.hpp>

/// Marks every function of a formula, since nvcc compiles for the GPU only what is marked.
#if defined(__CUDACC__)
#define TENDRIL_FORMULA __device__
#else
#define TENDRIL_FORMULA
#endif

namespace tendril::detail::formula {

/// The dtypes that a formula computes in.
enum class Domain {
  floating,  ///< Other operands are first converted to a floating dtype.
  numeric,   ///< Integers and floating point.
  integer,   ///< Integers alone.
  bits,      ///< Integers and bool.
  any,
};

enum class Result { same, boolean };

constexpr bool accepts(Domain domain, DType dtype) {
  switch (domain) {
    case Domain::floating:
      return is_floating(dtype);
    case Domain::numeric:
      return dtype != bool_;
    case Domain::integer:
      return is_integer(dtype);
    case Domain::bits:
      return !is_floating(dtype);
    case Domain::any:
      break;
  }
  return true;
}

/// The base of a formula: the branch-free functor that gives an elementwise op its values on every
/// device. All operands have one dtype, except that the first of three is a bool condition.
/// Bools compute as uint8, through a static `on_bools` if the formula has one.
template <int Arity, Domain InDomain, Result Gives = Result::same>
struct Formula {
  static constexpr int kArity = Arity;
  static constexpr Domain kDomain = InDomain;
  static constexpr Result kResult = Gives;
  /// Rough time per element, where an addition is 1. It decides when threads pay.
  static constexpr int kCost = 1;
  // These two let a device share loops.
  static constexpr bool kCommutes = false;
  /// Whether signed integers give the same bits as unsigned ones.
  static constexpr bool kIgnoresSign = false;
};

template <class V>
concept Floating = std::floating_point<typename V::Element>;

template <class V>
concept Single = std::same_as<typename V::Element, float>;

template <class V>
concept Signed = std::signed_integral<typename V::Element>;

template <class V>
using Limits = std::numeric_limits<typename V::Element>;

/// `select(mask, a(), b)`, which calls `a` only if some lane needs it.
template <class Mask, class Rare, class V>
TENDRIL_FORMULA V select_rarely(Mask mask, const Rare& a, V b) {
  return any(mask) ? select(mask, a(), b) : b;
}

}  // namespace tendril::detail::formula
