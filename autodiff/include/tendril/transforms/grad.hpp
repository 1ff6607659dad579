#pragma once

#include <concepts>
#include <cstddef>
#include <optional>
#include <tuple>
#include <utility>

#include <tendril/detail/traced_call.hpp>

namespace tendril {

namespace detail {

struct Gradient {
  /// The loss, then any auxiliary tree.
  FlatTrees results;
  Tensors gradients;
};

Gradient gradient(std::string_view op, FlatFunction function, const FlatTrees& primals);

Tensor stop_leaf_gradient(const Tensor& leaf);

inline const Filter* or_null(const std::optional<Filter>& filter) {
  return filter ? &*filter : nullptr;
}

template <class Chosen, class F, class... Arguments>
auto loss_and_gradient(std::string_view op, const Filter* filter, F& function,
                       Arguments&&... arguments) {
  const TracedCall<Tracing::differentiating, Chosen, F, Arguments...> call(
      op, filter, function, std::forward<Arguments>(arguments)...);
  static_assert(std::same_as<ResultOf<decltype(call)>, Tensor>,
                "grad: the function must return one Tensor, the loss. For a pair of the loss and "
                "more use value_aux_and_grad, and for any other tree vjp");
  Gradient found = gradient(op, flattened(call), call.inputs());
  return std::pair(std::move(found.results.leaves[0]), call.like_inputs(found.gradients));
}

template <class Chosen, class F, class... Arguments>
auto loss_aux_and_gradient(const Filter* filter, F& function, Arguments&&... arguments) {
  constexpr std::string_view kOp = "value_aux_and_grad";
  const TracedCall<Tracing::differentiating, Chosen, F, Arguments...> call(
      kOp, filter, function, std::forward<Arguments>(arguments)...);
  using Result = ResultOf<decltype(call)>;
  static_assert(
      PairThatStartsWith<Result, Tensor>,
      "value_aux_and_grad: the function must return a pair of the loss, a Tensor, and any tree");
  if constexpr (PairThatStartsWith<Result, Tensor>) {
    const auto flat = [&call](const Tensors& leaves) {
      const auto [loss, aux] = call(leaves);
      return flat_trees_of(loss, aux);
    };
    const Gradient found = gradient(kOp, flat, call.inputs());
    using Aux = std::tuple_element_t<1, Result>;
    return std::tuple(found.results.leaves[0], found.results.template rebuild<Aux>(1),
                      call.like_inputs(found.gradients));
  }
}

}  // namespace detail

/// The function that gives the gradient of `function` by the arguments at positions `I`, or by the
/// first. A gradient has its argument's type, shapes and dtypes; several come in a tuple. It is
/// taken by the leaves that `filter` chooses, or else by Params and plain tensors; the others get
/// zeros, in cells that are marked frozen. Throws TransformError if the loss is not a floating 0-d
/// tensor, or if no floating leaf is chosen.
template <std::size_t... I, class F>
  requires std::constructible_from<std::decay_t<F>, F>
[[nodiscard]] auto grad(F&& function, std::optional<Filter> filter = std::nullopt) {
  return [held = detail::Held<F>{std::forward<F>(function)},
          filter = std::move(filter)]<class... Arguments>(Arguments&&... arguments) {
    return detail::loss_and_gradient<detail::Positions<I...>>("grad", detail::or_null(filter),
                                                              held.function,
                                                              std::forward<Arguments>(arguments)...)
        .second;
  };
}

/// As `grad`, giving the pair of the loss and the gradient.
template <std::size_t... I, class F>
  requires std::constructible_from<std::decay_t<F>, F>
[[nodiscard]] auto value_and_grad(F&& function, std::optional<Filter> filter = std::nullopt) {
  return [held = detail::Held<F>{std::forward<F>(function)},
          filter = std::move(filter)]<class... Arguments>(Arguments&&... arguments) {
    return detail::loss_and_gradient<detail::Positions<I...>>(
        "value_and_grad", detail::or_null(filter), held.function,
        std::forward<Arguments>(arguments)...);
  };
}

/// As `grad`, for a function that returns a pair of the loss and any tree. It gives the tuple of
/// the loss, that tree and the gradient.
template <std::size_t... I, class F>
  requires std::constructible_from<std::decay_t<F>, F>
[[nodiscard]] auto value_aux_and_grad(F&& function, std::optional<Filter> filter = std::nullopt) {
  return [held = detail::Held<F>{std::forward<F>(function)},
          filter = std::move(filter)]<class... Arguments>(Arguments&&... arguments) {
    return detail::loss_aux_and_gradient<detail::Positions<I...>>(
        detail::or_null(filter), held.function, std::forward<Arguments>(arguments)...);
  };
}

/// The same tree, as a constant to every derivative.
template <tree::Tree T>
[[nodiscard]] auto stop_gradient(const T& tensors) {
  return tree::map<Tensor>(detail::stop_leaf_gradient, tensors);
}

}  // namespace tendril
