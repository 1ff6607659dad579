#include "tolerance.hpp"

#include <cmath>
#include <limits>
#include <string>

namespace tendril::solve::detail {

double epsilon_of(DType dtype) {
  return dtype == float64 ? std::numeric_limits<double>::epsilon()
                          : std::numeric_limits<float>::epsilon();
}

Tensor arbitrary_like(const Tensor& like, int seed) {
  const Tensor i = arange(like.size(), float64) + seed;
  return reshape(cos(1 + 2.4 * i * i), like.shape()).astype(like.dtype());
}

DriverOptions driver_options(std::string_view name, std::string_view value_name, const Tensor& x,
                             const Options& options, std::int64_t usual_steps) {
  if (x.size() == 0) {
    throw ShapeError(std::string(name) +
                     ": there is nothing to solve for; the tree has no elements");
  }
  return {.name = name,
          .value_name = value_name,
          .max_steps = options.max_steps.value_or(usual_steps),
          .on_failure = options.on_failure,
          .watch = options.watch,
          .eager_calls = eager_calls_for(x.size())};
}

Tolerance::Tolerance(std::string_view op, const Options& options, DType dtype, Usual usual)
    : rtol_(options.rtol.value_or(dtype == float64 ? usual.wide : usual.narrow)),
      atol_(options.atol),
      epsilon_(epsilon_of(dtype)),
      slack_(options.rtol || options.atol ? 1
             : dtype == float64           ? 1e4
                                          : 1e2) {
  const double atol = atol_.value_or(0);
  if (!std::isfinite(rtol_ + atol) || rtol_ < 0 || atol < 0 || rtol_ + atol == 0) {
    throw ValueError(std::string(op) +
                     ": rtol and atol must be finite and not negative, and one must be above 0");
  }
}

Tensor Tolerance::around(const Tensor& x, const Tensor& peak) const {
  const Tensor relative = rtol_ * abs(x);
  if (atol_) {
    return *atol_ + relative;
  }
  // A fixed default would pass anything in a problem whose numbers are all tiny.
  const Tensor size = where(peak > 0, minimum(peak, 1), 1);
  return 1e-3 * rtol_ * size + relative;
}

Tensor Tolerance::excuses(const Tensor& step, const Tensor& x, const Tensor& peak) const {
  const Tensor rounding = (slack_ > 1 ? 100 * epsilon_ : 0) * largest(x);
  return ~any(abs(step) > slack_ * around(x, peak) + rounding);
}

}  // namespace tendril::solve::detail
