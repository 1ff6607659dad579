#pragma once

#include <concepts>
#include <cstddef>
#include <map>
#include <string>
#include <utility>

#include <tendril/detail/traced_call.hpp>

namespace tendril {

namespace detail {

enum class Mode { forward, reverse };

struct Jacobian {
  FlatTrees results;
  /// For each leaf of the results, its derivative by each leaf of the primals.
  Tensors blocks;
};

Jacobian jacobian(std::string_view op, Mode mode, FlatFunction function, const FlatTrees& primals);

/// Stands for a leaf while a tree is asked whether its leaves can change type.
struct AnyLeaf {
  template <class T>
  using Result = AnyLeaf;
};

/// Whether every tensor of a `T` can be replaced by a value of another type.
template <class T>
concept HoldsAnyLeaf =
    !HoldsVariable<T> &&
    std::same_as<tree::detail::LeafTypes<tree::detail::Rebound<T, tree::DeclaredLeaves, AnyLeaf>,
                                         tree::DeclaredLeaves>,
                 tree::detail::List<>>;

/// The Jacobian of a tree by a tree: for each leaf of the result, a tree like the call's inputs.
template <class Result, class Call>
auto nest(const Jacobian& found, const Call& call) {
  const auto width = std::ssize(call.inputs().leaves);
  const auto row = [&](std::size_t leaf) {
    const auto first = found.blocks.begin() + static_cast<std::ptrdiff_t>(leaf) * width;
    return call.like_inputs({first, first + width});
  };
  const tree::Structure& structure = found.results.trees[0].structure;
  if constexpr (HoldsAnyLeaf<Result>) {
    const auto outline = found.results.rebuild<Result>(0, Tensors(structure.size(), vacancy()));
    std::size_t next = 0;
    return tree::map([&](const Tensor& /*leaf*/) { return row(next++); }, outline);
  } else {
    std::map<std::string, decltype(row(0))> rows;
    for (std::size_t leaf = 0; leaf < structure.size(); ++leaf) {
      rows.emplace(structure.path(leaf), row(leaf));
    }
    return rows;
  }
}

template <class Chosen, class F>
auto jacobian_function(std::string_view op, Mode mode, F&& function) {
  return [op, mode,
          held = Held<F>{std::forward<F>(function)}]<class... Arguments>(Arguments&&... arguments) {
    const auto call = trace_call<Tracing::differentiating, Chosen>(
        op, held.function, std::forward<Arguments>(arguments)...);
    using Result = ResultOf<decltype(call)>;
    require_differentiable<Result>();
    const Jacobian found = jacobian(op, mode, flattened(call), call.inputs());
    if constexpr (std::same_as<Result, Tensor>) {
      return call.like_inputs(found.blocks);
    } else if constexpr (std::same_as<decltype(call.like_inputs({})), Tensor>) {
      return found.results.template rebuild<Result>(0, found.blocks);
    } else {
      return nest<Result>(found, call);
    }
  };
}

}  // namespace detail

/// The function that gives the Jacobian by the arguments at positions `I`, or by the first, in one
/// batched forward pass. That of one tensor by a tree has the tree's type; that of a tree by one
/// tensor has the result's. That of a tree by a tree is like the result, with a tree like the
/// argument in place of each tensor; if the result's type cannot hold those, as a plain struct
/// cannot, it is a `std::map` from each path of the result. Each block's shape is that of its
/// output, then that of its input.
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

/// The function that gives the second derivatives by argument `I`, in the form of a Jacobian of
/// that argument by itself.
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
