#pragma once

#include <tendril/io/members.hpp>
#include <tendril/nn/mode.hpp>
#include <tendril/state/variable.hpp>
#include <tendril/tree/fields.hpp>
#include <tendril/tree/static.hpp>

// Features come last, and an input with another number of them is a ShapeError. `scale` starts as
// ones and `bias` as zeros, both [features]; one that the options leave out has no value.

namespace tendril::nn {

struct LayerNormOptions {
  double eps = 1e-5;
  bool scale = true;
  bool bias = true;
  DType dtype = default_dtype();
};

/// `layer_norm(x, scale, bias, eps)`.
struct LayerNorm {
  explicit LayerNorm(Integer features, const LayerNormOptions& options = {});

  Tensor operator()(const Tensor& x) const;

  Param scale;
  Param bias;
  Static<double> eps;

  static constexpr io::detail::LayerMember tendril_members[] = {
      {"scale", io::detail::Role::kParameter, "weight"},
      {"bias", io::detail::Role::kParameter},
      {"scale", io::detail::Role::kParameter, "gamma"},
      {"bias", io::detail::Role::kParameter, "beta"},
      {"eps", io::detail::Role::kSetting}};
  TENDRIL_FIELDS(scale, bias, eps)
};

struct RMSNormOptions {
  double eps = 1e-6;
  bool scale = true;
  DType dtype = default_dtype();
};

/// `rms_norm(x, scale, eps)`.
struct RMSNorm {
  explicit RMSNorm(Integer features, const RMSNormOptions& options = {});

  Tensor operator()(const Tensor& x) const;

  Param scale;
  Static<double> eps;

  static constexpr io::detail::LayerMember tendril_members[] = {
      {"scale", io::detail::Role::kParameter, "weight"}, {"eps", io::detail::Role::kSetting}};
  TENDRIL_FIELDS(scale, eps)
};

struct GroupNormOptions {
  double eps = 1e-5;
  bool scale = true;
  bool bias = true;
  DType dtype = default_dtype();
};

/// `group_norm(x, groups, scale, bias, eps)`, for `x` [batch, ..., features].
struct GroupNorm {
  /// Throws ValueError unless the groups divide the features.
  GroupNorm(Integer groups, Integer features, const GroupNormOptions& options = {});

  Tensor operator()(const Tensor& x) const;

  Param scale;
  Param bias;
  Static<std::int64_t> groups;
  Static<double> eps;

  static constexpr io::detail::LayerMember tendril_members[] = {
      {"scale", io::detail::Role::kParameter, "weight"},
      {"bias", io::detail::Role::kParameter},
      {"groups", io::detail::Role::kSetting},
      {"eps", io::detail::Role::kSetting}};
  TENDRIL_FIELDS(scale, bias, groups, eps)
};

struct BatchNormOptions {
  /// The share of the running statistics that each batch leaves, as in Flax. PyTorch's `momentum`
  /// is one minus this.
  double momentum = 0.99;
  double eps = 1e-5;
  bool scale = true;
  bool bias = true;
  DType dtype = default_dtype();
};

/// Standardises each feature. In training it does so by the mean and the biased variance over all
/// other axes, and moves the running statistics towards them; otherwise by the running statistics.
struct BatchNorm {
  explicit BatchNorm(Integer features, const BatchNormOptions& options = {});

  /// In training, an input without a batch axis or with no example is a ShapeError.
  Tensor operator()(const Tensor& x) const;

  Param scale;
  Param bias;
  /// [features], and float32 for a layer of a half type.
  BatchStat mean;
  BatchStat variance;
  Static<double> momentum;
  Static<double> eps;
  Training training;

  static constexpr io::detail::LayerMember tendril_members[] = {
      {"scale", io::detail::Role::kParameter, "weight"},
      {"bias", io::detail::Role::kParameter},
      {"mean", io::detail::Role::kState, "running_mean"},
      {"variance", io::detail::Role::kState, "running_var"},
      {"num_batches_tracked", io::detail::Role::kOnlyInTorch},
      {"momentum", io::detail::Role::kSetting},
      {"eps", io::detail::Role::kSetting}};
  TENDRIL_FIELDS(scale, bias, mean, variance, momentum, eps, training)
};

}  // namespace tendril::nn
