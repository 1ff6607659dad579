#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <tendril/nn.hpp>
#include <tendril/tendril.hpp>

#include "support/captured_stream.hpp"
#include "support/catch.hpp"
#include "support/expect.hpp"

namespace tendril::testing {
namespace {

struct Plain {
  Tensor w;
};

Tensor plain_loss(const Plain& model, const Tensor& x) { return sum(model.w * x); }

}  // namespace

TEST_CASE("jit sees each way of changing a captured Tensor") {
  Tensor scale = tensor(2.f);
  Tensor spare = tensor(7.f);
  const auto direct = jit([&](const Tensor& x) { return x * scale; });
  const auto copied = jit([&](const Tensor& x) { return plain_loss({scale}, x); });
  const auto read = jit([&](const Tensor& x) { return x * scale.item<double>(); });
  const auto nested = jit([&](const Tensor& x) { return direct(x); });
  const auto expect_scale = [&](double expected) {
    const Tensor one = tensor(1.f);
    for (const Tensor& found : {direct(one), copied(one), read(one), nested(one)}) {
      expect_values(found, {}, {expected});
    }
  };
  expect_scale(2);
  scale = tensor(5.f);
  expect_scale(5);
  scale += 1;
  expect_scale(6);
  std::swap(scale, spare);
  expect_scale(7);
  const Tensor kept = std::move(scale);
  scale = kept + 1;
  expect_scale(8);
}

TEST_CASE("jit sees a captured container being replaced") {
  std::vector<Tensor> list{tensor(2.f)};
  auto owned = std::make_unique<Tensor>(tensor(3.f));
  const auto f = jit([&](const Tensor& x) { return x * list[0] * *owned; });
  expect_values(f(tensor(1.f)), {}, {6});
  list = std::vector{tensor(5.f)};
  expect_values(f(tensor(1.f)), {}, {15});
  owned = std::make_unique<Tensor>(tensor(7.f));
  expect_values(f(tensor(1.f)), {}, {35});
}

TEST_CASE("to use a captured Tensor elsewhere costs no recording") {
  const Tensor scale = tensor({2.f});
  int recordings = 0;
  const auto inner = jit([&](const Tensor& x) { return std::pair(x * scale, tensor({1.f})); });
  const auto f = jit([&](const Tensor& x) {
    ++recordings;
    Tensor local = scale;
    local = std::move(local).at(0).add(1);
    return inner(x).first * grad(plain_loss)(Plain{scale}, local).w * tensor({1.f});
  });
  for (int call = 0; call < 3; ++call) {
    Tensor copy = scale;
    copy = f(copy);
    expect_values(copy, {1}, {12});
  }
  CHECK(recordings == 1);
}

TEST_CASE("a jitted step trains a captured struct of plain tensors") {
  Plain model{ones({2})};
  const optim::SGD sgd(model, {.learning_rate = 0.25});
  const auto step = jit([&](const Tensor& x) { sgd.update(model, grad(plain_loss)(model, x)); });
  std::vector<Plain> layers{{ones({2})}};
  const auto replace = jit(
      [&](const Tensor& x) { layers = tree::map([&](const Tensor& w) { return w - x; }, layers); });
  Tensor table = tensor({0.f, 0.f});
  const auto count = jit([&](const Tensor& i) { table = std::move(table).at(i).add(1); });
  for (int call = 0; call < 3; ++call) {
    step(ones({2}));
    replace(ones({2}));
    count(tensor(1));
  }
  expect_values(model.w, {2}, {0.25, 0.25});
  expect_values(layers[0].w, {2}, {-2, -2});
  expect_values(table, {2}, {0, 3});
}

TEST_CASE("a jitted function that does not finish leaves its captured Tensors as they were") {
  Tensor total = tensor(1.f);
  const auto f = jit([&](const Tensor& i, bool throws) {
    total += tensor({1.f, 2.f})[i];
    if (throws) {
      throw std::runtime_error("stop");
    }
  });
  CHECK_THROWS_AS(f(tensor(0), true), std::runtime_error);
  CHECK_THROWS_AS(f(tensor(9), false), IndexError);
  static_cast<void>(f.program(tensor(0), false));
  expect_values(total, {}, {1});
  f(tensor(1), false);
  expect_values(total, {}, {3});
}

TEST_CASE("jit sees a change of a captured Static, and of a layer's settings") {
  Static<double> gain = 2.0;
  const auto amplify = jit([&](const Tensor& x) { return x * gain; });
  expect_values(amplify(tensor(1.f)), {}, {2});
  gain = 3.0;
  expect_values(amplify(tensor(1.f)), {}, {3});

  const Rngs rngs(0);
  nn::LayerNorm norm(4);
  nn::Conv conv(4, 4, 1, rngs);
  nn::MultiHeadAttention attention(4, 2, rngs);
  const auto model = [&](const Tensor& x) { return attention(conv(norm(x))); };
  const auto jitted = jit(model);
  const Tensor x = random::normal(random::key(0), {6, 4});
  expect_close(jitted(x), model(x), 1e-5);
  norm.eps = 10.0;
  expect_close(jitted(x), model(x), 1e-5);
  conv.stride = 2;
  expect_close(jitted(x), model(x), 1e-5);
  attention.causal = true;
  expect_close(jitted(x), model(x), 1e-5);
}

TEST_CASE("jit sees a change of a layer's settings when it runs only a copy of the layer") {
  struct Model {
    nn::Conv conv;
    nn::MultiHeadAttention attention;
    nn::GatedMLP mlp;
  };
  const Rngs rngs(0);
  Model model{{4, 4, 1, rngs}, {4, 2, rngs}, {4, 8, rngs}};
  Model spare = model;
  const auto loss = [](const Model& m, const Tensor& x) {
    return sum(square(m.mlp(m.attention(m.conv(x)))));
  };
  const auto through = GENERATE(as<std::string>(), "grad", "cast", "a copy", "an assignment");
  CAPTURE(through);
  int runs = 0;
  const auto function = [&](const Tensor& x) {
    ++runs;
    if (through == "grad") {
      return grad(loss)(model, x).conv.weight.value();
    }
    if (through == "cast") {
      return loss(nn::cast(model, float64), x);
    }
    Model copy = through == "a copy" ? model : spare;
    if (through == "an assignment") {
      copy = model;
    }
    return loss(copy, x);
  };
  const auto jitted = jit(function);
  const Tensor x = random::normal(random::key(0), {6, 4});
  const auto expect_one_more_recording = [&] {
    const Tensor eager = function(x);
    runs = 0;
    expect_close(jitted(x), eager, 1e-4);
    expect_close(jitted(x), eager, 1e-4);
    CHECK(runs == 1);
  };
  expect_one_more_recording();
  model.conv.stride = 2;
  expect_one_more_recording();
  model.attention.causal = true;
  expect_one_more_recording();
  model.mlp.activation = relu;
  expect_one_more_recording();
  // It drops every weight, so that the result does not depend on a draw.
  model.attention.dropout.emplace(1.0, rngs);
  expect_one_more_recording();
}

TEST_CASE("a function that changes a layer's setting after using it gets the warning") {
  nn::Conv conv(1, 1, 1, Rngs(0));
  const auto f = jit([&](const Tensor& x) {
    conv.stride = 2;
    Tensor y = conv(x);
    conv.stride = 1;
    return y;
  });
  const CapturedStream errors(std::cerr);
  for (int call = 0; call < 8; ++call) {
    CHECK(f(ones({6, 1})).shape() == Shape{3, 1});
  }
  CHECK(errors.text().find("a setting that it captures") != std::string::npos);
}

TEST_CASE("a transformed model follows the mode of the original, even after that has gone") {
  auto model = std::make_unique<nn::Dropout>(0.5, Rngs(0));
  const auto jitted = jit(*model);
  const auto mapped = vmap(*model);
  const auto both = jit(mapped);
  const Tensor x = ones({2, 64});
  const auto expect_dropping = [&](bool drops) {
    for (const Tensor& y : {jitted(x), mapped(x), both(x)}) {
      CHECK(tree::equal(y, x) != drops);
    }
  };
  expect_dropping(true);
  nn::eval(*model);
  expect_dropping(false);
  nn::train(*model);
  expect_dropping(true);
  nn::eval(*model);
  model.reset();
  expect_dropping(false);
}

}  // namespace tendril::testing
