#include <tendril/core.hpp>
#include <tendril/nn/normalization.hpp>
#include <tendril/ops/batch_norm.hpp>
#include <tendril/transforms/grad.hpp>

#include "parameters.hpp"

namespace tendril::nn {

using namespace detail;

namespace {

Param filled_if(bool wanted, std::string_view layer, Integer features, double value, DType dtype) {
  const Shape shape{positive(layer, "features", features)};
  floating(layer, dtype);
  return wanted ? Param(make_filled(shape, value, dtype)) : Param();
}

double checked_eps(std::string_view layer, double eps) {
  if (!(eps >= 0)) {
    fail<ValueError>(layer, ": eps must be 0 or more, not ", eps);
  }
  return eps;
}

/// The value of a parameter that fits `x`, or an undefined tensor if it has none.
Tensor fitting(std::string_view layer, const Param& parameter, const Tensor& x) {
  if (!parameter.has_value()) {
    return {};
  }
  Tensor value = unstacked(layer, parameter, 1);
  require_features(layer, x, value.size());
  return value;
}

Operand value_or(const Tensor& value, double otherwise) {
  return value.defined() ? Operand(value) : Operand(otherwise);
}

/// `share` is the batch's statistic times `1 - momentum`.
Tensor moved(const Tensor& running, double momentum, const Tensor& share) {
  return (momentum * running + share).astype(running.dtype());
}

}  // namespace

LayerNorm::LayerNorm(Integer features, const LayerNormOptions& options)
    : scale(filled_if(options.scale, "LayerNorm", features, 1, options.dtype)),
      bias(filled_if(options.bias, "LayerNorm", features, 0, options.dtype)),
      eps(checked_eps("LayerNorm", options.eps)) {}

Tensor LayerNorm::operator()(const Tensor& x) const {
  return layer_norm(x, value_or(fitting("LayerNorm", scale, x), 1),
                    value_or(fitting("LayerNorm", bias, x), 0), eps);
}

RMSNorm::RMSNorm(Integer features, const RMSNormOptions& options)
    : scale(filled_if(options.scale, "RMSNorm", features, 1, options.dtype)),
      eps(checked_eps("RMSNorm", options.eps)) {}

Tensor RMSNorm::operator()(const Tensor& x) const {
  return rms_norm(x, value_or(fitting("RMSNorm", scale, x), 1), eps);
}

GroupNorm::GroupNorm(Integer groups, Integer features, const GroupNormOptions& options)
    : scale(filled_if(options.scale, "GroupNorm", features, 1, options.dtype)),
      bias(filled_if(options.bias, "GroupNorm", features, 0, options.dtype)),
      groups(positive("GroupNorm", "groups", groups)),
      eps(checked_eps("GroupNorm", options.eps)) {
  if (features % groups != 0) {
    fail<ValueError>("GroupNorm: ", std::int64_t{groups}, " groups do not divide ",
                     std::int64_t{features}, " features; the groups come first");
  }
}

Tensor GroupNorm::operator()(const Tensor& x) const {
  return group_norm(x, groups.value(), value_or(fitting("GroupNorm", scale, x), 1),
                    value_or(fitting("GroupNorm", bias, x), 0), eps);
}

BatchNorm::BatchNorm(Integer features, const BatchNormOptions& options)
    : scale(filled_if(options.scale, "BatchNorm", features, 1, options.dtype)),
      bias(filled_if(options.bias, "BatchNorm", features, 0, options.dtype)),
      mean(make_filled({features}, 0, at_least_single(options.dtype))),
      variance(make_filled({features}, 1, at_least_single(options.dtype))),
      momentum(fraction("BatchNorm", "the momentum", options.momentum)),
      eps(checked_eps("BatchNorm", options.eps)) {}

Tensor BatchNorm::operator()(const Tensor& x) const {
  const Tensor gain = fitting("BatchNorm", scale, x);
  const Tensor shift = fitting("BatchNorm", bias, x);
  const Tensor running_mean = mean.value();
  const Tensor running_variance = variance.value();
  require_features("BatchNorm", x, running_mean.size());
  const bool learns = training;
  if (learns && x.size() < 2 * running_mean.size()) {
    fail<ShapeError>("BatchNorm: an input of shape ", x.shape(),
                     " has fewer than two values of each feature to take statistics of; pass "
                     "[examples, ..., features] with more examples, or call nn::eval first");
  }
  DType dtype = x.dtype();
  for (const Tensor& parameter : {gain, shift}) {
    dtype = parameter.defined() ? result_type(dtype, parameter.dtype()) : dtype;
  }
  dtype = is_floating(dtype) ? dtype : default_dtype();

  const Tensor rows =
      reshape(x.astype(at_least_single(dtype)), {x.size() / x.shape()[-1], x.shape()[-1]});
  if (!learns) {
    Tensor y = (rows - running_mean) * (value_or(gain, 1) / sqrt(running_variance + eps.value()));
    if (shift.defined()) {
      y += shift;
    }
    return reshape(y, x.shape()).astype(dtype);
  }
  const auto for_rows = [&](const Tensor& parameter, double otherwise) {
    return parameter.defined() ? parameter.astype(rows.dtype())
                               : full_like(running_mean, otherwise, rows.dtype());
  };
  const auto [result, centre, deviation] =
      tendril::detail::batch_norm(rows, for_rows(gain, 1), for_rows(shift, 0), eps);
  Tensor y = reshape(result, x.shape()).astype(dtype);
  // The batch's own variance may overflow where the running one does not.
  const Tensor spread = stop_gradient(deviation);
  const Tensor next_variance = moved(running_variance, momentum, (1 - momentum) * spread * spread);
  mean.set(moved(running_mean, momentum, (1 - momentum) * stop_gradient(centre)));
  variance.set(next_variance);
  return y;
}

}  // namespace tendril::nn
