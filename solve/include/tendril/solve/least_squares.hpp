#pragma once

#include <cstdint>
#include <optional>

#include <tendril/solve/detail/vectors.hpp>

namespace tendril::solve {

/// What takes the place of z = (r / loss_scale)² in the cost. All but the first give outliers less
/// weight.
enum class Loss : std::uint8_t {
  squares,  ///< z
  huber,    ///< z up to 1, and then 2 sqrt(z) - 1
  soft_l1,  ///< 2 sqrt(1 + z) - 2
  cauchy,   ///< log(1 + z)
};

struct FitOptions {
  /// These are as in `Options`.
  std::optional<double> rtol{};
  std::optional<double> atol{};
  std::optional<std::int64_t> max_steps{};
  Loss loss = Loss::squares;
  double loss_scale = 1;
  /// Whether to find steps by conjugate gradients, and never hold the Jacobian. By default it does
  /// so if there are more than 1000 parameters, or the Jacobian has more than 2²⁵ elements.
  std::optional<bool> matrix_free{};
  OnFailure on_failure = OnFailure::raise;
  Watch watch{};
};

namespace detail {

Tensor covariance_of(const Tensor& factor, const Tensor& variance);

}  // namespace detail

/// What `least_squares` returns.
template <class X>
struct Fit {
  /// s² (JᵀJ)⁻¹, with rows and columns in the order of `ravel(x)`. Those of a parameter at its
  /// bound are 0. Throws ValueError after a matrix-free fit.
  Tensor covariance() const { return detail::covariance_of(factor, variance); }

  /// The square roots of its diagonal, as a tree like `x`.
  X standard_errors() const { return ravel(x).second(sqrt(linalg::diagonal(covariance()))); }

  X x;
  /// Half the sum of the squares, or of the losses.
  Tensor cost;
  Tensor steps;
  Tensor ok;
  Tensor status;
  /// s², which is the sum of squares for each degree of freedom, or NaN if there is none.
  Tensor variance;
  /// R of the Jacobian's QR factorisation. A parameter at its bound has infinity on the diagonal.
  Tensor factor;
};

namespace detail {

Fit<Tensor> fit_vector(const VectorFunction& plain, const Tensor& start,
                       const std::optional<Bounds<Tensor, Tensor>>& bounds,
                       const FitOptions& options);

template <class F, class X, class Box>
Fit<Primal<X>> fit_tree(F& residuals, const X& start, const Box& box, const FitOptions& options) {
  const Space<Primal<X>> space("solve::least_squares", start, residuals);
  const Fit<Tensor> fit =
      fit_vector(space.to_elements(residuals), space.start(), space.box_of(box), options);
  return {space.tree_of(fit.x), fit.cost, fit.steps, fit.ok, fit.status, fit.variance, fit.factor};
}

}  // namespace detail

/// A local minimum of the sum of the squares of the tree `residuals(x)`, by Levenberg-Marquardt.
/// Its derivative is that of the point where the gradient of the cost is 0.
template <class F, tree::Tree X>
[[nodiscard]] Fit<detail::Primal<X>> least_squares(F&& residuals, const X& start,
                                                   const FitOptions& options = {}) {
  return detail::fit_tree(residuals, start, std::nullopt, options);
}

/// The same within bounds, outside which `residuals` is called only at the start.
template <class F, tree::Tree X, class Lower, class Upper>
[[nodiscard]] Fit<detail::Primal<X>> least_squares(F&& residuals, const X& start,
                                                   const Bounds<Lower, Upper>& box,
                                                   const FitOptions& options = {}) {
  return detail::fit_tree(residuals, start, box, options);
}

}  // namespace tendril::solve
