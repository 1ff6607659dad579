#pragma once

#include <functional>
#include <utility>

#include <tendril/detail/traced_call.hpp>

namespace tendril {

/// What `custom_root` asks its `tangent_solve` to invert.
template <class X>
struct LinearFunction {
  X operator()(const X& x) const { return apply(x); }

  std::function<X(const X&)> apply;
  /// Whether it is the transpose of the Jacobian, as in reverse mode.
  bool is_transposed;
};

namespace detail {

/// From a linear function, its value and the saved tensors to its argument.
using TangentSolve = std::function<Tensors(const LinearFunction<Tensors>& linear, const Tensors& b,
                                           const Tensors& saved)>;

/// Without a `tangent_solve` the Jacobian is built and factorised.
FlatTrees solve_with_implicit_rule(FlatFunction function, FunctionRef<FlatTrees()> solve,
                                   TangentSolve tangent_solve, const Tensors& saved);

template <class F, class X, class Solve>
Rebuilt<X> solve_root(F& function, const X& guess, Solve& solve, TangentSolve tangent_solve,
                      const Tensors& saved) {
  FlatTrees found;
  const auto solving = [&] { return found = flat_trees_of(Rebuilt<X>(solve(function, guess))); };
  const auto equation = [&](const Tensors& leaves) {
    return flat_trees_of(Rebuilt<X>(function(found.rebuild<Rebuilt<X>>(0, leaves))));
  };
  const FlatTrees root =
      solve_with_implicit_rule(equation, solving, std::move(tangent_solve), saved);
  return root.rebuild<Rebuilt<X>>(0, root.leaves);
}

}  // namespace detail

/// `solve(function, guess)`, which must be a tree `x` for which the tree `function(x)`, of the same
/// type and shapes, is zero. No derivative goes through `solve`. Those by what `function` captures
/// come from the implicit function theorem, to any order, by a dense solve with the Jacobian.
template <class F, tree::Tree X, class Solve>
[[nodiscard]] detail::Rebuilt<X> custom_root(F&& function, const X& guess, Solve&& solve) {
  return detail::solve_root(function, guess, solve, {}, {});
}

/// The same, where `tangent_solve(linear, b)` gives the tree at which a `LinearFunction` is `b`. It
/// may run after this call has returned, so it is copied and must capture by value. Traced tensors
/// reach it as the tree `saved`, which it then takes as a third argument.
template <class F, tree::Tree X, class Solve, class TangentSolve, tree::Tree... Saved>
  requires(sizeof...(Saved) <= 1)
[[nodiscard]] detail::Rebuilt<X> custom_root(F&& function, const X& guess, Solve&& solve,
                                             const TangentSolve& tangent_solve,
                                             const Saved&... saved) {
  using namespace detail;
  using Tree = Rebuilt<X>;
  FlatTrees like = flat_trees_of(guess);
  FlatTrees kept = flat_trees_of(saved...);
  like.leaves.clear();
  const Tensors values = std::exchange(kept.leaves, {});
  const auto on_leaves = [tangent_solve, like, kept](const LinearFunction<Tensors>& linear,
                                                     const Tensors& b,
                                                     [[maybe_unused]] const Tensors& given) {
    const LinearFunction<Tree> typed{
        [&](const Tree& x) { return like.rebuild<Tree>(0, linear(flat_trees_of(x).leaves)); },
        linear.is_transposed};
    return flat_trees_of(Tree(tangent_solve(typed, like.rebuild<Tree>(0, b),
                                            kept.rebuild<Rebuilt<Saved>>(0, given)...)))
        .leaves;
  };
  return solve_root(function, guess, solve, on_leaves, values);
}

}  // namespace tendril
