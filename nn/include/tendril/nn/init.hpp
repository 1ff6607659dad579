#pragma once

#include <functional>

#include <tendril/tensor.hpp>

namespace tendril::nn {

/// Gives the first value of a parameter, with this shape and dtype.
using Initializer = std::function<Tensor(const Tensor& key, const Shape& shape, DType dtype)>;

/// From one key these give what JAX's of the same names do. Half types are drawn in float32.
namespace init {

/// The same value in every element.
Initializer zeros();
Initializer ones();
Initializer constant(double value);

/// Uniform from `low` up to `high`.
Initializer uniform(double low, double high);

/// A normal distribution with mean 0.
Initializer normal(double deviation);

/// A normal distribution of this deviation, cut off at two deviations.
Initializer truncated_normal(double deviation);

/// For a weight [window..., in, out], `in` or `out` times the size of the window, or their mean.
enum class Fan { in, out, average };

enum class Distribution { truncated_normal, normal, uniform };

struct VarianceScalingOptions {
  double scale = 1;
  Fan fan = Fan::in;
  Distribution distribution = Distribution::truncated_normal;
};

/// Values with mean 0 and variance `scale / fan`. A shape of fewer than two axes is a ShapeError.
Initializer variance_scaling(const VarianceScalingOptions& options = {});

/// Variance `1 / fan in`.
Initializer lecun_normal();
Initializer lecun_uniform();

/// Variance `2 / (fan in + fan out)`; also known as Xavier's.
Initializer glorot_normal();
Initializer glorot_uniform();

/// Variance `2 / fan in`; also known as Kaiming's.
Initializer he_normal();
Initializer he_uniform();

/// `scale` times a matrix with orthonormal rows or columns, whichever are fewer. The last axis is
/// its columns. A shape of fewer than two axes is a ShapeError.
Initializer orthogonal(double scale = 1);

}  // namespace init
}  // namespace tendril::nn
