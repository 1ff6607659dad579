#pragma once

#include <tendril/solve/detail/vectors.hpp>

namespace tendril::solve {

/// What `bracket` returns.
class Bracket {
 public:
  explicit Bracket(Tensor ends) : ends_(std::move(ends)) {}

  const Tensor& ends() const { return ends_; }

 private:
  Tensor ends_;
};

/// Two scalars, in either order, at which a function has opposite signs.
Bracket bracket(Operand one, Operand other);

namespace detail {

Solution<Tensor> find_root(const VectorFunction& f, const Tensor& start, const Options& options);
Solution<Tensor> find_fixed_point(const VectorFunction& f, const Tensor& start,
                                  const Options& options);

}  // namespace detail

/// A point where all elements of the tree `f(x)` are 0, by Newton's method with a line search.
/// There must be as many of them as `x` has. Its derivative follows from that equation.
template <class F, tree::Tree X>
[[nodiscard]] Solution<detail::Primal<X>> root(F&& f, const X& start, const Options& options = {}) {
  const detail::Space<detail::Primal<X>> space("solve::root", start, f);
  const auto [x, steps, ok, status] =
      detail::find_root(space.to_elements(f), space.start(), options);
  return {space.tree_of(x), steps, ok, status};
}

/// A root of a scalar function within a bracket, by Chandrupatla's method. It needs no derivative,
/// and cannot fail for a continuous function.
[[nodiscard]] Solution<Tensor> root(const std::function<Tensor(const Tensor&)>& f,
                                    const Bracket& bracket, const Options& options = {});

/// The point where `f(x)` is `x`, by applying `f` again and again. So `f` must bring points closer.
template <class F, tree::Tree X>
[[nodiscard]] Solution<detail::Primal<X>> fixed_point(F&& f, const X& start,
                                                      const Options& options = {}) {
  const detail::Space<detail::Primal<X>> space("solve::fixed_point", start, f);
  const auto [x, steps, ok, status] =
      detail::find_fixed_point(space.to_itself(f), space.start(), options);
  return {space.tree_of(x), steps, ok, status};
}

}  // namespace tendril::solve
