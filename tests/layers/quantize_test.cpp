#include <cmath>
#include <optional>
#include <vector>

#include <tendril/io.hpp>
#include <tendril/nn.hpp>

#include "support/catch.hpp"
#include "support/expect.hpp"
#include "support/folder.hpp"

namespace tendril {
namespace {

using testing::check_throws;
using testing::expect_close;

struct Net {
  nn::Embedding tokens;
  nn::MultiHeadAttention attention;
  nn::Linear head;

  Tensor from_features(const Tensor& x) const { return head(attention(x)); }
  Tensor operator()(const Tensor& ids) const { return tokens.attend(from_features(tokens(ids))); }
};

Net make_net(int seed, DType dtype = float32) {
  const Rngs rngs(seed);
  return {{50, 100, rngs, {.dtype = dtype}},
          {100, 2, rngs, {.causal = true, .dtype = dtype}},
          {100, 100, rngs, {.dtype = dtype, .bias_init = nn::init::normal(0.1)}}};
}

Tensor ids() { return tensor({3, 49, 0, 7}); }
Tensor features() { return random::normal(random::key(5), {4, 100}); }

double relative_error(const Tensor& actual, const Tensor& expected) {
  return std::sqrt(
      (sum(square(actual.astype(float64) - expected)) / sum(square(expected.astype(float64))))
          .item<double>());
}

template <class T>
const T& present(const std::optional<T>& member) {
  if (!member) {
    throw std::bad_optional_access();
  }
  return *member;
}

/// Adapters that add something.
void disturb_adapters(Net& net) {
  State adapters = state(net, of_kind<nn::LoraParam>);
  update(net,
         tree::map(
             [](const Tensor& x) { return x + 0.05 * random::normal(random::key(9), x.shape()); },
             adapters));
}

}  // namespace

TEST_CASE("a quantised model gives what it did within a percent or two, in its dtype") {
  const DType dtype = GENERATE(float32, bfloat16, float16, float64);
  Net net = make_net(0, dtype);
  const Net copy = net;
  const Tensor before = net(ids());
  nn::quantize(net, {.bits = 8});
  CHECK(net(ids()).dtype() == dtype);
  CHECK(relative_error(net(ids()), before) < 0.02);
  CHECK(!net.head.weight.has_value());
  CHECK(present(net.head.quantized).codes.value().dtype() == int8);
  expect_close(copy(ids()), before, 0);

  const Tensor whole = net(ids());
  nn::start_decoding(net, {.max_length = 4});
  CHECK(relative_error(concat({net(ids()[slice(0, 3)]), net(ids()[slice(3, 4)])}), whole) < 0.01);
}

TEST_CASE("each weight is within half a step of its group, whatever the group's size") {
  const DType dtype = GENERATE(float32, bfloat16, float16);
  nn::Embedding table(5, 130, Rngs(0), {.dtype = dtype});
  const Tensor sizes = tensor({1.0, 0.0, 1e-6, 1e3, finfo(dtype).max}).reshape({5, 1});
  const Tensor weights = (sizes * linspace(-1, 1, 130, float64)).astype(dtype);
  table.weight.set(weights);
  nn::quantize(table);
  CHECK(all(isfinite(table(arange(5)))).item<bool>());
  nn::dequantize(table, float64);
  // A scale is rounded to the dtype, and one that is moved off infinity may clip by a step.
  const Tensor bound = sizes / tensor({250, 250, 250, 250, 125}).reshape({5, 1}) +
                       (dtype == float16 ? 0x1p-25 : 0.0);
  CHECK(all(abs(table.weight.value() - weights) <= bound).item<bool>());
}

TEST_CASE("a quantised model has the derivatives of the weights that it stands for") {
  Net net = make_net(0);
  nn::quantize(net);
  Net wide = clone(net);
  nn::dequantize(wide);
  const auto loss = [](const Tensor& x, const Net& model) {
    return sum(sin(model.from_features(x)));
  };
  expect_close(grad(loss)(features(), net), grad(loss)(features(), wide), 2e-3);
  expect_close(jit(grad(loss))(features(), net), grad(loss)(features(), wide), 2e-3);
  const auto by_model = grad([&](const Net& model) { return loss(features(), model); });
  expect_close(by_model(net).head.bias.value(), by_model(wide).head.bias.value(), 2e-3);
  const auto pushed = [](const nn::Linear& layer) {
    return jvp([&](const Tensor& x) { return layer(x); }, features(), cos(features())).second;
  };
  expect_close(pushed(net.head), pushed(wide.head), 2e-3);
  expect_close(vmap([&](const Tensor& x) { return net.head(x); })(features()),
               wide.head(features()), 2e-3);
}

TEST_CASE("a quantised model saves, and loads into one of shapes alone") {
  const testing::Folder folder;
  Net net = make_net(0);
  nn::quantize(net);
  io::save(folder / "net.safetensors", net);
  Net loaded = nn::shapes_only(make_net, 1, float32);
  nn::quantize(loaded);
  io::load_into(folder / "net.safetensors", loaded);
  expect_close(loaded(ids()), net(ids()), 0);

  Net plain = make_net(1);
  check_throws<TreeError>([&] { return io::load_into(folder / "net.safetensors", plain); },
                          {"head.quantized.codes"});
}

TEST_CASE("quantize keeps ties, follows a filter, and takes a stack of layers") {
  std::vector<nn::Linear> layers{{70, 3, Rngs(0)}, {70, 3, Rngs(1)}, {70, 3, Rngs(2)}};
  layers[1].weight = tied(layers[0].weight);
  nn::quantize(layers, {.filter = !at_path("2")});
  CHECK(present(layers[0].quantized).codes.is_same(present(layers[1].quantized).codes));
  CHECK(!layers[2].quantized);
  nn::dequantize(layers);
  CHECK(layers[0].weight.is_same(layers[1].weight));
  CHECK(state(layers).size() == 5);

  nn::Linear stacked(70, 3, Rngs(0), {.bias = false});
  const Tensor weights = random::normal(random::key(0), {2, 70, 3});
  stacked.weight.set(weights);
  nn::quantize(stacked);
  const Tensor x = ones({70});
  CHECK(relative_error(vmap([&](const nn::Linear& layer) { return layer(x); })(stacked),
                       matmul(x, weights)) < 0.02);
}

TEST_CASE("quantize refuses what it cannot do, and changes nothing") {
  Net net = make_net(0);
  check_throws<ValueError>([&] { nn::quantize(net, {.bits = 4}); }, {"bits is 4", "only 8"});
  check_throws<ValueError>([&] { nn::quantize(net, {.filter = nothing}); }, {"no Linear"});
  check_throws<TreeError>([&] { nn::quantize(net, {.filter = at_path("haed")}); }, {"haed"});
  net.tokens.weight.set(net.tokens.weight.value().at(3, 99).set(GENERATE(HUGE_VAL, std::nan(""))));
  check_throws<ValueError>([&] { nn::quantize(net); }, {"[50, 100]", "NaN or infinity"});
  CHECK(!net.head.quantized);

  nn::quantize(net.head);
  net.head.weight.set(zeros({100, 100}));
  check_throws<ValueError>([&] { return net.head(features()); }, {"is quantised", "dequantize"});
}

TEST_CASE("an adapter adds its scaled product to the weight") {
  nn::Linear layer(2, 1, Rngs(0), {.weight_init = nn::init::ones()});
  nn::add_lora(layer, Rngs(1), {.rank = 1, .alpha = 3});
  const Tensor x = tensor({1.F, 10.F});
  expect_close(layer(x), tensor({11.F}));
  present(layer.lora).a.set(tensor({1.F, 2.F}).reshape({2, 1}));
  present(layer.lora).b.set(full({1, 1}, 0.5));
  expect_close(layer(x), tensor({42.5F}));
  nn::merge_lora(layer);
  CHECK(!layer.lora);
  expect_close(layer.weight.value(), tensor({2.5F, 4.F}).reshape({2, 1}));
}

TEST_CASE("training adapters changes nothing else, and merging them keeps the results") {
  const bool quantizes = GENERATE(false, true);
  Net net = make_net(0);
  if (quantizes) {
    nn::quantize(net);
  }
  const Net original = clone(net);
  nn::add_lora(net, Rngs(1), {.rank = 4});
  const auto loss = [](const Net& model) { return mean(square(model(ids()) - 1)); };
  optim::Adam adam(net, {.learning_rate = 0.01, .filter = of_kind<nn::LoraParam>});
  for (int step = 0; step < 30; ++step) {
    adam.update(net, grad(loss, of_kind<nn::LoraParam>)(net));
  }
  CHECK(loss(net).item<double>() < loss(original).item<double>() / 4);
  for (const auto& [path, value] : state(original)) {
    expect_close(state(net).at(path), value, 0);
  }
  const Net copy = net;
  const Tensor tuned = net(ids());
  nn::merge_lora(net);
  expect_close(net(ids()), tuned, 1e-3);
  expect_close(copy(ids()), tuned, 0);
}

TEST_CASE("merging keeps a change that half precision would round away") {
  nn::Linear layer(1, 1, Rngs(0), {.dtype = bfloat16, .weight_init = nn::init::ones()});
  nn::add_lora(layer, Rngs(0), {.rank = 1});
  CHECK(layer(ones({1}, bfloat16)).dtype() == bfloat16);
  present(layer.lora).a.set(ones({1, 1}));
  present(layer.lora).b.set(full({1, 1}, 0x1p-12));
  nn::merge_lora(layer);
  CHECK(layer.weight.value().item<double>() == 1 + 0x1p-12);
}

TEST_CASE("a jitted function notices that its captured model was adapted, merged or quantised") {
  Net net = make_net(0);
  const auto jitted = jit([&](const Tensor& x) { return net(x); });
  const auto through_copy = jit([&](const Tensor& x) { return nn::cast(net, float32)(x); });
  const auto check = [&] {
    expect_close(jitted(ids()), net(ids()), 1e-5);
    expect_close(through_copy(ids()), net(ids()), 1e-5);
  };
  check();
  nn::add_lora(net, Rngs(1));
  disturb_adapters(net);
  check();
  present(net.head.lora).scale.set(tensor(3.F));
  check();
  nn::merge_lora(net);
  check();
  nn::quantize(net);
  check();
}

TEST_CASE("adapters are saved and loaded, and a second one is refused") {
  const testing::Folder folder;
  Net net = make_net(0);
  nn::add_lora(net, Rngs(1), {.filter = path_contains("query")});
  CHECK(state(net, of_kind<nn::LoraParam>).size() == 2);
  disturb_adapters(net);
  io::save(folder / "adapters.npz", state(net, path_contains("lora")));
  Net loaded = make_net(0);
  nn::add_lora(loaded, Rngs(2), {.alpha = 1, .filter = path_contains("query")});
  io::load_into(folder / "adapters.npz", loaded, {.allow_missing = true});
  expect_close(loaded(ids()), net(ids()), 0);

  check_throws<ValueError>([&] { nn::add_lora(net, Rngs(1)); }, {"has an adapter already"});
  CHECK(!net.head.lora);
  check_throws<ValueError>([&] { nn::add_lora(net.head, Rngs(1), {.rank = 0}); }, {"rank"});
  check_throws<ValueError>([&] { nn::add_lora(net.head, Rngs(1), {.alpha = -1}); }, {"alpha"});
}

}  // namespace tendril
