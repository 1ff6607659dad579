#include <cmath>
#include <memory>
#include <numbers>
#include <string>
#include <variant>
#include <vector>

#include <tendril/nn.hpp>

#include "support/catch.hpp"
#include "support/deferred_device.hpp"
#include "support/expect.hpp"
#include "support/folder.hpp"

namespace tendril::testing {
namespace {

using Paths = std::vector<std::string>;

struct Zoo {
  nn::Linear linear;
  nn::Embedding embedding;
  nn::Conv conv;
  nn::LayerNorm layer_norm;
  nn::RMSNorm rms_norm;
  nn::BatchNorm batch_norm;
  nn::Dropout dropout;
  nn::MultiHeadAttention attention;
  nn::GRUCell gru;
  nn::LSTMCell lstm;

  Tensor operator()(const Tensor& ids) const {
    const Tensor x = dropout(batch_norm(rms_norm(layer_norm(conv(linear(embedding(ids)))))));
    const Tensor last = attention(x)[-1];
    return lstm(lstm.initial_state(), gru(gru.initial_state(), last).second).second;
  }
};

Zoo make_zoo(int seed, DType dtype = float32) {
  const Rngs rngs(seed);
  return {{4, 4, rngs, {.dtype = dtype}},
          {5, 4, rngs, {.dtype = dtype}},
          {4, 4, {2}, rngs, {.padding = Padding::same(), .dtype = dtype}},
          nn::LayerNorm(4, {.dtype = dtype}),
          nn::RMSNorm(4, {.dtype = dtype}),
          nn::BatchNorm(4, {.dtype = dtype}),
          {0.25, rngs},
          {4, 2, rngs, {.dtype = dtype}},
          {4, 3, rngs, {.dtype = dtype}},
          {3, 2, rngs, {.dtype = dtype}}};
}

}  // namespace

TEST_CASE("every layer keeps its dtype, and running statistics are at least float32") {
  const DType dtype = GENERATE(bfloat16, float64);
  const Zoo zoo = make_zoo(0, dtype);
  CHECK(zoo(tensor({1, 4, 2})).dtype() == dtype);
  for (const auto& [path, value] : state(zoo, of_kind<Param>)) {
    CHECK(value.dtype() == dtype);
  }
  CHECK(zoo.batch_norm.mean.value().dtype() == (dtype == float64 ? float64 : float32));
}

TEST_CASE("layers are made on the default device, and compute there what they do on the CPU") {
  const Tensor ids = tensor({1, 4, 2});
  const Zoo zoo = [] {
    const DefaultDevice there(deferred_device());
    return make_zoo(0);
  }();
  for (const auto& [path, value] : state(zoo)) {
    CHECK(value.device() == deferred_device());
  }
  expect_close(zoo(ids.to(deferred_device())).to(cpu), make_zoo(0)(ids), 1e-5);
}

TEST_CASE("a saved model goes on bit for bit, its random streams and statistics included") {
  const Folder folder;
  const Tensor ids = tensor({1, 4, 2});
  const Zoo zoo = make_zoo(0);
  static_cast<void>(zoo(ids));
  io::save(folder / "zoo.safetensors", zoo);
  Zoo other = make_zoo(1);
  io::load_into(folder / "zoo.safetensors", other);
  CHECK(tree::equal(other(ids), zoo(ids)));
  CHECK(tree::equal(state(other), state(zoo)));
}

TEST_CASE("eval reaches every layer, after which nothing is dropped, drawn or learnt") {
  Zoo zoo = make_zoo(0);
  auto nested = std::vector{std::make_shared<nn::Dropout>(0.5, Rngs(0))};
  nn::eval(std::tie(zoo, nested));
  const State before = state(zoo);
  static_cast<void>(zoo(tensor({1, 4, 2})));
  CHECK(tree::equal(state(zoo), before));
  expect_values((*nested[0])(ones({4})), {4}, {1, 1, 1, 1});

  nn::train(zoo);
  static_cast<void>(zoo(tensor({1, 4, 2})));
  CHECK(zoo.dropout.stream.count().item<int>() == 1);
  CHECK_FALSE(tree::equal(zoo.batch_norm.mean.value(), before.at("batch_norm.mean")));
}

TEST_CASE("Dropout at rates 0 and 1 keeps all and nothing, with finite gradients") {
  const Tensor x = tensor({1.f, INFINITY});
  const nn::Dropout all(1, Rngs(0));
  CHECK(tree::equal(nn::Dropout(0, Rngs(0))(x), x));
  expect_values(all(x), {2}, {0, 0});
  expect_values(grad([&](const Tensor& at) { return sum(all(at)); })(x), {2}, {0, 0});
}

TEST_CASE("a parameter that the options leave out has no value and no effect") {
  const Tensor x = tensor({{1.f, 3.f}, {3.f, 9.f}});
  const nn::LayerNorm layer(2, {.eps = 0, .scale = false, .bias = false});
  const nn::BatchNorm batch(2, {.eps = 0, .scale = false, .bias = false});
  CHECK(state(std::tie(layer, batch), of_kind<Param>).empty());
  expect_values(layer(x), {2, 2}, {-1, 1, -1, 1});
  expect_values(batch(x), {2, 2}, {-1, -1, 1, 1});
  expect_values(batch(x + 40000), {2, 2}, {-1, -1, 1, 1});

  const nn::Linear linear(2, 1, Rngs(0), {.bias = false});
  const nn::Linear grads = grad([&](const nn::Linear& own) { return sum(own(x)); })(linear);
  expect_values(grads.weight.value(), {2, 1}, {4, 12});
  CHECK_FALSE(grads.bias.has_value());
}

TEST_CASE("Sequential applies layers, functions and containers of them in turn") {
  const auto times = [](double factor) {
    return nn::Linear(1, 1, Rngs(0), {.bias = false, .weight_init = nn::init::constant(factor)});
  };
  using Step = std::variant<nn::Linear, nn::Activation>;
  const nn::Sequential model{times(2), relu, [](const Tensor& x) { return x + 1; },
                             std::vector<Step>{times(3), square}, std::optional<nn::Dropout>()};
  const Tensor x = tensor({{1.f}, {-1.f}});
  expect_values(model(x), {2, 1}, {81, 9});
  const State grads = state(grad([&](const auto& own) { return sum(own(x)); })(model));
  CHECK(tree::paths(grads) == Paths{"layers.0.weight", "layers.3.0.weight"});
  expect_values(grads.at("layers.0.weight"), {1, 1}, {54});
}

TEST_CASE("the summary counts a shared weight once, and totals each kind") {
  struct Tied {
    nn::Embedding table;
    Param head = tied(table.weight);
    nn::BatchNorm norm{2, {.scale = false, .bias = false}};
  };
  CHECK(nn::summary(Tied{{512, 2, Rngs(0)}}) ==
        "path                kind    dtype     shape  elements      size\n"
        "table.weight       Param  float32  [512, 2]     1,024     4 KiB\n"
        "norm.mean      BatchStat  float32       [2]         2       8 B\n"
        "norm.variance  BatchStat  float32       [2]         2       8 B\n"
        "total              Param                        1,024     4 KiB\n"
        "total          BatchStat                            4      16 B\n"
        "total                                           1,028  4.02 KiB\n"
        "head is table.weight\n");
}

TEST_CASE("sizes and options that make no layer are errors") {
  const Rngs rngs(0);
  check_throws<ValueError>([&] { return nn::Linear(0, 2, rngs); }, {"Linear", "in", "0"});
  check_throws<DTypeError>([&] { return nn::Embedding(2, 2, rngs, {.dtype = int32}); }, {"int32"});
  check_throws<ValueError>([&] { return nn::Conv(2, 2, {1, 1, 1}, rngs); }, {"[1, 1, 1]"});
  check_throws<ValueError>([&] { return nn::Conv(4, 3, {1}, rngs, {.groups = 2}); }, {"2 groups"});
  check_throws<ValueError>([&] { return nn::Dropout(NAN, rngs); }, {"Dropout", "rate"});
  check_throws<ValueError>([] { return nn::BatchNorm(2, {.momentum = 2}); }, {"momentum"});
  check_throws<ValueError>([] { return nn::RMSNorm(2, {.eps = -1}); }, {"RMSNorm", "eps"});
  check_throws<ValueError>([&] { return nn::MultiHeadAttention(6, 4, rngs); }, {"4 heads", "6"});
  check_throws<ValueError>([&] { return nn::MultiHeadAttention(8, 4, rngs, {.key_heads = 3}); },
                           {"3 key heads"});
  check_throws<ValueError>([&] { return nn::LSTMCell(1, INT64_MAX, rngs); }, {"too many"});
  check_throws<ShapeError>(
      [&] { return nn::Linear(2, 2, rngs, {.bias_init = nn::init::he_normal()}); },
      {"[2]", "bias"});
  const auto wrong = [](const Tensor& /*key*/, const Shape& /*shape*/, DType) { return ones({3}); };
  check_throws<ShapeError>([&] { return nn::Linear(2, 2, rngs, {.weight_init = wrong}); },
                           {"[2, 2]", "[3]"});
}

TEST_CASE("an input that does not fit is an error that names the layer, and changes no state") {
  const Zoo zoo = make_zoo(0);
  const State before = state(zoo);
  const Tensor x = ones({2, 3});
  check_throws<ShapeError>([&] { return zoo.linear(x); }, {"Linear", "[2, 3]", "[..., 4]"});
  check_throws<ShapeError>([&] { return nn::LayerNorm(1)(x); }, {"LayerNorm", "[2, 3]"});
  check_throws<ShapeError>([&] { return zoo.attention(x); }, {"MultiHeadAttention", "[2, 3]"});
  check_throws<ShapeError>([&] { return zoo.batch_norm(ones({4})); }, {"BatchNorm", "eval"});
  check_throws<ShapeError>([&] { return zoo.batch_norm(ones({0, 4})); }, {"[0, 4]"});
  check_throws<ShapeError>([&] { return zoo.gru(ones({3}), ones({2, 4})); }, {"GRUCell", "[2, 3]"});
  check_throws<ShapeError>([&] { return nn::Dropout(0.5, Rngs(0), {.shared_axes = 2})(x); },
                           {"axis 2"});
  check_throws<DTypeError>([&] { return zoo.embedding(x); }, {"Embedding", "float32"});
  CHECK_THROWS_AS(zoo.embedding(tensor({5})), IndexError);
  CHECK(tree::equal(state(zoo), before));
}

TEST_CASE("ignored labels add nothing to a loss, its mean's count or its gradient") {
  const auto loss = [](const Tensor& logits, const Tensor& labels) {
    return nn::crossentropy_loss(logits, labels, {.ignore_label = -100});
  };
  const auto [value, grads] = value_and_grad(loss)(zeros({2, 2}), tensor({-100, 1}));
  expect_values(value, {}, {std::numbers::ln2});
  expect_values(grads, {2, 2}, {0, 0, 0.5, -0.5});
  expect_values(loss(zeros({1, 2}), tensor({-100})), {}, {0});
  check_throws<IndexError>([&] { return loss(zeros({1, 2}), tensor({-1})); }, {"0 to 1"});
}

TEST_CASE("losses stay finite at extreme logits, and do not broadcast") {
  const Tensor masked = tensor({0.f, 0.f, -INFINITY});
  const Tensor shares = tensor({0.5f, 0.5f, 0.f});
  expect_values(nn::crossentropy_loss(masked, shares), {}, {std::numbers::ln2});
  expect_values(nn::kl_div_loss(masked, shares), {}, {0});
  expect_values(nn::binary_crossentropy_loss(tensor({1000.f, -INFINITY}), tensor({false, false})),
                {}, {500});
  expect_values(nn::mse_loss(full({2}, 300, float16), zeros({2}, float16)), {}, {90000});
  expect_values(nn::l1_loss(tensor({1}, uint8), tensor({3}, uint8)), {}, {2});
  expect_values(nn::mse_loss(zeros({0}), zeros({0})), {}, {0});
  check_throws<ShapeError>([] { return nn::mse_loss(ones({3, 1}), ones({3})); },
                           {"mse_loss", "[3, 1]", "[3]"});
}

}  // namespace tendril::testing
