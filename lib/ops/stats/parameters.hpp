#pragma once

#include <tendril/stats.hpp>

#include "ops/rare_cases.hpp"
#include "ops/special/floating.hpp"
#include "ops/special/gamma.hpp"
#include "ops/stats/draws.hpp"

namespace tendril::detail {

inline Tensor is_positive(const Tensor& x) { return (x > 0) & isfinite(x); }
inline Tensor is_probability(const Tensor& x) { return (x >= 0) & (x <= 1); }
inline Tensor is_count(const Tensor& x) { return (x >= 0) & isfinite(x) & (floor(x) == x); }

/// The parameters of a distribution and an argument `x`, in the dtype that they are computed in.
/// Its functions give a result the shape and dtype that it should have, and NaN if it is invalid.
template <std::size_t Count>
class Parameters {
 public:
  using Tensors = std::array<Tensor, Count + 1>;

  /// `operands` end with `x`. With float64 as `least`, large terms can cancel in a float32 result.
  Parameters(std::string_view op, std::initializer_list<Operand> operands,
             Tensor (*is_valid)(const Tensors& given), DType least = float32)
      : given_(floating_operands<Count + 1>(op, operands, least)),
        shape_(broadcast_shape(op, operands)),
        is_valid_(is_valid(given_.tensors)) {}

  const Tensors& operator*() const { return given_.tensors; }
  const Tensor& x() const { return given_.tensors.back(); }

  Tensor result(const Tensor& found) const {
    const Tensor checked = given_.narrowed(nan_unless(is_valid_ & ~isnan(x()), found));
    return checked.ndim() > std::ssize(shape_) ? checked : broadcast_to(checked, shape_);
  }

  Tensor log_prob(const Tensor& is_in_support, const Tensor& found) const {
    return result(where(is_in_support, found, -INFINITY));
  }

  Tensor cdf(const Tensor& found) const { return result(where(isinf(x()), x() > 0, found)); }

  /// Of draws with the axes `count` in front.
  Shape shape(const Shape& count) const { return joined({count, shape_}); }

  Tensor unit(const Tensor& key, const Shape& count) const {
    return open_unit(key.to(x().device()), shape(count));
  }

  Tensor normal(const Tensor& key, const Shape& count) const {
    return random::normal(key.to(x().device()), shape(count), x().dtype());
  }

  /// Draws that rounding has not moved to an end of the interval from 0 to 1, or to infinity.
  Tensor inner_draws(const Tensor& found, bool is_below_one) const {
    const FloatInfo limits = finfo(given_.dtype);
    return result(
        clip(found, limits.smallest_normal, is_below_one ? 1 - limits.eps / 2 : limits.max));
  }

 private:
  FloatingOperands<Count + 1> given_;
  Shape shape_;
  Tensor is_valid_;
};

}  // namespace tendril::detail
