#pragma once

#include <tendril/dtype.hpp>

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
template <int Arity, Domain InDomain, Result Gives = Result::same>
struct Formula {
  static constexpr int kArity = Arity;
  static constexpr Domain kDomain = InDomain;
  static constexpr Result kResult = Gives;
  /// Rough time per element, where an addition is 1. It decides when threads pay.
  static constexpr int kCost = 1;
};

}  // namespace tendril::detail::formula
