// Attention through scaled_dot_product_attention, on inputs that lie as it prefers:
// [batch, heads, length, width].

#include <cmath>
#include <cstdint>
#include <vector>

#include <torch/autograd.h>
#include <torch/types.h>

#include "workload.hpp"

namespace {

using torch::Tensor;
using Shape = std::vector<std::int64_t>;

enum class Pass { forward, gradient };

template <class Attend>
void run(benchmark::State& state, Pass pass, std::vector<Tensor> x, Attend attend) {
  if (pass == Pass::forward) {
    const c10::InferenceMode inference;
    measure(state, [&] { return attend(x); });
    return;
  }
  for (Tensor& one : x) {
    one.requires_grad_();
  }
  measure(state, [&] { return torch::autograd::grad({attend(x).sum()}, x); });
}

std::vector<Tensor> vectors(const Shape& shape, torch::Dtype dtype = torch::kFloat32) {
  return {torch::randn(shape, dtype), torch::randn(shape, dtype), torch::randn(shape, dtype)};
}

/// It takes one additive mask, so the mask and the bias are summed before the timing.
void evoformer(benchmark::State& state, Pass pass, const Shape& shape,
               torch::Dtype dtype = torch::kFloat32) {
  std::vector<Tensor> x = vectors(shape, dtype);
  const Tensor bias = torch::randn({1, shape[1], shape[2], shape[2]}, dtype);
  const Tensor seen = torch::rand({shape[0], 1, 1, shape[2]}) < 0.9;
  x.push_back(bias + torch::where(seen, 0.0, -INFINITY).to(dtype));
  run(state, pass, x, [](const std::vector<Tensor>& y) {
    return torch::scaled_dot_product_attention(y[0], y[1], y[2], y[3]);
  });
}

void causal(benchmark::State& state, Pass pass, const Shape& shape) {
  run(state, pass, vectors(shape), [](const std::vector<Tensor>& y) {
    return torch::scaled_dot_product_attention(y[0], y[1], y[2], {}, 0, /*is_causal=*/true);
  });
}

/// Without a mask, and on a view of the part of the cache that is filled.
void decode(benchmark::State& state, const Shape& cache, std::int64_t filled) {
  const Tensor q = torch::randn({1, cache[1], 1, cache[3]});
  run(state, Pass::forward, vectors(cache), [&](const std::vector<Tensor>& y) {
    return torch::scaled_dot_product_attention(q, y[1].narrow(2, 0, filled),
                                               y[2].narrow(2, 0, filled));
  });
}

WORKLOAD(evoformer_forward, evoformer, Pass::forward, {32, 4, 256, 32});
WORKLOAD(evoformer_grad, evoformer, Pass::gradient, {32, 4, 256, 32});
WORKLOAD(evoformer_forward_bf16, evoformer, Pass::forward, {32, 4, 256, 32}, torch::kBFloat16);
WORKLOAD(evoformer_grad_bf16, evoformer, Pass::gradient, {32, 4, 256, 32}, torch::kBFloat16);
WORKLOAD(evoformer_forward_f64, evoformer, Pass::forward, {32, 4, 256, 32}, torch::kFloat64);
WORKLOAD(evoformer_forward_narrow, evoformer, Pass::forward, {32, 8, 256, 8});
WORKLOAD(evoformer_grad_narrow, evoformer, Pass::gradient, {32, 8, 256, 8});
WORKLOAD(evoformer_forward_odd, evoformer, Pass::forward, {19, 3, 203, 27});
WORKLOAD(evoformer_grad_odd, evoformer, Pass::gradient, {19, 3, 203, 27});
WORKLOAD(attention_causal, causal, Pass::forward, {1, 12, 1024, 64});
WORKLOAD(attention_causal_grad, causal, Pass::gradient, {1, 12, 1024, 64});
WORKLOAD(attention_short, causal, Pass::forward, {64, 4, 16, 16});
WORKLOAD(attention_decode, decode, {1, 12, 1024, 64}, 1024);
WORKLOAD(attention_decode_early, decode, {1, 12, 1024, 64}, 100);

}  // namespace
