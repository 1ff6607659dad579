// Layers under vmap, scan and jit.

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <tendril/nn.hpp>

#include "support/catch.hpp"
#include "support/expect.hpp"

namespace tendril::testing {
namespace {

using Block = nn::Sequential<nn::Linear, nn::BatchNorm, nn::Dropout>;

Block make_block(const Rngs& rngs) {
  return Block{nn::Linear(8, 8, rngs), nn::BatchNorm(8, {.momentum = 0.5}), nn::Dropout(0.5, rngs)};
}

template <class Make>
auto make_stack(const Make& make, int count) {
  const Rngs rngs(0);
  const auto guard = split_rngs(rngs, count);
  return vmap(make)(rngs);
}

/// The members of `make_stack(make_block, count)`, each made on its own.
std::vector<Block> make_members(int count) {
  std::vector<Block> members;
  for (const Tensor& key : random::split(Rngs(0).next(), count)) {
    members.push_back(make_block(Rngs(key)));
  }
  return members;
}

void expect_stack_of(const std::vector<Block>& members, const Block& stacked) {
  for (const auto& [path, value] : state(stacked)) {
    INFO(path);
    for (std::size_t i = 0; i < members.size(); ++i) {
      expect_close(value[i], state(members[i]).at(path), 1e-5);
    }
  }
}

Tensor make_batch() { return random::normal(random::key(1), {6, 8}); }

Tensor call(const Block& block, const Tensor& x) { return block(x); }

Tensor through(const Block& stacked, const Tensor& x) {
  const auto step = [](const Tensor& h, const Block& block) { return std::pair(block(h), none); };
  return scan(step, x, stacked).first;
}

}  // namespace

TEST_CASE("an ensemble that is made and run under vmap is its members, state and all") {
  const Block ensemble = make_stack(make_block, 3);
  const std::vector members = make_members(3);
  const Tensor x = make_batch();
  const Tensor ys = vmap(call, in_axes(0, none))(ensemble, x);
  expect_close(ys, stack({members[0](x), members[1](x), members[2](x)}), 1e-5);
  expect_stack_of(members, ensemble);
  check_throws<ShapeError>([&] { return ensemble(x); }, {"Linear", "[3, 8, 8]", "vmap"});
}

TEST_CASE("with split_rngs, one Dropout gives each example of a vmap a mask of its own") {
  const nn::Dropout dropout(0.5, Rngs(0));
  const auto each = vmap(&nn::Dropout::operator(), in_axes(0, none));
  const auto guard = split_rngs(dropout, 2);
  const Tensor ys = each(dropout, ones({64}));
  CHECK_FALSE(tree::equal(ys[0], ys[1]));
}

TEST_CASE("a stack of layers under scan is the layers in turn, with and without jit") {
  const Block stacked = make_stack(make_block, 3);
  const std::vector members = make_members(3);
  const Tensor x = make_batch();
  const auto in_turn = [&](const std::vector<Block>& all) { return all[2](all[1](all[0](x))); };
  expect_close(through(stacked, x), in_turn(members), 1e-4);
  expect_close(jit(through)(stacked, x), in_turn(members), 1e-4);

  const Block grads =
      jit(grad([&](const Block& own) { return sum(square(through(own, x))); }))(stacked);
  const std::vector expected =
      grad([&](const auto& all) { return sum(square(in_turn(all))); })(members);
  expect_close(state(grads).at("layers.0.weight")[1], state(expected).at("1.layers.0.weight"),
               1e-3);
  expect_stack_of(members, stacked);
}

TEST_CASE("under jit Dropout differs from call to call, just as it does without") {
  const nn::Dropout dropout(0.5, Rngs(0));
  const nn::Dropout plain(0.5, Rngs(0));
  const Tensor x = ones({64});
  const auto captured = jit([&] { return dropout(x); });
  const auto passed = jit(&nn::Dropout::operator());
  const std::vector ys{captured(), captured(), passed(dropout, x), passed(dropout, x)};
  for (const Tensor& y : ys) {
    CHECK(tree::equal(y, plain(x)));
  }
  CHECK_FALSE(tree::equal(ys[0], ys[1]));
  CHECK(captured.cache_size() == 1);
  CHECK(passed.cache_size() == 1);
}

TEST_CASE("jit follows train and eval, whether the model is passed or captured") {
  Block model = make_block(Rngs(0));
  Block plain = make_block(Rngs(0));
  const Tensor x = make_batch();
  const auto captured = jit([&] { return model(x); });
  const auto passed = jit(call);
  for (const bool training : {true, false, true, false}) {
    nn::train(std::tie(model, plain), training);
    expect_close(captured(), plain(x), 1e-5);
    expect_close(passed(model, x), plain(x), 1e-5);
  }
  CHECK(std::get<2>(model.layers).stream.count().item<int>() == 4);
  CHECK(captured.cache_size() == 2);
  CHECK(passed.cache_size() == 2);
}

TEST_CASE("jit follows what a captured Sequential applies, and records once for each change") {
  using Inner = nn::Sequential<nn::Linear, nn::Activation>;
  using Model = nn::Sequential<nn::Activation, std::vector<nn::Activation>,
                               std::optional<nn::Activation>, Inner>;
  Model model{relu, {square}, std::nullopt, Inner{nn::Linear(2, 2, Rngs(0)), tanh}};
  std::get<1>(model.layers).reserve(2);
  const auto through = GENERATE(as<std::string>(), "itself", "a copy", "grad");
  CAPTURE(through);
  int runs = 0;
  const auto function = [&](const Tensor& x) {
    ++runs;
    if (through == "grad") {
      const auto loss = [](const Model& m, const Tensor& input) { return sum(m(input)); };
      return std::get<0>(std::get<Inner>(grad(loss)(model, x).layers).layers).weight.value();
    }
    return through == "a copy" ? Model(model)(x) : model(x);
  };
  const auto jitted = jit(function);
  const Tensor x = tensor({-0.5F, 0.25F});
  const auto expect_one_more_recording = [&] {
    const Tensor eager = function(x);
    runs = 0;
    expect_close(jitted(x), eager, 1e-5);
    expect_close(jitted(x), eager, 1e-5);
    CHECK(runs == 1);
  };
  expect_one_more_recording();
  std::get<0>(model.layers) = sigmoid;
  expect_one_more_recording();
  std::get<1>(model.layers).push_back(sin);
  expect_one_more_recording();
  std::get<2>(model.layers) = exp;
  expect_one_more_recording();
  std::get<1>(std::get<Inner>(model.layers).layers) = cos;
  expect_one_more_recording();
  std::get<1>(model.layers).clear();
  expect_one_more_recording();
}

TEST_CASE("jit notices that a captured Sequential of functions alone has gone") {
  using Model = nn::Sequential<nn::Activation>;
  auto model = std::make_unique<Model>(relu);
  const auto f = jit([&](const Tensor& x) { return (*model)(x); });
  expect_values(f(tensor(-2.F)), {}, {0});
  model = std::make_unique<Model>(square);
  expect_values(f(tensor(-2.F)), {}, {4});
}

TEST_CASE("jit follows a std::function in a captured Sequential") {
  nn::Sequential<std::function<Tensor(Tensor)>> model{relu};
  const auto f = jit([&](const Tensor& x) { return model(x); });
  expect_values(f(tensor(-2.F)), {}, {0});
  std::get<0>(model.layers) = square;
  expect_values(f(tensor(-2.F)), {}, {4});
  std::get<0>(model.layers) = [](const Tensor& x) { return x + 1; };
  expect_values(f(tensor(-2.F)), {}, {-1});
}

TEST_CASE("grad takes a Sequential that cannot be copied, or that is only a container") {
  const Rngs rngs(0);
  const auto twice = [&] {
    return nn::Linear(1, 1, rngs, {.bias = false, .weight_init = nn::init::constant(2)});
  };
  nn::Sequential model{std::make_unique<nn::Linear>(twice()), relu};
  const auto slope = jit([&](const Tensor& x) {
    const auto grads = grad([&](const auto& own) { return sum(own(x)); })(model);
    return std::get<0>(grads.layers)->weight.value();
  });
  expect_values(slope(tensor({3.F})), {1, 1}, {3});
  std::get<1>(model.layers) = square;
  expect_values(slope(tensor({3.F})), {1, 1}, {36});

  const nn::Sequential parts{twice(), nn::GRUCell(1, 1, rngs)};
  const auto first = [](const auto& own) { return sum(std::get<0>(own.layers)(ones({1}))); };
  expect_values(std::get<0>(grad(first)(parts).layers).weight.value(), {1, 1}, {1});
}

TEST_CASE("jit records once for Sequentials that are passed or that the function makes") {
  int runs = 0;
  const auto f = jit([&](const nn::Sequential<nn::Activation>& passed, const Tensor& x) {
    ++runs;
    return nn::Sequential<nn::Activation>{square}(passed(x));
  });
  for (int call = 0; call < 3; ++call) {
    expect_values(f(nn::Sequential<nn::Activation>{relu}, tensor({-1.F, 2.F})), {2}, {0, 4});
  }
  CHECK(runs == 1);
  // Otherwise every Tensor would be slower to copy.
  CHECK_FALSE(tree::detail::is_observed());
}

TEST_CASE("one recording of jit decodes every position, and a full cache is an error") {
  nn::MultiHeadAttention layer(8, 2, Rngs(0), {.causal = true});
  const Tensor x = make_batch();
  const auto step = jit([&](const Tensor& piece) { return layer(piece); });
  const Tensor whole = step(x);
  nn::start_decoding(layer, {.max_length = 6});
  std::vector<Tensor> ys;
  for (const Tensor& piece : split(x, {3, 4, 5})) {
    ys.push_back(step(piece));
  }
  expect_close(concat(ys), whole, 1e-5);
  CHECK(step.cache_size() == 3);
  CHECK_THROWS_AS(step(x[slice(0, 1)]), IndexError);
  CHECK(layer.cache.length.value().item<int>() == 6);
  nn::stop_decoding(layer);
  expect_close(step(x), whole);
}

TEST_CASE("each layer of a stack under scan decodes with a cache of its own") {
  using Layer = nn::MultiHeadAttention;
  Layer stacked =
      make_stack([](const Rngs& rngs) { return Layer(8, 2, rngs, {.causal = true}); }, 2);
  const auto run = [&](const Tensor& x) {
    const auto step = [](const Tensor& h, const Layer& layer) { return std::pair(layer(h), none); };
    return scan(step, x, stacked).first;
  };
  const Tensor x = make_batch();
  const Tensor whole = run(x);
  nn::start_decoding(stacked, {.max_length = 8});
  expect_close(run(x[slice(0, 4)]), whole[slice(0, 4)], 1e-5);
  expect_close(jit(run)(x[slice(4, 6)]), whole[slice(4, 6)], 1e-5);
}

TEST_CASE("a recurrent cell is a body for scan") {
  const nn::LSTMCell cell(8, 3, Rngs(0));
  const Tensor xs = make_batch();
  nn::LSTMState expected = cell.initial_state();
  for (const Tensor& x : xs) {
    expected = cell(expected, x).first;
  }
  const auto [last, ys] = jit([&] { return scan(cell, cell.initial_state(), xs); })();
  expect_close(last.cell, expected.cell, 1e-5);
  expect_close(ys[-1], expected.hidden, 1e-5);
}

}  // namespace tendril::testing
