#include "ode_probe.hpp"

#include "tolerance.hpp"

namespace tendril::solve::detail {

Tensor direction_of(const Tensor& x, int seed) {
  const Tensor size = abs(stop_gradient(x));
  return arbitrary_like(x, seed) * where((size > 0) & isfinite(size), size, 1);
}

MovedField moved_field(const Field& f, const Tensor& t, const Tensor& y) {
  const MovedField moved = [&f, first = closure_at(f, t, y)](const Tensor& amount, const Tensor& at,
                                                             const Tensor& state) {
    const auto closure = first.holds_everywhere ? first : closure_at(f, at, state);
    Leaves captures = stop_gradient(closure.captures);
    int seed = 0;
    for (Tensor& capture : captures) {
      if (is_floating(capture.dtype())) {
        capture = capture + amount.astype(capture.dtype()) * direction_of(capture, seed += 101);
      }
    }
    return closure.function(at, state, captures);
  };
  try {
    const auto at_start = [&](const Tensor& amount) { return moved(amount, t, y + amount); };
    static_cast<void>(jvp(at_start, number_like(y, 0), 1));
  } catch (const TransformError&) {
    return {};
  }
  return moved;
}

}  // namespace tendril::solve::detail
