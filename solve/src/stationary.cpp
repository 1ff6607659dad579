#include "stationary.hpp"

#include "implicit.hpp"

namespace tendril::solve::detail {

Tensor Box::first_status() const {
  return bounds_ ? end_if(running(), ~all(bounds_->lower <= bounds_->upper), Status::crossed_bounds)
                 : running();
}

Tensor Box::where_free(const Tensor& values, const Tensor& x, const Tensor& direction) const {
  if (!bounds_) {
    return values;
  }
  return where(
      ((x <= bounds_->lower) & (direction <= 0)) | ((x >= bounds_->upper) & (direction >= 0)), 0,
      values);
}

Tensor Box::touches(const Tensor& x) const {
  return bounds_ ? (x <= bounds_->lower) | (x >= bounds_->upper) : zeros(x.shape(), bool_);
}

Tensor Box::stationary_point(
    const VectorFunction& cost, const Tensor& start, OnFailure on_failure,
    tendril::detail::FunctionRef<Tensor(const Tensor& start)> solve) const {
  Tensor found;
  const auto pinned = [&](const Tensor& x) {
    return bounds_ ? where(touches(found),
                           where(found <= bounds_->lower, bounds_->lower, bounds_->upper), x)
                   : x;
  };
  // Its Jacobian is symmetric: the Hessian, with the identity in place of the elements at a bound.
  const auto equation = [&](const Tensor& x) {
    const Tensor gradient = grad(cost)(pinned(x));
    return bounds_ ? where(touches(found), x, gradient) : gradient;
  };
  const Tensor x =
      implicit_solution(equation, start, Krylov::cg, on_failure,
                        [&](const Tensor& first) { return found = stop_gradient(solve(first)); });
  return pinned(x);
}

}  // namespace tendril::solve::detail
