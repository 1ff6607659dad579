#pragma once

#include "ode_methods.hpp"
#include "ode_probe.hpp"
#include "tolerance.hpp"

namespace tendril::solve::detail {

/// A vector whose error is controlled, with the largest element that it has had.
struct Controlled {
  Tensor y;
  Tensor peak;
};

/// How far an ODE has been solved.
struct Front {
  Tensor t;
  Controlled state;
  Tensor slope;
  /// The length to try next.
  Tensor h;
  Tensor was_rejected;
  /// The last attempt. It covers the times up to `t` only if it was accepted.
  Tensor last_start;
  Tensor last_span;
  Interpolant inside;
  /// How many jumps lie behind.
  Tensor segment;
  /// The event's condition at `t`.
  Tensor condition;
  Tensor found_event;
  Tensor steps;
  Tensor stiff_steps;
  Tensor status;
  std::optional<Controlled> probe;
};

/// Takes the steps of an ODE. Its times always rise: they are the user's times `sign`.
class Stepper {
 public:
  /// `event` may be empty. The functions and the probe must outlive it.
  Stepper(const Field& f, const Field& event, const std::optional<Probe>& probe,
          const Tensor& times, const OdeOptions& options, const Tolerance& tolerance);

  const Tensor& sign() const { return sign_; }
  const Tensor& times() const { return times_; }

  Front start(const Tensor& y0) const;

  /// Makes one attempt.
  Front advance(Front front) const;

  /// The time and the state at which the last step met the event, or else those of the front.
  std::pair<Tensor, Tensor> end_of(const Front& front) const;

 private:
  /// `f` by the stepper's time, which sees only the inside of a segment between two jumps.
  Field in_segment(const Field& f, const Tensor& segment) const;

  Tensor condition_at(const Tensor& t, const Tensor& y) const;
  Tensor first_length(const Field& f, const Controlled& state, const Tensor& slope) const;

  /// The mean square of the error over the tolerance.
  Tensor error_ratio(const Controlled& before, const Tensor& y, const Tensor& error) const;

  /// The probe after a step to `end`, and its `error_ratio`.
  std::pair<Tensor, Tensor> attempt_probe(const Probe& probe, const Front& front,
                                          const Controlled& tangent, const Tensor& end) const;

  const Field& f_;
  const Field& event_;
  const std::optional<Probe>& probe_;
  const OdeOptions& options_;
  Method method_;
  Tolerance tolerance_;
  Tensor sign_;
  Tensor times_;
  /// With an infinity at each end, if there are any.
  std::optional<Tensor> jumps_;
};

}  // namespace tendril::solve::detail
