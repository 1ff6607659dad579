#include <tendril/core.hpp>
#include <tendril/optim/loss_scale.hpp>

#include "../parameters.hpp"
#include "gradients.hpp"

namespace tendril::optim {
namespace {

using nn::detail::fail;

constexpr std::string_view kOp = "LossScale";

/// Gradients that are always 0, or always NaN, must not drive the scale to infinity or to 0.
constexpr double kLargestScale = 0x1p32;

}  // namespace

LossScale::LossScale(const LossScaleOptions& options)
    : finite_steps(zeros({}, int64)),
      skipped_steps(zeros({}, int64)),
      growth_factor(options.growth_factor),
      backoff_factor(options.backoff_factor),
      growth_interval(nn::detail::positive(kOp, "growth_interval", options.growth_interval)) {
  if (!(options.initial >= 1 / kLargestScale) || options.initial > kLargestScale) {
    fail<ValueError>(kOp, ": the initial scale must be from 2^-32 to 2^32, not ", options.initial);
  }
  if (!(options.growth_factor >= 1)) {
    fail<ValueError>(kOp, ": growth_factor must be 1 or more, not ", options.growth_factor);
  }
  if (!(options.backoff_factor > 0) || options.backoff_factor > 1) {
    fail<ValueError>(kOp, ": backoff_factor must be above 0 and at most 1, not ",
                     options.backoff_factor);
  }
  scale.set(full({}, options.initial, float32));
}

Tensor LossScale::scaled(const Tensor& loss, const Tensor& factor) {
  // A loss that is not floating is left for grad to refuse.
  return is_floating(loss.dtype()) ? loss * factor.to(loss.device()) : loss;
}

void LossScale::adjust(const Tensor& is_finite) const {
  detail::require_condition(kOp, is_finite);
  const Tensor present = scale.value();
  const Tensor is_good = is_finite.to(present.device());
  const Tensor streak = where(is_good, finite_steps.value() + 1, 0);
  const Tensor grows = streak >= growth_interval.value();
  const Tensor next = where(grows, present * growth_factor.value(),
                            where(is_good, present, present * backoff_factor.value()));
  scale.set(clip(next, 1 / kLargestScale, kLargestScale));
  finite_steps.set(where(grows, 0, streak));
  skipped_steps.set(skipped_steps.value() + logical_not(is_good).astype(int64));
}

}  // namespace tendril::optim
