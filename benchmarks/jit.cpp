// Jitted functions, and the eager twins of some.

#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include <tendril/tendril.hpp>

#include "models.hpp"
#include "random_input.hpp"
#include "workload.hpp"

namespace {

using td::Tensor;

Tensor chain(const Tensor& u, const Tensor& v) {
  return td::tanh(u * v + 1) * u - 0.5 * td::exp(-v * v);
}

Tensor three_ops_of(const Tensor& u, const Tensor& v) { return (u * v + 1) * u; }

template <class Function>
void run_chain(benchmark::State& state, const Function& function, const td::Shape& shape,
               td::DType dtype) {
  const Tensor u = random_input(0, shape, dtype);
  const Tensor v = random_input(1, shape, dtype);
  report(state, {.bytes = bytes_of(u, v, u)});
  measure(state, [&] { return function(u, v); });
}

WORKLOAD(unfused_chain, run_chain, chain, {1 << 22}, td::float32);
WORKLOAD(fused_chain, run_chain, td::jit(chain), {1 << 22}, td::float32);
WORKLOAD(fused_chain_odd, run_chain, td::jit(chain), {1009, 997}, td::float32);
WORKLOAD(fused_chain_f64, run_chain, td::jit(chain), {1 << 22}, td::float64);
WORKLOAD(three_ops, run_chain, three_ops_of, {8}, td::float32);
WORKLOAD(three_ops_jit, run_chain, td::jit(three_ops_of), {8}, td::float32);
WORKLOAD(chain_8, run_chain, chain, {8}, td::float32);
WORKLOAD(chain_8_jit, run_chain, td::jit(chain), {8}, td::float32);

enum class Calls { steady, first };

void pendulum(benchmark::State& state, Calls calls) {
  const Tensor q = random_input(0, {8});
  const Tensor p = random_input(1, {8});
  const auto gradient = td::jit(td::grad<0, 1>(swing));
  report(state, calls == Calls::steady ? swing_work(q) : Work());
  measure(state, [&] {
    if (calls == Calls::first) {
      gradient.clear_cache();
    }
    return gradient(q, p);
  });
}

WORKLOAD(pendulum_jit, pendulum, Calls::steady);
WORKLOAD(pendulum_jit_first, pendulum, Calls::first);

/// Records, optimises and runs a program of about `steps` steps, in many small groups.
void first_call(benchmark::State& state, int steps) {
  const auto function = [steps](Tensor x) {
    for (int step = 0; step < steps; step += 4) {
      x = td::sin(x * 0.5) + td::max(x);
    }
    return x;
  };
  const Tensor x = random_input(0, {8});
  measure(state, [&] { return td::jit(function)(x); });
}

WORKLOAD(jit_first_10k, first_call, 10'000);
WORKLOAD(jit_first_100k, first_call, 100'000);

using Loss = Tensor (*)(const Mlp&, const Tensor&, const Tensor&);

void descend(benchmark::State& state, Loss loss, Mlp mlp, const Tensor& x, const Tensor& y) {
  const auto step = td::jit([loss](const Mlp& old, const Tensor& inputs, const Tensor& targets) {
    const auto [value, grads] = td::value_and_grad(loss)(old, inputs, targets);
    const auto update = [](const Tensor& p, const Tensor& g) { return p - 0.01 * g; };
    return std::pair(value, td::tree::map(update, old, grads));
  });
  report(state, gradient_work(mlp, x.shape()[0]));
  measure(state, [&] {
    auto [value, next] = step(mlp, x, y);
    mlp = std::move(next);
    return value;
  });
}

WORKLOAD(tiny_mlp_step_jit, descend, squared_error, make_mlp({16, 32, 32, 1}),
         random_input(0, {32, 16}), random_input(1, {32, 1}));
WORKLOAD(mlp_step_jit, descend, cross_entropy, make_mlp({784, 256, 256, 10}),
         random_input(0, {128, 784}), td::argmax(random_input(1, {128, 10}), 1));

// Two pre-norm transformer blocks in plain ops, with a causal mask, trained by Adam.

constexpr int kBatch = 4;
constexpr int kLength = 128;
constexpr std::int64_t kWidth = 256;
constexpr int kHeads = 4;
constexpr int kBlocks = 2;

/// Each block has four layers: queries, keys and values together, the output, and an MLP's two.
Mlp make_transformer() {
  Mlp layers;
  for (int block = 0; block < kBlocks; ++block) {
    for (const auto& [in, out] : {std::pair(1, 3), {1, 1}, {1, 4}, {4, 1}}) {
      layers.push_back(make_mlp({in * kWidth, out * kWidth})[0]);
    }
  }
  return layers;
}

Tensor self_attention(const Tensor& projected) {
  const Tensor heads = td::reshape(projected, {kBatch, kLength, 3, kHeads, kWidth / kHeads});
  const std::vector<Tensor> parts = td::unstack(td::transpose(heads, {2, 0, 3, 1, 4}));
  const Tensor scores = td::matmul(parts[0], td::matrix_transpose(parts[1]));
  const Tensor is_past = td::reshape(td::arange(kLength), {kLength, 1}) >= td::arange(kLength);
  const Tensor weights = td::softmax(td::where(is_past, scores / std::sqrt(kWidth / kHeads), -1e9));
  return td::reshape(td::swapaxes(td::matmul(weights, parts[2]), 1, 2), {kBatch, kLength, kWidth});
}

Tensor transformer_loss(const Mlp& layers, const Tensor& inputs, const Tensor& targets) {
  Tensor x = inputs;
  for (std::size_t first = 0; first < layers.size(); first += 4) {
    const auto layer = [&](std::size_t index, const Tensor& at) {
      return td::matmul(at, layers[first + index].w) + layers[first + index].b;
    };
    x += layer(1, self_attention(layer(0, td::layer_norm(x, 1, 0))));
    x += layer(3, td::gelu(layer(2, td::layer_norm(x, 1, 0))));
  }
  return td::mean(td::square(x - targets));
}

struct Training {
  Mlp layers, mean, variance;
};

Training adam_step(const Training& old, const Tensor& x, const Tensor& y) {
  using T = const Tensor&;
  const Mlp grads = td::grad(transformer_loss)(old.layers, x, y);
  Training next;
  next.mean = td::tree::map([](T m, T g) { return 0.9 * m + 0.1 * g; }, old.mean, grads);
  next.variance =
      td::tree::map([](T v, T g) { return 0.999 * v + 0.001 * g * g; }, old.variance, grads);
  next.layers = td::tree::map([](T p, T m, T v) { return p - 1e-4 * m / (td::sqrt(v) + 1e-8); },
                              old.layers, next.mean, next.variance);
  return next;
}

template <class Step>
void train_transformer(benchmark::State& state, const Step& step) {
  const Mlp layers = make_transformer();
  const Mlp zeros = td::tree::map([](const Tensor& p) { return td::zeros_like(p); }, layers);
  Training training{layers, zeros, zeros};
  const Tensor x = random_input(0, {kBatch, kLength, kWidth});
  const Tensor y = random_input(1, {kBatch, kLength, kWidth});
  const double attention = flops_of(x.size() * kLength * kBlocks * 6);
  report(state, {.flops = gradient_work(layers, x.size() / kWidth).flops + attention});
  measure(state, [&] {
    training = step(training, x, y);
    return training.layers[0].b;
  });
}

WORKLOAD(transformer_step, train_transformer, adam_step);
WORKLOAD(transformer_step_jit, train_transformer, td::jit(adam_step));

}  // namespace
