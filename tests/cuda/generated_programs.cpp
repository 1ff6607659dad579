#include "generated_programs.hpp"

#include <cmath>

#include "base/fail.hpp"
#include "simulation.hpp"

namespace tendril::testing {
namespace {

using X = const Tensors&;

Tensor chain(X x) { return where(x[0] > 1, gelu_tanh(x[0] * 0.3 + x[1]), exp(-abs(x[0]))) - 0.5; }

Tensor library_calls(X x) {
  return sin(x[0] * 1e9) + cos(x[0] * 1e9) + lgamma(x[0]) + x[0] % 0.3 + pow(abs(x[0]), x[0]) +
         floor(x[0]) + round(x[0]) + maximum(x[0], -INFINITY);
}

Tensor simulations(X x) {
  const auto one = [&](const Tensor& start) { return populations(x[0], start, 5); };
  return vmap(one)(x[1]);
}

/// Each example stops when it is ready, and takes a branch of its own in each step.
Tensor collatz_steps(X x) {
  const auto one = [](const Tensor& start) {
    const auto next = [](X at) {
      return Tensors{cond(
                         at[0] % 2 == 0, [](const Tensor& n) { return n >> 1; },
                         [](const Tensor& n) { return 3 * n + 1; }, at[0]),
                     at[1] + 1};
    };
    return while_loop([](X at) { return at[0] != 1; }, next, Tensors{start, zeros_like(start)})[1];
  };
  return vmap(one)(x[0]);
}

/// One thread runs the loop, and many then read its stack and its result.
Tensor decaying(X x) {
  const auto step = [](const Tensor& y) { return std::pair(y * 0.99, y); };
  const auto [last, all] = scan(step, x[0], length(600));
  return expand_dims(all, -1) * last + x[1];
}

Tensor classifying(X x) {
  const auto loss = [&](const Tensor& logits) { return mean(crossentropy(logits + 1, x[1])); };
  const auto [value, gradient] = value_and_grad(loss)(x[0]);
  return gradient * value;
}

}  // namespace

std::vector<Generated> generated_programs() {
  const Tensor rates = tensor({1.1F, 0.4F, 0.1F, 0.4F});
  const Tensor starts = abs(varied({300, 2}));
  std::vector<Generated> all{
      {"library calls", library_calls, {varied({300})}},
      {"library calls in float64", library_calls, {varied({300}, float64)}},
      {"integers and bools",
       [](X x) { return ((x[0] * 7 % 3 == 1) ^ x[1]).astype(int32) + (x[0] << 2); },
       {varied({700}, int32), varied({700}, bool_)}},
      {"views, and a transposed input",
       [](X x) { return flatten(transpose(x[0]) + 1)[slice(1, none, 3)] * 2; },
       {transpose(varied({90, 70}))}},
      {"pieces",
       [](X x) { return concat({x[0] + 1, x[1] * 2, x[0]}, 1) - 3; },
       {varied({40, 30}), varied({40, 20})}},
      {"random numbers",
       [](X x) {
         return where(random::bits(random::fold_in(x[1], 3), {80, 70}, uint32) < 1 << 30, x[0], 0);
       },
       {varied({80, 70}), random::key(5)}},
      {"indices", [](X x) { return exp(x[0])[x[1]] + 1; }, {varied({50}), varied({200}, int64)}},
      {"repeated indices",
       [](X x) { return (x[0] * 2).at(x[1]).add(x[2]) + 1; },
       {varied({50}), varied({20}, int64), varied({20})}},
      {"simulations", simulations, {rates, starts}},
      {"their gradients",
       [](X x) {
         return vmap(grad([&](const Tensor& y) { return sum(populations(x[0], y, 5)); }))(x[1]);
       },
       {rates, starts},
       1e-6},
      {"loops with tests", collatz_steps, {arange(1, 40)}},
      {"a loop without a batch", decaying, {tensor(3.F), varied({20})}},
      {"a loss and its gradient", classifying, {varied({128, 10}), arange(128) % 10}, 1e-6},
  };
  for (const DType dtype : {float16, bfloat16, float32, float64}) {
    all.push_back({detail::concatenate("a chain of ", dtype),
                   chain,
                   {varied({3, 37, 50}, dtype), varied({50}, dtype, 1)}});
  }
  return all;
}

}  // namespace tendril::testing
