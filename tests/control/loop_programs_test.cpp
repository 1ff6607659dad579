// What the rules of loops promise beyond right values: small programs, and little memory.

#include <algorithm>
#include <cmath>
#include <functional>
#include <string>

#include <tendril/nn.hpp>
#include <tendril/tendril.hpp>

#include "support/catch.hpp"
#include "support/expect.hpp"

namespace tendril::testing {
namespace {

using Unary = std::function<Tensor(const Tensor&)>;
using Pair = std::pair<Tensor, Tensor>;

std::int64_t lines_of(const std::string& text) { return std::ranges::count(text, '\n'); }

Tensor relax(const Tensor& y, const Tensor& rate) { return y - 0.001 * rate * sin(y); }

Unary scanned(int steps) {
  return [steps](const Tensor& rate) {
    const auto step = [&](const Tensor& y) { return Pair(relax(y, rate), y); };
    return sum(scan(step, ones_like(rate), steps).second);
  };
}

Unary repeated(int steps) {
  return [steps](const Tensor& rate) {
    return sum(while_loop([&](const Pair& s) { return s.first < steps; },
                          [&](const Pair& s) { return Pair(s.first + 1, relax(s.second, rate)); },
                          Pair(tensor(0), ones_like(rate)))
                   .second);
  };
}

template <std::invocable Action>
std::int64_t allocated_by(const Action& action) {
  static_cast<void>(action());
  const metrics::PeakMemory meter;
  static_cast<void>(action());
  return meter.allocated_bytes();
}

}  // namespace

TEST_CASE("the size of a program does not depend on the number of steps") {
  const std::vector<std::function<Unary(const Unary&)>> transforms{
      [](const Unary& f) { return grad(f); },
      [](const Unary& f) { return jacfwd(f); },
      [](const Unary& f) { return vmap(grad(f)); },
      [](const Unary& f) { return hessian(f); },
      [](const Unary& f) { return grad(Unary(remat(Unary(jit(f))))); },
  };
  const Tensor rate = tensor({0.5, 1.5});
  for (const auto& transform : transforms) {
    for (const auto loop : {scanned, repeated}) {
      CHECK(lines_of(jit(transform(loop(10000))).program(rate)) ==
            lines_of(jit(transform(loop(1000000))).program(rate)));
      expect_close(jit(transform(loop(40)))(rate), transform(loop(40))(rate), 1e-12);
    }
  }
}

TEST_CASE("the gradient of a while_loop holds memory as the square root of its steps") {
  const Tensor rate = linspace(0.5, 1.5, 4096, float64);
  const auto peak_for = [&](int steps) {
    const auto gradient = jit(grad(Unary(remat(repeated(steps)))));
    const metrics::PeakMemory meter;
    static_cast<void>(gradient(rate));
    return meter.bytes();
  };
  CHECK(peak_for(6400) < 6 * peak_for(400));
}

TEST_CASE("work that does not change between steps is done once") {
  const auto f = jit([](const Tensor& w, const Tensor& xs) {
    const auto step = [&](const Tensor& c, const Tensor& x) {
      return std::pair(tanh(matmul(exp(w), c) + x), none);
    };
    return scan(step, zeros_like(xs[0]), xs).first;
  });
  const std::string text = f.program(ones({64, 64}), ones({10, 64}));
  INFO(text);
  CHECK(text.find("exp(") < text.find("10 steps"));
  CHECK(text.find("tanh(") > text.find("10 steps"));
}

TEST_CASE("a loop writes into its carry, and leaves the caller's tensor alone") {
  constexpr int kRows = 200;
  const Unary fill = [](const Tensor& first) {
    const auto step = [](const Tensor& i, Tensor table) {
      const Tensor row = table[i - 1] + 1;
      return std::move(table).at(i).set(row);
    };
    return fori_loop(1, kRows, step, first);
  };
  const Tensor first = contiguous(zeros({kRows, 256}, float64));
  const Unary gradient = jit(grad([&](const Tensor& x) { return sum(fill(x)); }));
  const Unary batched = [f = jit(vmap(fill))](const Tensor& x) { return f(x[newaxis]); };
  for (const Unary& f : {fill, Unary(jit(fill)), batched}) {
    CHECK(allocated_by([&] { return f(first); }) < 8 * first.size() * 8);
  }
  CHECK(allocated_by([&] { return gradient(first); }) < 16 * first.size() * 8);
  expect_values(jit(fill)(first)(slice(-2, none), 0), {2}, {kRows - 2, kRows - 1});
  expect_values(gradient(first)(slice(0, 2), 0), {2}, {kRows, 0});
  expect_values(sum(first), {}, {0});
}

TEST_CASE("a jitted function reuses the memory of an rvalue, and of nothing else") {
  const auto step = jit([](const Tensor& x) { return x * 2 + 1; });
  Tensor x = linspace(0, 1, 1 << 16, float64) + 0.0;
  CHECK(allocated_by([&] { return x = step(std::move(x)), 0; }) < 1024);
  const Tensor kept = x;
  x = step(std::move(x));
  expect_close(x, kept * 2 + 1);
}

TEST_CASE("a jitted function updates Variables in place, and not at all if it fails") {
  const Cache table(contiguous(zeros({1000, 64}, float64)));
  const Tensor lookup = tensor({5.0, 6.0});
  const auto write = jit([&](const Tensor& row, const Tensor& index) {
    table.set(table.value().at(row).add(1));
    return lookup[index];
  });
  CHECK(allocated_by([&] { return write(tensor(3), tensor(0)); }) < 16 << 10);
  CHECK_THROWS_AS(write(tensor(4), tensor(2)), IndexError);
  expect_values(table.value()(slice(3, 5), 0), {2}, {2, 0});

  const Tensor snapshot = table.value();
  expect_values(write(tensor(3), tensor(1)), {}, {6});
  expect_values(snapshot(3, 0), {}, {2});
  expect_values(table.value()(3, 0), {}, {3});
}

TEST_CASE("a jitted step of decoding does not copy the cache") {
  nn::MultiHeadAttention layer(64, 4, Rngs(0), {.causal = true});
  const auto step = jit([&](const Tensor& token) { return layer(token); });
  nn::start_decoding(layer, {.batch = {1}, .max_length = 4096});
  constexpr std::int64_t kBytesOfKeys = std::int64_t{4096} * 64 * 4;
  CHECK(allocated_by([&] { return step(ones({1, 1, 64})); }) < kBytesOfKeys);
}

TEST_CASE("a jitted step of an optimizer does not copy its state") {
  const nn::Linear model(256, 256, Rngs(0));
  const optim::Adam adam(model);
  const auto loss = [](const nn::Linear& layer) { return sum(square(layer(ones({2, 256})))); };
  const nn::Linear gradient = grad(loss)(model);
  const auto step = jit([&] { adam.update(model, gradient); });
  step();
  CHECK(allocated_by(step) < 256 * 256 * 4 / 2);
}

TEST_CASE("transforms of a jitted function do not run it again, and derive each program once") {
  int runs = 0;
  const Unary f = jit([&](const Tensor& x) { return ++runs, scanned(30)(x); });
  const Tensor x = tensor({0.5, 1.5});
  const auto use_all = [&] {
    expect_close(grad(f)(x), grad(scanned(30))(x), 1e-12);
    expect_close(jvp(f, x, x).second, jvp(scanned(30), x, x).second, 1e-12);
    expect_close(vmap(f)(stack({x, 2 * x})), stack({f(x), f(2 * x)}), 1e-12);
  };
  use_all();
  const std::int64_t compiled = metrics::metric("jit::optimising_seconds").samples;
  use_all();
  CHECK(metrics::metric("jit::optimising_seconds").samples == compiled);
  CHECK(runs == 1);
}

TEST_CASE("Variables, hooks and custom rules work inside the gradient of a recorded loop") {
  const Unary steeper = custom_vjp([](const Tensor& y) { return Pair(y, y); },
                                   [](const Tensor& /*y*/, const Tensor& d) { return 2 * d; });
  for (const bool has_test : {false, true}) {
    const BatchStat count(tensor(0));
    std::vector<double> values;
    std::vector<double> cotangents;
    const Unary f = [&](const Tensor& x) {
      const auto step = [&](const Tensor& /*i*/, const Tensor& y) {
        count.set(count.value() + 1);
        const auto into = [](std::vector<double>& list) {
          return [&list](const Tensor& seen) { list.push_back(seen.item<double>()); };
        };
        return 3 * steeper(hook_grad(hook(y, into(values)), into(cotangents)));
      };
      return has_test ? fori_loop(0, (x + 2).astype(int64), step, x) : fori_loop(0, 3, step, x);
    };
    expect_values(jit(grad(f))(tensor(1.0)), {}, {216});
    expect_values(count.value(), {}, {3});
    CHECK(values == std::vector<double>{1, 3, 9});
    CHECK(cotangents == std::vector<double>{6, 36, 216});
  }
}

TEST_CASE("a carry that the result does not need adds no NaN to a gradient") {
  const Unary f = [](const Tensor& x) {
    const auto step = [](const Pair& s) {
      return std::pair(Pair(2 * s.first, sqrt(s.second * s.first)), none);
    };
    return scan(step, Pair(x, zeros_like(x)), 3).first.first;
  };
  expect_values(jit(grad(f))(tensor(1.0)), {}, {8});
  expect_values(grad(Unary(jit(f)))(tensor(1.0)), {}, {8});
  expect_values(jit(jacfwd(f))(tensor(1.0)), {}, {8});
}

}  // namespace tendril::testing
