#pragma once

#include <cstddef>
#include <memory>
#include <tuple>
#include <utility>

#include <tendril/detail/traced_call.hpp>
#include <tendril/transforms/grad.hpp>

namespace tendril {

namespace detail {

struct Derivative {
  FlatTrees results;
  Tensors tangents;
};

Derivative directional_derivative(std::string_view op, FlatFunction function,
                                  const FlatTrees& primals, const FlatTrees& tangents);

/// The derivative of a call that has run, as a program. Copies share it.
class FlatPushforward {
 public:
  FlatPushforward(FlatFunction function, const FlatTrees& primals, Tensors& results);

  // A move copies, so that there is never one without a program.
  FlatPushforward(const FlatPushforward&) = default;
  FlatPushforward& operator=(const FlatPushforward&) = default;

  /// The structure alone, without leaves.
  const FlatTrees& results() const;

  Tensors operator()(const FlatTrees& tangents) const;

 private:
  struct State;

  std::shared_ptr<const State> state_;
};

template <class F, class Values, std::size_t... I>
auto jvp_of(std::string_view op, F& function, const Values& values,
            std::index_sequence<I...> /*primals*/) {
  const auto call = trace_primals(op, function, std::get<I>(values)...);
  using Result = ResultOf<decltype(call)>;
  require_differentiable<Result>();
  FlatTrees tangents;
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

/// The pair of `function(primals...)` and its derivative there, as a function that takes one
/// tangent for each primal. That gives what `jvp` would, and does not call `function` again. It can
/// be called many times, from any thread and under any transform.
template <class F, class... Primals>
  requires(sizeof...(Primals) > 0)
[[nodiscard]] auto linearize(F&& function, const Primals&... primals) {
  using namespace detail;
  const auto call = trace_primals("linearize", function, primals...);
  using Result = ResultOf<decltype(call)>;
  require_differentiable<Result>();
  Tensors results;
  const FlatPushforward push(flattened(call), call.inputs(), results);
  return std::pair(Rebuilder(push.results(), results, Rebuilder::Cells::kept).make<Result>(0),
                   [push]<tree::Tree... Tangents>(const Tangents&... tangents) {
                     static_assert(sizeof...(Tangents) == sizeof...(Primals),
                                   "linearize: give its function one tangent for each primal");
                     FlatTrees given;
                     (given.add_lifted(tangents, static_cast<int>(given.trees.size())), ...);
                     return push.results().template rebuild<Result>(0, push(given));
                   });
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
