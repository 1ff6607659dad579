#include "attention/unfused.hpp"

#include <algorithm>
#include <cmath>

#include <tendril/core.hpp>
#include <tendril/transforms/vjp.hpp>

#include "support/catch.hpp"

namespace tendril::testing {

Tensor AttentionCase::fused() const {
  return nn::attention(inputs[0], inputs[1], inputs[2],
                       {{inputs.begin() + 3, inputs.end()}, mask, causal, scale});
}

Tensor AttentionCase::unfused() const {
  const Shape q = inputs[0].shape();
  const Shape k = inputs[1].shape();
  const auto by_head = [&](const Tensor& x) {
    return swapaxes(take(x, floor_divide(arange(q[-2]) * x.shape()[-2], q[-2]), -2), -3, -2);
  };
  Tensor scores = matmul(by_head(inputs[0]), matrix_transpose(by_head(inputs[1]))) *
                  scale.value_or(1 / std::sqrt(std::max(1.0, static_cast<double>(q[-1]))));
  for (std::size_t i = 3; i < inputs.size(); ++i) {
    scores += inputs[i];
  }
  Tensor seen = (scores != -INFINITY) & mask.value_or(tensor(true));
  if (causal) {
    seen = seen & tril(ones({q[-3], k[-3]}, bool_), k[-3] - q[-3]);
  }
  const Tensor weights = where(seen, softmax(where(seen, scores, -1e30)), 0);
  return swapaxes(matmul(weights, by_head(inputs[2])), -3, -2);
}

AttentionCase AttentionCase::with(const std::function<Tensor(const Tensor&)>& change) const {
  AttentionCase changed = *this;
  std::ranges::transform(inputs, changed.inputs.begin(), change);
  return changed;
}

Tensor normal(int seed, const Shape& shape, DType dtype) {
  return random::normal(random::key(seed), shape, float32).astype(dtype);
}

Tensor random_mask(int seed, const Shape& shape, double probability) {
  return random::uniform(random::key(seed), shape) < probability;
}

std::vector<Tensor> normals(const std::vector<Shape>& shapes, DType dtype) {
  std::vector<Tensor> tensors(shapes.size());
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    tensors[i] = normal(static_cast<int>(i) + 100, shapes[i], dtype);
  }
  return tensors;
}

std::vector<Tensor> result_and_cotangents(const AttentionCase& call,
                                          Tensor (AttentionCase::*form)() const) {
  const auto function = [&](const std::vector<Tensor>& inputs) {
    return (AttentionCase{inputs, call.mask, call.causal, call.scale}.*form)();
  };
  const auto [result, pullback] = vjp(function, call.inputs);
  // Every dtype holds these exactly.
  const Tensor cotangent = round(normal(99, result.shape()) * 16) / 16;
  std::vector<Tensor> all = pullback(cotangent.astype(result.dtype()));
  all.insert(all.begin(), result);
  return all;
}

double largest_difference(const Tensor& a, const Tensor& b) {
  REQUIRE(a.shape() == b.shape());
  const Tensor difference = a.astype(float64) - b.astype(float64);
  return a.size() == 0 ? 0 : max(abs(difference)).item<double>();
}

void check_against_unfused(const AttentionCase& call) {
  const std::vector<Tensor> actual = result_and_cotangents(call, &AttentionCase::fused);
  const std::vector<Tensor> expected = result_and_cotangents(
      call.with([](const Tensor& x) { return x.astype(float64); }), &AttentionCase::unfused);
  const DType dtype = call.inputs[0].dtype();
  const double tolerance = finfo(dtype).eps * (itemsize(dtype) == 2 ? 2 : 32);
  for (std::size_t i = 0; i < actual.size(); ++i) {
    INFO((i == 0 ? "the result" : "the cotangent of input " + std::to_string(i - 1)));
    const double largest = largest_difference(expected[i], zeros_like(expected[i]));
    CHECK(actual[i].dtype() == call.inputs[i == 0 ? 0 : i - 1].dtype());
    CHECK(largest_difference(actual[i], expected[i]) <= tolerance * std::max(1.0, largest));
  }
}

}  // namespace tendril::testing
