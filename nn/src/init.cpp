#include <algorithm>
#include <cmath>
#include <utility>

#include <tendril/core.hpp>
#include <tendril/nn/init.hpp>

#include "parameters.hpp"

namespace tendril::nn::init {
namespace {

using detail::fail;

/// Of a standard normal distribution that is cut off at -2 and 2.
constexpr double kTruncatedDeviation = 0.87962566103423978;

DType drawn_in(DType dtype) { return detail::at_least_single(detail::floating("nn::init", dtype)); }

/// `x` in `dtype`. What rounding takes below `low`, or to `high` or above, moves one step back.
Tensor rounded_within(const Tensor& x, double low, double high, DType dtype) {
  Tensor nearest = x.astype(dtype);
  if (dtype == x.dtype() || low == high) {
    return nearest;
  }
  const Tensor exact = nearest.astype(x.dtype());
  return where(exact < low, nextafter(nearest, INFINITY),
               where(exact >= high, nextafter(nearest, -INFINITY), nearest));
}

void require_scale(std::string_view op, double scale) {
  if (!(scale >= 0) || std::isinf(scale)) {
    fail<ValueError>(op, ": the scale must be finite and 0 or more, not ", scale);
  }
}

void require_matrix(std::string_view op, const Shape& shape) {
  if (shape.size() < 2) {
    fail<ShapeError>(op, ": a weight is [window..., in, out], not ", shape,
                     "; for a bias use zeros, normal or uniform");
  }
}

double fan_of(const Shape& shape, Fan fan) {
  double window = 1;
  for (std::size_t axis = 0; axis + 2 < shape.size(); ++axis) {
    window *= static_cast<double>(shape[axis]);
  }
  const auto in = static_cast<double>(shape[-2]);
  const auto out = static_cast<double>(shape[-1]);
  return window * (fan == Fan::in ? in : fan == Fan::out ? out : (in + out) / 2);
}

Initializer with_variance(Distribution distribution, double variance) {
  if (distribution == Distribution::uniform) {
    return uniform(-std::sqrt(3 * variance), std::sqrt(3 * variance));
  }
  return distribution == Distribution::normal
             ? normal(std::sqrt(variance))
             : truncated_normal(std::sqrt(variance) / kTruncatedDeviation);
}

}  // namespace

Initializer zeros() { return constant(0); }

Initializer ones() { return constant(1); }

Initializer constant(double value) {
  return [=](const Tensor& /*key*/, const Shape& shape, DType dtype) {
    return full(shape, value, dtype);
  };
}

Initializer uniform(double low, double high) {
  if (!(low <= high)) {
    fail<ValueError>("init::uniform: low must not exceed high, but they are ", low, " and ", high);
  }
  return [=](const Tensor& key, const Shape& shape, DType dtype) {
    return rounded_within(random::uniform(key, shape, low, high, drawn_in(dtype)), low, high,
                          dtype);
  };
}

Initializer normal(double deviation) {
  require_scale("init::normal", deviation);
  return [=](const Tensor& key, const Shape& shape, DType dtype) {
    return (random::normal(key, shape, drawn_in(dtype)) * deviation).astype(dtype);
  };
}

Initializer truncated_normal(double deviation) {
  require_scale("init::truncated_normal", deviation);
  return [=](const Tensor& key, const Shape& shape, DType dtype) {
    Tensor drawn = random::truncated_normal(key, -2, 2, shape, drawn_in(dtype));
    return rounded_within(std::move(drawn) * deviation, -2 * deviation, 2 * deviation, dtype);
  };
}

Initializer variance_scaling(const VarianceScalingOptions& options) {
  require_scale("init::variance_scaling", options.scale);
  return [=](const Tensor& key, const Shape& shape, DType dtype) {
    require_matrix("init::variance_scaling", shape);
    const double variance = options.scale / std::max(fan_of(shape, options.fan), 1.0);
    return with_variance(options.distribution, variance)(key, shape, dtype);
  };
}

Initializer lecun_normal() { return variance_scaling(); }

Initializer lecun_uniform() { return variance_scaling({.distribution = Distribution::uniform}); }

Initializer glorot_normal() { return variance_scaling({.fan = Fan::average}); }

Initializer glorot_uniform() {
  return variance_scaling({.fan = Fan::average, .distribution = Distribution::uniform});
}

Initializer he_normal() { return variance_scaling({.scale = 2}); }

Initializer he_uniform() {
  return variance_scaling({.scale = 2, .distribution = Distribution::uniform});
}

Initializer orthogonal(double scale) {
  return [=](const Tensor& key, const Shape& shape, DType dtype) {
    require_matrix("init::orthogonal", shape);
    const Tensor noise = flatten(random::normal(key, shape, drawn_in(dtype)), 0, -2);
    const Shape tall{std::max(noise.shape()[0], shape[-1]), std::min(noise.shape()[0], shape[-1])};
    const auto [q, r] = linalg::qr(reshape(noise, tall));
    // With the signs of r's diagonal taken out, every orthogonal matrix is equally likely.
    const Tensor columns = q * sign(linalg::diagonal(r)) * scale;
    return contiguous(reshape(tall == noise.shape() ? columns : transpose(columns), shape))
        .astype(dtype);
  };
}

}  // namespace tendril::nn::init
