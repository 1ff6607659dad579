#pragma once

#include <optional>
#include <string_view>

#include <tendril/solve/driver.hpp>
#include <tendril/solve/options.hpp>

// How solvers measure a vector, and decide that it is small.

namespace tendril::solve::detail {

double epsilon_of(DType dtype);

inline Tensor largest(const Tensor& x) { return max(abs(x)); }
inline Tensor all_finite(const Tensor& x) { return all(isfinite(x)); }

/// A 0-d tensor of the dtype of `like`.
inline Tensor number_like(const Tensor& like, double value) {
  return full({}, value, like.dtype());
}

/// Numbers between -1 and 1 that follow no pattern of a user's problem, in the shape of `like`.
Tensor arbitrary_like(const Tensor& like, int seed);

/// How many eager steps take about as long as compiling, if each op has so many elements.
inline std::int64_t eager_calls_for(std::int64_t elements) { return 400 / (1 + elements / 200); }

/// The options of the driver for a solver of `x`. Throws ShapeError if that has no elements.
DriverOptions driver_options(std::string_view name, std::string_view value_name, const Tensor& x,
                             const Options& options, std::int64_t usual_steps);

class Tolerance {
 public:
  /// The default `rtol` in float64 and in float32.
  struct Usual {
    double wide = 1e-10;
    double narrow = 1e-5;
  };

  /// Throws ValueError in the name of `op` for tolerances that nothing could meet.
  Tolerance(std::string_view op, const Options& options, DType dtype, Usual usual);
  Tolerance(std::string_view op, const Options& options, DType dtype)
      : Tolerance(op, options, dtype, Usual()) {}

  double rtol() const { return rtol_; }

  /// The error that each element of `x` may have. `peak` is the largest element of any iterate.
  Tensor around(const Tensor& x, const Tensor& peak) const;

  /// Whether no element of `step` exceeds that.
  Tensor covers(const Tensor& step, const Tensor& x, const Tensor& peak) const {
    return ~any(abs(step) > around(x, peak));
  }

  /// The same with slack, for a solver that no step takes further.
  Tensor excuses(const Tensor& step, const Tensor& x, const Tensor& peak) const;

  /// Rounding or noise may stop a solver short of a default tolerance. So many times that is then
  /// enough. It is 1 for a tolerance that the user has chosen.
  double slack() const { return slack_; }

 private:
  double rtol_;
  std::optional<double> atol_;
  double epsilon_;
  double slack_;
};

}  // namespace tendril::solve::detail
