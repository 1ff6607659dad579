#pragma once

#include <functional>
#include <optional>
#include <vector>

#include <tendril/nn/attention.hpp>

namespace tendril::testing {

/// The arguments of one call of attention.
struct AttentionCase {
  /// q, k, v and then the biases.
  std::vector<Tensor> inputs;
  std::optional<Tensor> mask{};
  bool causal = false;
  std::optional<double> scale{};

  Tensor fused() const;

  /// With all the scores in memory, in the dtype of the inputs.
  Tensor unfused() const;

  /// With `change` applied to each input.
  AttentionCase with(const std::function<Tensor(const Tensor&)>& change) const;
};

/// Standard normal numbers, which differ from seed to seed.
Tensor normal(int seed, const Shape& shape, DType dtype = float32);

/// True with this probability.
Tensor random_mask(int seed, const Shape& shape, double probability);

/// A `normal` for each shape.
std::vector<Tensor> normals(const std::vector<Shape>& shapes, DType dtype = float32);

/// The result, and then the cotangent of each input under a fixed, random cotangent.
std::vector<Tensor> result_and_cotangents(const AttentionCase& call,
                                          Tensor (AttentionCase::*form)() const);

double largest_difference(const Tensor& a, const Tensor& b);

/// Checks the fused result and cotangents against the unfused ones in float64. The tolerance suits
/// the dtype.
void check_against_unfused(const AttentionCase& call);

}  // namespace tendril::testing
