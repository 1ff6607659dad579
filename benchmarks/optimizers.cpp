#include <cstdint>
#include <vector>

#include <tendril/nn.hpp>

#include "random_input.hpp"
#include "work.hpp"
#include "workload.hpp"

namespace td = tendril;

namespace {

void adam_update(benchmark::State& state, std::int64_t size, td::DType dtype = td::float32) {
  const td::Param weight(random_input(0, {size}, dtype));
  const td::Param gradient(random_input(1, {size}, dtype));
  const td::optim::Adam adam(weight);
  // It reads four arrays and writes three of them.
  report(state, {.bytes = 4 * bytes_of(weight), .passes = 1.75});
  measure(state, [&] {
    adam.update(weight, gradient);
    return 0;
  });
}

WORKLOAD(adam_update_16m, adam_update, 1 << 24);
WORKLOAD(adam_update_odd, adam_update, 100'003);
WORKLOAD(adam_update_f64, adam_update, 1'000'003, td::float64);

using Mlp = std::vector<td::nn::Linear>;

td::Tensor squared_error(const Mlp& mlp, td::Tensor x, const td::Tensor& y) {
  for (std::size_t i = 0; i + 1 < mlp.size(); ++i) {
    x = td::tanh(mlp[i](x));
  }
  return td::nn::mse_loss(mlp.back()(x), y);
}

void adam_step(benchmark::State& state, const std::vector<std::int64_t>& widths, int batch,
               bool jitted = false) {
  const td::Rngs rngs(0);
  Mlp mlp;
  for (std::size_t i = 0; i + 1 < widths.size(); ++i) {
    mlp.emplace_back(widths[i], widths[i + 1], rngs);
  }
  const td::optim::Adam adam(mlp);
  const td::Tensor x = random_input(0, {batch, widths.front()});
  const td::Tensor y = random_input(1, {batch, widths.back()});
  const auto step = [&](const td::Tensor& inputs, const td::Tensor& targets) {
    const auto [value, grads] = td::value_and_grad(squared_error)(mlp, inputs, targets);
    adam.update(mlp, grads);
    return value;
  };
  const auto replay = td::jit(step);
  report(state, {.flops = flops_of(3 * td::ravel(mlp).first.size() * batch)});
  measure(state, [&] { return jitted ? replay(x, y) : step(x, y); });
}

WORKLOAD(tiny_mlp_adam, adam_step, {16, 32, 32, 1}, 32);
WORKLOAD(tiny_mlp_adam_jit, adam_step, {16, 32, 32, 1}, 32, true);

}  // namespace
