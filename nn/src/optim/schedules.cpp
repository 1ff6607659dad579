#include <cmath>
#include <numbers>
#include <string_view>

#include <tendril/ops/creation.hpp>
#include <tendril/ops/elementwise.hpp>
#include <tendril/optim/schedules.hpp>

#include "../parameters.hpp"

namespace tendril::optim {
namespace {

void require_steps(std::string_view op, std::string_view name, std::int64_t steps,
                   std::int64_t least) {
  if (steps < least) {
    nn::detail::fail<ValueError>("schedules::", op, ": ", name, " must be at least ", least,
                                 ", not ", steps);
  }
}

/// 0 until step `first`, and 1 from `steps` later.
Tensor progress(const Tensor& step, std::int64_t first, std::int64_t steps) {
  return clip((step - first) / steps, 0, 1);
}

/// Exact at both ends.
Tensor between(double from, double to, const Tensor& share) {
  return from * (1 - share) + to * share;
}

}  // namespace

Tensor Schedule::operator()(Operand step) const {
  const Tensor at =
      step.is_tensor() ? step.tensor().astype(float64) : full({}, step.number(), float64);
  return function_ ? call_(function_.get(), at).astype(float64) : ones_like(at);
}

namespace schedules {

Schedule constant(double factor) {
  return [factor](const Tensor& step) { return full_like(step, factor); };
}

Schedule linear(const LinearOptions& options) {
  require_steps("linear", "steps", options.steps, 1);
  require_steps("linear", "delay", options.delay, 0);
  return [options](const Tensor& step) {
    return between(options.from, options.to, progress(step, options.delay, options.steps));
  };
}

Schedule warmup_cosine(const WarmupCosineOptions& options) {
  require_steps("warmup_cosine", "warmup_steps", options.warmup_steps, 0);
  if (options.total_steps <= options.warmup_steps) {
    nn::detail::fail<ValueError>("schedules::warmup_cosine: total_steps, ", options.total_steps,
                                 ", must be above warmup_steps, ", options.warmup_steps,
                                 ", since it includes them");
  }
  return [options](const Tensor& step) {
    const std::int64_t warmup = options.warmup_steps;
    const Tensor angle = std::numbers::pi * progress(step, warmup, options.total_steps - warmup);
    const Tensor falling = between(options.to, 1, 0.5 * (1 + cos(angle)));
    return warmup == 0
               ? falling
               : where(step < warmup, between(options.from, 1, progress(step, 0, warmup)), falling);
  };
}

Schedule exponential(const ExponentialOptions& options) {
  require_steps("exponential", "steps", options.steps, 1);
  if (!(options.factor > 0) || !std::isfinite(options.factor)) {
    nn::detail::fail<ValueError>("schedules::exponential: factor must be finite and above 0, not ",
                                 options.factor);
  }
  return [options](const Tensor& step) {
    const Tensor periods = step / options.steps;
    return pow(options.factor, options.staircase ? floor(periods) : periods);
  };
}

Schedule piecewise(std::vector<Piece> pieces) {
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    require_steps("piecewise", "a first step", pieces[i].first_step, 0);
    if (i > 0 && pieces[i].first_step <= pieces[i - 1].first_step) {
      nn::detail::fail<ValueError>("schedules::piecewise: the steps must rise, but ",
                                   pieces[i].first_step, " follows ", pieces[i - 1].first_step);
    }
  }
  return [pieces = std::move(pieces)](const Tensor& step) {
    Tensor factor = ones_like(step);
    for (const Piece& piece : pieces) {
      factor = where(step >= piece.first_step, piece.factor, factor);
    }
    return factor;
  };
}

}  // namespace schedules
}  // namespace tendril::optim
