#pragma once

#include <cstddef>
#include <tuple>
#include <utility>

#include <tendril/detail/traced_call.hpp>
#include <tendril/transforms/grad.hpp>

namespace tendril {

namespace detail {

struct Derivative {
  Forest results;
  Tensors tangents;
};

Derivative directional_derivative(std::string_view op, FlatFunction function, const Forest& primals,
                                  const Forest& tangents);

template <class F, class Values, std::size_t... I>
auto jvp_of(std::string_view op, F& function, const Values& values,
            std::index_sequence<I...> /*primals*/) {
  const auto call = trace_primals(op, function, std::get<I>(values)...);
  using Result = ResultOf<decltype(call)>;
  require_differentiable<Result>();
  Forest tangents;
  (tangents.add_lifted(std::get<sizeof...(I) + I>(values), I), ...);
  const Derivative found = directional_derivative(op, flattened(call), call.inputs(), tangents);
  return std::pair(found.results.rebuild<Result>(),
                   found.results.rebuild<Result>(0, found.tangents));
}

}  // namespace detail

/// The pair of `function(x)` and its derivative along `dx`: `jvp(f, x, dx)`, or for more arguments
/// `jvp(f, x, y, dx, dy)`. A tangent that does not match its primal is an error naming the path.
template <class F, class... Values>
[[nodiscard]] auto jvp(F&& function, const Values&... primals_then_tangents) {
  constexpr bool kIsPaired = sizeof...(Values) > 0 && sizeof...(Values) % 2 == 0;
  static_assert(
      kIsPaired,
      "jvp: give the arguments and then one tangent for each, as in jvp(f, x, y, dx, dy)");
  if constexpr (kIsPaired) {
    return detail::jvp_of("jvp", function, std::tie(primals_then_tangents...),
                          std::make_index_sequence<sizeof...(Values) / 2>());
  }
}

/// The Hessian of a scalar `function` at `x`, times the tree `direction`, without forming it.
template <class F, tree::Tree X, tree::Tree Direction>
[[nodiscard]] auto hvp(F&& function, const X& x, const Direction& direction) {
  const auto gradient = [&function](const auto& at) {
    return detail::loss_and_gradient<std::index_sequence<0>>("hvp", nullptr, function, at).second;
  };
  return detail::jvp_of("hvp", gradient, std::tie(x, direction), std::index_sequence<0>()).second;
}

}  // namespace tendril
