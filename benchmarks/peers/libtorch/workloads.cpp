// Tendril's workloads on libtorch, written the fastest way that it is commonly used: inference mode
// where no gradient is taken, addmm for a layer, and parameters updated in place.

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <torch/autograd.h>
#include <torch/types.h>
#include <torch/utils.h>

#include "workload.hpp"

namespace {

using torch::kFloat32;
using torch::kFloat64;
using torch::Tensor;
using Shape = std::vector<std::int64_t>;

template <class Op>
void unary(benchmark::State& state, Op op, const Shape& shape, torch::Dtype dtype = kFloat32) {
  const c10::InferenceMode inference;
  const Tensor x = torch::randn(shape, dtype);
  measure(state, [&] { return op(x); });
}

void add(benchmark::State& state, const Shape& left, const Shape& right) {
  const c10::InferenceMode inference;
  const Tensor a = torch::randn(left);
  const Tensor b = torch::randn(right);
  measure(state, [&] { return a + b; });
}

void matmul(benchmark::State& state, const Shape& left, const Shape& right,
            torch::Dtype dtype = kFloat32) {
  const c10::InferenceMode inference;
  const Tensor a = torch::randn(left, dtype);
  const Tensor b = torch::randn(right, dtype);
  measure(state, [&] { return torch::matmul(a, b); });
}

void layer_norm(benchmark::State& state, const Shape& shape, torch::Dtype dtype = kFloat32) {
  const c10::InferenceMode inference;
  const Tensor x = torch::randn(shape, dtype);
  const Tensor scale = torch::randn({shape.back()}, dtype);
  const Tensor bias = torch::randn({shape.back()}, dtype);
  measure(state, [&] { return torch::layer_norm(x, {shape.back()}, scale, bias, 1e-5); });
}

/// The shapes are Tendril's, so the images are in libtorch's channels-last memory format.
void conv2d(benchmark::State& state, const Shape& images, const Shape& filter) {
  const c10::InferenceMode inference;
  const Tensor x = torch::randn(images).permute({0, 3, 1, 2});
  const Tensor weights =
      torch::randn(filter).permute({3, 2, 0, 1}).contiguous(torch::MemoryFormat::ChannelsLast);
  const Shape one{1, 1};
  measure(state, [&] { return torch::conv2d(x, weights, {}, one, one, one); });
}

constexpr auto kExp = [](const Tensor& x) { return x.exp(); };
constexpr auto kTanh = [](const Tensor& x) { return x.tanh(); };
constexpr auto kGelu = [](const Tensor& x) { return torch::gelu(x); };
constexpr auto kSumAxis0 = [](const Tensor& x) { return x.sum(0); };
constexpr auto kSumAxis1 = [](const Tensor& x) { return x.sum(1); };
constexpr auto kSoftmax = [](const Tensor& x) { return x.softmax(-1); };
constexpr auto kTransposeCopy = [](const Tensor& x) { return x.t().contiguous(); };

WORKLOAD(add_8, add, {8}, {8});
WORKLOAD(add_16m, add, {1 << 24}, {1 << 24});
WORKLOAD(add_row_odd, add, {333, 777}, {777});
WORKLOAD(exp_64k, unary, kExp, {65'536});
WORKLOAD(exp_odd, unary, kExp, {10'007});
WORKLOAD(exp_64k_f64, unary, kExp, {65'536}, kFloat64);
WORKLOAD(tanh_64k, unary, kTanh, {65'536});
WORKLOAD(tanh_64k_f64, unary, kTanh, {65'536}, kFloat64);
WORKLOAD(gelu_64k, unary, kGelu, {65'536});
WORKLOAD(gelu_64k_f64, unary, kGelu, {65'536}, kFloat64);
WORKLOAD(sum_axis0, unary, kSumAxis0, {1024, 1024});
WORKLOAD(sum_axis0_odd, unary, kSumAxis0, {10'007, 37});
WORKLOAD(sum_axis1, unary, kSumAxis1, {1024, 1024});
WORKLOAD(sum_axis1_odd, unary, kSumAxis1, {10'007, 37});
WORKLOAD(sum_axis1_f64, unary, kSumAxis1, {1024, 1024}, kFloat64);
WORKLOAD(softmax, unary, kSoftmax, {1024, 1024});
WORKLOAD(softmax_odd, unary, kSoftmax, {10'007, 37});
WORKLOAD(softmax_f64, unary, kSoftmax, {1024, 1024}, kFloat64);
WORKLOAD(layer_norm, layer_norm, {1024, 1024});
WORKLOAD(layer_norm_odd, layer_norm, {10'007, 37});
WORKLOAD(layer_norm_f64, layer_norm, {1024, 1024}, kFloat64);
WORKLOAD(conv_3x3, conv2d, {32, 28, 28, 32}, {3, 3, 32, 64});
WORKLOAD(transpose_copy, unary, kTransposeCopy, {1024, 1024});
WORKLOAD(transpose_copy_odd, unary, kTransposeCopy, {1001, 777});
WORKLOAD(matmul_32, matmul, {32, 32}, {32, 32});
WORKLOAD(matmul_1024, matmul, {1024, 1024}, {1024, 1024});
WORKLOAD(matmul_1024_bf16, matmul, {1024, 1024}, {1024, 1024}, torch::kBFloat16);
WORKLOAD(matmul_odd, matmul, {129, 257}, {257, 67});
WORKLOAD(matmul_batched, matmul, {64, 24, 40}, {64, 40, 24});
WORKLOAD(matmul_512_f64, matmul, {512, 512}, {512, 512}, kFloat64);

void pendulum(benchmark::State& state, torch::Dtype dtype) {
  const Tensor q0 = torch::randn({8}, dtype).requires_grad_();
  const Tensor p0 = torch::randn({8}, dtype).requires_grad_();
  measure(state, [&] {
    Tensor q = q0;
    Tensor p = p0;
    for (int step = 0; step < 100; ++step) {
      p = p - 0.01 * torch::sin(q);
      q = q + 0.01 * p;
    }
    return torch::autograd::grad({torch::sum(q * q)}, {q0, p0});
  });
}

WORKLOAD(pendulum_grad, pendulum, kFloat32);
WORKLOAD(pendulum_grad_f64, pendulum, kFloat64);

/// Weights and biases in turn.
using Mlp = std::vector<Tensor>;

Mlp make_mlp(const Shape& widths) {
  Mlp mlp;
  for (std::size_t i = 0; i + 1 < widths.size(); ++i) {
    mlp.push_back(torch::randn({widths[i], widths[i + 1]}) / std::sqrt(widths[i]));
    mlp.push_back(torch::zeros({widths[i + 1]}));
  }
  for (Tensor& parameter : mlp) {
    parameter.requires_grad_();
  }
  return mlp;
}

template <class Activation>
Tensor predict(const Mlp& mlp, Tensor x, Activation activation) {
  for (std::size_t i = 0; i < mlp.size(); i += 2) {
    x = torch::addmm(mlp[i + 1], x, mlp[i]);
    if (i + 2 < mlp.size()) {
      x = activation(x);
    }
  }
  return x;
}

Tensor descend(Mlp& mlp, Tensor loss) {
  const std::vector<Tensor> grads = torch::autograd::grad({loss}, mlp);
  const torch::NoGradGuard no_grad;
  for (std::size_t i = 0; i < mlp.size(); ++i) {
    mlp[i].sub_(grads[i], 0.01);
  }
  return loss;
}

void regression_step(benchmark::State& state, const Shape& widths, std::int64_t batch) {
  Mlp mlp = make_mlp(widths);
  const Tensor x = torch::randn({batch, widths.front()});
  const Tensor y = torch::randn({batch, widths.back()});
  measure(state, [&] { return descend(mlp, torch::mse_loss(predict(mlp, x, kTanh), y)); });
}

void classification_step(benchmark::State& state, const Shape& widths, std::int64_t batch) {
  Mlp mlp = make_mlp(widths);
  const Tensor x = torch::randn({batch, widths.front()});
  const Tensor labels = torch::randint(widths.back(), {batch}, torch::kInt64);
  measure(state, [&] {
    const Tensor logits = predict(mlp, x, [](Tensor& h) { return h.relu_(); });
    return descend(mlp, torch::cross_entropy_loss(logits, labels));
  });
}

WORKLOAD(tiny_mlp_step, regression_step, {16, 32, 32, 1}, 32);
WORKLOAD(tiny_mlp_step_odd, regression_step, {13, 27, 19, 3}, 21);
WORKLOAD(mlp_step, classification_step, {784, 256, 256, 10}, 128);
WORKLOAD(mlp_step_odd, classification_step, {601, 311, 173, 7}, 100);

}  // namespace
