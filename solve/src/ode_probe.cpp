#include "ode_probe.hpp"

#include "tolerance.hpp"

namespace tendril::solve::detail {

Tensor direction_of(const Tensor& x, int seed) {
  const Tensor size = abs(stop_gradient(x));
  return arbitrary_like(x, seed) * where((size > 0) & isfinite(size), size, 1);
}

namespace {

using Converted = decltype(closure_at(std::declval<const Field&>(), Tensor(), Tensor()));

/// A recording of the function, in which what has an infinite slope at one point does not move.
class Probed {
 public:
  Probed(const Field& f, const Tensor& t, const Tensor& y)
      : closure_(closure_at(f, t, y)), captures_(stop_gradient(closure_.captures)) {
    const auto total = [&](const Tensor& state, const Leaves& captures) {
      return sum(closure_.function(stop_gradient(t), state, captures));
    };
    std::tie(by_state_, by_captures_) =
        stop_gradient(grad<0, 1>(total)(stop_gradient(y), captures_));
  }

  bool holds_everywhere() const { return closure_.holds_everywhere; }

  Tensor operator()(const Tensor& offset, const Tensor& amount, const Tensor& t,
                    const Tensor& y) const {
    Leaves captures = captures_;
    for (std::size_t i = 0; i < captures.size(); ++i) {
      if (Tensor& capture = captures[i]; has_derivative(capture.dtype())) {
        const Tensor direction = direction_of(capture, 101 * static_cast<int>(i + 1));
        const Tensor moved =
            away_from_zero(capture, offset) + amount.astype(capture.dtype()) * direction;
        capture = where(isfinite(by_captures_[i]), moved, capture);
      }
    }
    return closure_.function(t, where(isfinite(by_state_), y, stop_gradient(y)), captures);
  }

 private:
  Converted closure_;
  Leaves captures_;
  Tensor by_state_;
  Leaves by_captures_;
};

}  // namespace

Tensor away_from_zero(const Tensor& x, const Tensor& offset) {
  return where(x == 0, offset.astype(x.dtype()), x);
}

std::optional<Probe> probe_of(const Field& f, const Tensor& t, const Tensor& y,
                              const Tensor& is_of_higher_order) {
  const Tensor offset = where(is_of_higher_order, number_like(y, 0.1), 0);
  try {
    const MovedField moved = [&f, offset, first = Probed(f, t, y)](
                                 const Tensor& amount, const Tensor& at, const Tensor& state) {
      return (first.holds_everywhere() ? first : Probed(f, at, state))(offset, amount, at, state);
    };
    const auto at_start = [&](const Tensor& amount) { return moved(amount, t, y + amount); };
    static_cast<void>(jvp(at_start, number_like(y, 0), 1));
    return Probe{moved, offset};
  } catch (const TransformError&) {
    return std::nullopt;
  }
}

}  // namespace tendril::solve::detail
