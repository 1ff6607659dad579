// Gradients and whole training steps.

#include <cstdint>
#include <vector>

#include <tendril/tendril.hpp>

#include "models.hpp"
#include "random_input.hpp"
#include "workload.hpp"

namespace td = tendril;

namespace {

void pendulum(benchmark::State& state, td::DType dtype) {
  const td::Tensor q = random_input(0, {8}, dtype);
  const td::Tensor p = random_input(1, {8}, dtype);
  report(state, swing_work(q));
  measure(state, [&] { return td::grad<0, 1>(swing)(q, p); });
}

WORKLOAD(pendulum_grad, pendulum, td::float32);
WORKLOAD(pendulum_grad_f64, pendulum, td::float64);

void tape(benchmark::State& state, int ops) {
  const auto chain = [ops](td::Tensor x) {
    for (int op = 0; op < ops; ++op) {
      x = td::sin(x);
    }
    return td::sum(x);
  };
  const td::Tensor x = random_input(0, {8});
  measure(state, [&] { return td::grad(chain)(x); });
}

WORKLOAD(tape_100k, tape, 100'000);
WORKLOAD(tape_1m, tape, 1'000'000);

template <class Loss>
td::Tensor descend(Loss loss, Mlp& mlp, const td::Tensor& x, const td::Tensor& y) {
  const auto [value, grads] = td::value_and_grad(loss)(mlp, x, y);
  mlp = td::tree::map([](const auto& p, const auto& g) { return p - 0.01 * g; }, mlp, grads);
  return value;
}

void regression_step(benchmark::State& state, const std::vector<std::int64_t>& widths, int batch) {
  Mlp mlp = make_mlp(widths);
  const td::Tensor x = random_input(0, {batch, widths.front()});
  const td::Tensor y = random_input(1, {batch, widths.back()});
  report(state, gradient_work(mlp, batch));
  measure(state, [&] { return descend(squared_error, mlp, x, y); });
}

void classification_step(benchmark::State& state, const std::vector<std::int64_t>& widths,
                         int batch) {
  Mlp mlp = make_mlp(widths);
  const td::Tensor x = random_input(0, {batch, widths.front()});
  const td::Tensor labels = td::argmax(random_input(1, {batch, widths.back()}), 1);
  report(state, gradient_work(mlp, batch));
  measure(state, [&] { return descend(cross_entropy, mlp, x, labels); });
}

void per_example_gradients(benchmark::State& state, const std::vector<std::int64_t>& widths,
                           int batch) {
  const Mlp mlp = make_mlp(widths);
  const td::Tensor x = random_input(0, {batch, widths.front()});
  const td::Tensor y = random_input(1, {batch, widths.back()});
  const auto gradients = td::vmap(td::grad(squared_error), td::in_axes(td::none, 0, 0));
  report(state,
         {.flops = gradient_work(mlp, batch).flops, .bytes = bytes_of(gradients(mlp, x, y))});
  measure(state, [&] { return gradients(mlp, x, y); });
}

WORKLOAD(tiny_mlp_step, regression_step, {16, 32, 32, 1}, 32);
WORKLOAD(tiny_mlp_step_odd, regression_step, {13, 27, 19, 3}, 21);
WORKLOAD(mlp_step, classification_step, {784, 256, 256, 10}, 128);
WORKLOAD(mlp_step_odd, classification_step, {601, 311, 173, 7}, 100);
WORKLOAD(per_example, per_example_gradients, {16, 32, 32, 1}, 32);

}  // namespace
