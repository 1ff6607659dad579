#pragma once

#include <array>
#include <cstddef>
#include <string_view>
#include <type_traits>

#include "formula_names.hpp"
#include "formulas/activation.hpp"
#include "formulas/arithmetic.hpp"
#include "formulas/bessel.hpp"
#include "formulas/bitwise.hpp"
#include "formulas/comparison.hpp"
#include "formulas/error_function.hpp"
#include "formulas/exponential.hpp"
#include "formulas/formula.hpp"
#include "formulas/gamma.hpp"
#include "formulas/guarded.hpp"
#include "formulas/hyperbolic.hpp"
#include "formulas/inverse_trigonometric.hpp"
#include "formulas/normal.hpp"
#include "formulas/power.hpp"
#include "formulas/representation.hpp"
#include "formulas/rounding.hpp"
#include "formulas/trigonometric.hpp"

namespace tendril::detail::formula {

template <class... Formulas>
struct List {};

/// Every struct of this folder that derives from Formula, as cmake/Formulas.cmake finds them. A
/// device instantiates its loops from this list.
using All = List<TENDRIL_FORMULAS>;

/// What a driver knows of a formula at run time.
struct Description {
  std::string_view name;
  int arity;
  Domain domain;
  Result result;
  int cost;
};

inline constexpr auto kDescriptions = []<class... Formulas>(List<Formulas...>) {
  return std::array{Description{Formulas::kName, Formulas::kArity, Formulas::kDomain,
                                Formulas::kResult, Formulas::kCost}...};
}(All{});

inline constexpr std::size_t kCount = kDescriptions.size();

template <class Wanted, class... Formulas>
consteval std::size_t position(List<Formulas...> /*list*/) {
  static_assert((std::is_same_v<Wanted, Formulas> || ...),
                "declare the formula as `struct Name : Formula<`");
  std::size_t index = 0;
  static_cast<void>(((std::is_same_v<Wanted, Formulas> || (++index, false)) || ...));
  return index;
}

/// The number by which kernels know a formula.
template <class F>
inline constexpr std::size_t kIndex = position<F>(All{});

}  // namespace tendril::detail::formula
