// Layers, initialisers and losses against scripts/fixtures/layers.py.

#include <map>
#include <string>
#include <vector>

#include <tendril/nn.hpp>

#include "support/catch.hpp"
#include "support/expect.hpp"
#include "support/fixtures.hpp"

namespace tendril::testing {
namespace {

constexpr double kTolerance = 5e-5;

const Tensor& fixture(const std::string& name) {
  static const State arrays = io::load(test_file("fixtures/layers.npz"));
  return arrays.at(name);
}

/// The fixtures under `prefix`, at the paths of `like`.
State fixtures_like(const std::string& prefix, const State& like) {
  return tree::map_with_path(
      [&](const std::string& path, const Tensor& /*own*/) { return fixture(prefix + path); }, like);
}

void expect_state(const State& actual, const std::string& prefix) {
  for (const auto& [path, value] : actual) {
    INFO(prefix << path);
    expect_close(value, fixture(prefix + path), kTolerance);
  }
}

using Forward = std::function<Tensor(const State& params, const Tensor& x)>;

void check_forward(const std::string& name, const State& own, const Forward& forward) {
  INFO(name);
  const auto [y, pullback] =
      vjp(forward, fixtures_like(name + ".params.", own), fixture(name + ".x"));
  const auto [grads, dx] = pullback(fixture(name + ".dy"));
  expect_close(y, fixture(name + ".y"), kTolerance);
  expect_close(dx, fixture(name + ".dx"), kTolerance);
  expect_state(grads, name + ".grads.");
}

/// Checks the result and all gradients with the fixture's parameters, which the layer then keeps.
template <class Layer, class Run>
void check_layer(const std::string& name, const Layer& layer, const Run& run) {
  check_forward(name, state(layer, of_kind<Param>), [&](const State& params, const Tensor& x) {
    update(layer, params);
    return run(layer, x);
  });
}

template <class Layer>
void check_layer(const std::string& name, const Layer& layer) {
  check_layer(name, layer, [](const Layer& same, const Tensor& x) { return same(x); });
}

/// The same for a layer that also starts with Flax's parameters.
template <class Layer>
void check_new_layer(const std::string& name, const Layer& layer) {
  expect_state(state(layer, of_kind<Param>), name + ".first.");
  check_layer(name, layer);
}

template <class Cell>
Tensor unrolled(const Cell& cell, const Tensor& xs) {
  auto carried = cell.initial_state({xs.shape()[1]});
  std::vector<Tensor> ys;
  for (const Tensor& x : xs) {
    std::tie(carried, ys.emplace_back()) = cell(carried, x);
  }
  return stack(ys);
}

}  // namespace

TEST_CASE("Linear, Embedding and Conv start, compute and differentiate as Flax's do") {
  check_new_layer("linear", nn::Linear(4, 3, Rngs(0)));
  check_new_layer("embedding", nn::Embedding(5, 3, Rngs(0)));
  check_layer("attend", nn::Embedding(5, 3, Rngs(0)),
              [](const nn::Embedding& layer, const Tensor& x) { return layer.attend(x); });
  check_new_layer("conv1d", nn::Conv(4, 6, {3}, Rngs(0), {.dilation = 2, .bias = false}));
  check_new_layer("conv2d", nn::Conv(4, 6, {3, 2}, Rngs(0),
                                     {.stride = 2, .padding = Padding::same(), .groups = 2}));
}

TEST_CASE("the normalisations match Flax's, running statistics included") {
  check_new_layer("layer_norm", nn::LayerNorm(5, {.eps = 1e-2}));
  check_new_layer("rms_norm", nn::RMSNorm(5, {.eps = 1e-2}));
  nn::BatchNorm norm(3, {.momentum = 0.9});
  check_new_layer("batch_norm", norm);
  nn::eval(norm);
  check_layer("batch_norm_eval", norm);
  expect_state(state(norm, of_kind<BatchStat>), "batch_norm.");
}

TEST_CASE("Dropout drops the elements that Flax's does") {
  check_layer("dropout", nn::Dropout(0.25, Rngs(0)));
  check_layer("shared", nn::Dropout(0.5, Rngs(0), {.shared_axes = 0}));
}

TEST_CASE("self-attention, causal attention and cross-attention match Flax's") {
  check_layer("attention", nn::MultiHeadAttention(6, 2, Rngs(0)));
  check_layer("causal", nn::MultiHeadAttention(6, 2, Rngs(0), {.causal = true}));
  check_layer(
      "cross",
      nn::MultiHeadAttention(6, 2, Rngs(0),
                             {.head_width = 4, .context_features = 4, .bias = false}),
      [](const auto& layer, const Tensor& x) { return layer(x, fixture("cross.context")); });
}

TEST_CASE("the recurrent cells match Flax's over several steps") {
  const nn::GRUCell gru(3, 4, Rngs(0));
  expect_state(state(gru), "gru.first.");
  check_layer("gru", gru, unrolled<nn::GRUCell>);
  check_layer("lstm", nn::LSTMCell(3, 4, Rngs(0)), unrolled<nn::LSTMCell>);
}

TEST_CASE("the initialisers give JAX's values") {
  using namespace nn::init;
  const std::map<std::string, nn::Initializer> all{
      {"lecun_normal", lecun_normal()},
      {"lecun_uniform", lecun_uniform()},
      {"glorot_normal", glorot_normal()},
      {"glorot_uniform", glorot_uniform()},
      {"he_normal", he_normal()},
      {"he_uniform", he_uniform()},
      {"normal", normal(0.5)},
      {"uniform", uniform(0, 0.5)},
      {"truncated_normal", truncated_normal(0.5)},
      {"fan_out", variance_scaling({3, Fan::out, Distribution::normal})},
      {"orthogonal", orthogonal(2)}};
  const Tensor key = random::key(1);
  for (const auto& [name, make] : all) {
    INFO(name);
    expect_close(make(key, {2, 3, 4}, float32), fixture("init." + name), kTolerance);
    expect_close(make(key, {2, 3, 4}, bfloat16), fixture("init." + name).astype(bfloat16), 1e-2);
  }
  expect_close(orthogonal()(key, {2, 5}, float32), fixture("init.wide"), kTolerance);
}

TEST_CASE("the losses match Optax's under each reduction") {
  using nn::Reduction;
  using Loss = std::function<Tensor(const Tensor&, Reduction)>;
  const Tensor targets = fixture("loss.targets");
  const Tensor shares = softmax(targets);
  const Tensor labels = tensor({3, 0, 1});
  const auto plain = [](auto* loss, const Tensor& against) -> Loss {
    return [=](const Tensor& x, Reduction how) { return loss(x, against, {.reduction = how}); };
  };
  const auto smoothed = [](const Tensor& against) -> Loss {
    return [=](const Tensor& x, Reduction how) {
      return nn::crossentropy_loss(x, against, {.label_smoothing = 0.2, .reduction = how});
    };
  };
  const std::vector<std::pair<std::string, Loss>> all{
      {"mse", plain(nn::mse_loss, targets)},
      {"l1", plain(nn::l1_loss, targets)},
      {"huber",
       [&](const Tensor& x, Reduction how) { return nn::huber_loss(x, targets, {1.5, how}); }},
      {"hinge", plain(nn::hinge_loss, sign(targets))},
      {"binary", plain(nn::binary_crossentropy_loss, shares)},
      {"labels", plain(nn::crossentropy_loss, labels)},
      {"shares", plain(nn::crossentropy_loss, shares)},
      {"smoothed", smoothed(labels)},
      {"smoothed", smoothed(one_hot(labels, 4))},
      {"kl", plain(nn::kl_div_loss, shares)}};
  const Tensor x = fixture("loss.x");
  for (const auto& [name, loss] : all) {
    INFO(name);
    const Tensor y = fixture("loss." + name + ".y");
    expect_close(loss(x, Reduction::none), y, kTolerance);
    expect_close(loss(x, Reduction::mean), mean(y), kTolerance);
    expect_close(grad(loss)(x, Reduction::sum), fixture("loss." + name + ".dx"), kTolerance);
  }
}

}  // namespace tendril::testing
