#pragma once

#include <optional>

#include <tendril/solve/detail/vectors.hpp>

// What minimize and least_squares share: bounds, and the derivative of the solution.

namespace tendril::solve::detail {

class Box {
 public:
  explicit Box(std::optional<Bounds<Tensor, Tensor>> bounds) : bounds_(std::move(bounds)) {}

  /// `running`, unless the bounds cross.
  Tensor first_status() const;

  Tensor nearest_inside(const Tensor& x) const {
    return bounds_ ? clip(x, bounds_->lower, bounds_->upper) : x;
  }

  /// `values`, with 0 where `x` is at a bound that it would cross by moving along `direction`.
  Tensor where_free(const Tensor& values, const Tensor& x, const Tensor& direction) const;

  /// Which elements are at a bound.
  Tensor touches(const Tensor& x) const;

  /// What `solve` gives, with the derivative of the point where `cost` has a gradient of 0 along
  /// the elements that are not at a bound. The other elements follow their bounds.
  Tensor stationary_point(const VectorFunction& cost, const Tensor& start, OnFailure on_failure,
                          tendril::detail::FunctionRef<Tensor(const Tensor& start)> solve) const;

 private:
  std::optional<Bounds<Tensor, Tensor>> bounds_;
};

}  // namespace tendril::solve::detail
