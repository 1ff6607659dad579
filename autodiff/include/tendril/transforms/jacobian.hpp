#pragma once

#include <concepts>
#include <cstddef>
#include <utility>

#include <tendril/detail/traced_call.hpp>

namespace tendril {

namespace detail {

enum class Mode { forward, reverse };

struct Jacobian {
  Forest results;
  /// For each leaf of the results, its derivative by each leaf of the primals.
  Tensors blocks;
};

Jacobian jacobian(std::string_view op, Mode mode, FlatFunction function, const Forest& primals);

template <class Chosen, class F>
auto jacobian_function(std::string_view op, Mode mode, F&& function) {
  return [op, mode,
          held = Held<F>{std::forward<F>(function)}]<class... Arguments>(Arguments&&... arguments) {
    const auto call = trace_call<Tracing::differentiating, Chosen>(
        op, held.function, std::forward<Arguments>(arguments)...);
    using Result = ResultOf<decltype(call)>;
    static_assert(
        std::same_as<Result, Tensor> || std::same_as<decltype(call.like_inputs({})), Tensor>,
        "the Jacobian of a tree by a tree, like the Hessian by a tree, has no C++ type. Turn one "
        "of the two into a single tensor with ravel");
    require_differentiable<Result>();
    const Jacobian found = jacobian(op, mode, flattened(call), call.inputs());
    if constexpr (std::same_as<Result, Tensor>) {
      return call.like_inputs(found.blocks);
    } else {
      return found.results.template rebuild<Result>(0, found.blocks);
    }
  };
}

}  // namespace detail

/// The function that gives the Jacobian by the arguments at positions `I`, or by the first, in one
/// batched forward pass. That of one tensor by a tree has the tree's type; that of a tree by one
/// tensor has the result's. Each block's shape is that of its output, then that of its input.
template <std::size_t... I, class F>
  requires std::constructible_from<std::decay_t<F>, F>
[[nodiscard]] auto jacfwd(F&& function) {
  return detail::jacobian_function<detail::Positions<I...>>("jacfwd", detail::Mode::forward,
                                                            std::forward<F>(function));
}

/// As `jacfwd`, in one batched backward pass, which is cheaper when inputs outnumber outputs.
template <std::size_t... I, class F>
  requires std::constructible_from<std::decay_t<F>, F>
[[nodiscard]] auto jacrev(F&& function) {
  return detail::jacobian_function<detail::Positions<I...>>("jacrev", detail::Mode::reverse,
                                                            std::forward<F>(function));
}

/// The function that gives the second derivatives by argument `I`, which is one tensor.
template <std::size_t I = 0, class F>
  requires std::constructible_from<std::decay_t<F>, F>
[[nodiscard]] auto hessian(F&& function) {
  using detail::jacobian_function;
  using Chosen = std::index_sequence<I>;
  return jacobian_function<Chosen>(
      "hessian", detail::Mode::forward,
      jacobian_function<Chosen>("hessian", detail::Mode::reverse, std::forward<F>(function)));
}

}  // namespace tendril
