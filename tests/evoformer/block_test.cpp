// The Evoformer block against scripts/fixtures/evoformer.py, and under the transforms.

#include <functional>
#include <string>

#include <tendril/nn/evoformer.hpp>
#include <tendril/tendril.hpp>

#include "support/catch.hpp"
#include "support/expect.hpp"
#include "support/fixtures.hpp"

namespace tendril::testing {
namespace {

using nn::EvoformerBlock;
using nn::EvoformerMasks;
using nn::MsaAndPair;

nn::EvoformerOptions small(DType dtype = float32) {
  return {.msa_features = 10,
          .pair_features = 7,
          .msa_heads = 3,
          .pair_heads = 2,
          .head_width = 4,
          .outer_features = 6,
          .triangle_features = 9,
          .transition_factor = 2,
          .zero_init = false,
          .dtype = dtype};
}

const Tensor& fixture(const std::string& name) {
  static const State arrays = io::load(test_file("fixtures/evoformer.npz"));
  return arrays.at(name);
}

MsaAndPair both(const std::string& prefix, DType dtype = float32) {
  return {fixture(prefix + "msa").astype(dtype), fixture(prefix + "pair").astype(dtype)};
}

EvoformerMasks masks_of(const std::string& name) {
  return {fixture(name + ".msa_mask"), fixture(name + ".pair_mask")};
}

/// With the fixture's weights, and in training with its dropout masks.
EvoformerBlock fixture_block(bool training, DType dtype = float32) {
  EvoformerBlock block(Rngs(0), small(dtype));
  State params = state(block, of_kind<Param>);
  for (const auto& [path, own] : State(params)) {
    REQUIRE(own.shape() == fixture("params." + path).shape());
    params.set(path, fixture("params." + path).astype(own.dtype()));
  }
  update(block, params);
  reseed(block.row_dropout, 1);
  reseed(block.outgoing_dropout, 5);
  reseed(block.incoming_dropout, 6);
  reseed(block.starting_dropout, 7);
  reseed(block.ending_dropout, 8);
  if (!training) {
    nn::eval(block);
  }
  return block;
}

MsaAndPair call(const EvoformerBlock& block, const MsaAndPair& x, const EvoformerMasks& masks) {
  return block(x, masks);
}

Tensor pulled_back(const MsaAndPair& y) {
  const MsaAndPair cotangent = both("cotangent.", y.msa.dtype());
  return sum(y.msa * cotangent.msa) + sum(y.pair * cotangent.pair);
}

/// The gradients and the outputs, under the fixture's names.
State results(const EvoformerBlock& block, const MsaAndPair& x, const EvoformerMasks& masks) {
  const auto [y, pullback] =
      vjp([&](const EvoformerBlock& b, const MsaAndPair& in) { return b(in, masks); }, block, x);
  const auto [grads, dx] = pullback(both("cotangent.", x.msa.dtype()));
  State all;
  for (const auto& [path, value] : state(grads, of_kind<Param>)) {
    all.set("grads." + path, value);
  }
  all.set("grads.msa", dx.msa);
  all.set("grads.pair", dx.pair);
  all.set("msa", y.msa);
  all.set("pair", y.pair);
  return all;
}

double length_of(const Tensor& x) { return sqrt(sum(square(x.astype(float64)))).item<double>(); }

/// Of an error's length, over the expected length or 1 if that is more: the softmax cancels the
/// gradient of a shift of the pair bias.
struct Tolerance {
  double outputs;
  double gradients;
};

constexpr Tolerance kSingle{2e-6, 2e-5};

void expect_fixture(const State& actual, const std::string& name, DType dtype = float32,
                    const Tolerance& tolerance = kSingle) {
  CHECK(actual.size() == 97);
  const std::string prefix = name + '.';
  for (const auto& [path, value] : actual) {
    INFO(prefix << path << " in " << dtype);
    const Tensor expected = fixture(prefix + path).astype(float64);
    REQUIRE(value.shape() == expected.shape());
    CHECK(value.dtype() == dtype);
    const double error = length_of(value - expected) / std::max(length_of(expected), 1.0);
    CHECK(error <= (path.starts_with("grads.") ? tolerance.gradients : tolerance.outputs));
  }
}

void check_case(const std::string& name, DType dtype, const Tolerance& tolerance) {
  const EvoformerBlock block = fixture_block(name == "train", dtype);
  expect_fixture(results(block, both("", dtype), masks_of(name)), name, dtype, tolerance);
}

void expect_both(const MsaAndPair& actual, const MsaAndPair& expected, double tolerance = 1e-4) {
  expect_close(actual.msa, expected.msa, tolerance);
  expect_close(actual.pair, expected.pair, tolerance);
}

}  // namespace

TEST_CASE("the block's outputs and gradients match PyTorch's, with dropout and with padding") {
  for (const char* name : {"eval", "train", "padded"}) {
    check_case(name, float64, {1e-7, 1e-7});
    check_case(name, float32, kSingle);
  }
}

TEST_CASE("in a half type the block's errors are at most twice PyTorch's in that type") {
  for (const std::string name : {"eval", "train"}) {
    for (const DType dtype : {bfloat16, float16}) {
      const Tensor most = 2 * fixture(name + '.' + std::string(to_string(dtype)) + "_errors");
      check_case(name, dtype, {most[0].item<double>(), most[1].item<double>()});
    }
  }
}

TEST_CASE("a jitted block gives the same, and draws new dropout masks on each call") {
  const auto jitted = jit(results);
  const EvoformerBlock block = fixture_block(true);
  expect_fixture(jitted(block, both(""), masks_of("train")), "train");
  const State again = jitted(block, both(""), masks_of("train"));
  CHECK(length_of(again.at("pair") - fixture("train.pair")) > 1);
  CHECK(jitted.cache_size() == 1);
  expect_fixture(jitted(fixture_block(false), both(""), masks_of("eval")), "eval");
}

TEST_CASE("hidden sequences and residues do not change the others, and no mask hides nothing") {
  const EvoformerBlock block = fixture_block(false);
  const auto corner = [](const MsaAndPair& x) {
    return MsaAndPair{x.msa(slice(0, 8), slice(0, 3)), x.pair(slice(0, 3), slice(0, 3))};
  };
  const Tensor residues = arange(5) < 3;
  const EvoformerMasks masks{.msa = logical_and(expand_dims(arange(11) < 8, 1), residues),
                             .pair = 2 * outer(residues, residues).astype(int32)};
  expect_both(corner(block(both(""), masks)), block(corner(both(""))));
}

TEST_CASE("leading axes are a batch") {
  const EvoformerBlock block = fixture_block(false);
  const auto stacked = [](const Tensor& a, const Tensor& b) { return stack({a, b}); };
  const MsaAndPair x = tree::map(stacked, both(""), both(""));
  const EvoformerMasks masks = tree::map(stacked, masks_of("eval"), masks_of("padded"));
  const MsaAndPair expected = tree::map(stacked, both("eval."), both("padded."));
  expect_both(block(x, masks), expected);
  expect_both(vmap(call, in_axes(none, 0, 0))(block, x, masks), expected);
}

TEST_CASE("a stack of blocks under scan and remat has the gradients of a loop over the blocks") {
  const Rngs rngs(3);
  const auto guard = split_rngs(rngs, 2);
  const EvoformerBlock blocks =
      vmap([](const Rngs& own) { return EvoformerBlock(own, small()); })(rngs);
  const EvoformerMasks masks = masks_of("eval");

  const auto looped = [&](const EvoformerBlock& all) {
    MsaAndPair x = both("");
    for (int i = 0; i < 2; ++i) {
      x = tree::map([i](const Tensor& t) { return t[i]; }, all)(x, masks);
    }
    return pulled_back(x);
  };
  const auto scanned = [&](const EvoformerBlock& all) {
    const auto step = [&](const MsaAndPair& x, const EvoformerBlock& block) {
      return std::pair(remat(call)(block, x, masks), none);
    };
    return pulled_back(scan(step, both(""), all).first);
  };
  using Loss = std::function<Tensor(const EvoformerBlock&)>;
  const State expected = state(grad(Loss(looped))(blocks), of_kind<Param>);
  for (const auto& [path, value] : state(grad(Loss(scanned))(blocks), of_kind<Param>)) {
    INFO(path);
    expect_close(value, expected.at(path), 1e-4);
  }
  check_throws<ShapeError>([&] { return blocks(both("")); }, {"EvoformerBlock", "scan"});
}

TEST_CASE("the outer product mean counts more sequences than bfloat16 can") {
  const nn::OuterProductMean mean = fixture_block(false, bfloat16).outer_product_mean;
  mean.out.weight.set(zeros_like(mean.out.weight.value()));
  mean.out.bias.set(full({7}, 1000, bfloat16));
  const Tensor y = mean(ones({1000, 1, 10}, bfloat16), ones({1000, 1}, bfloat16));
  expect_close(y, ones({1, 1, 7}, bfloat16));
}

TEST_CASE("by default a block has AlphaFold's sizes, and starts as the identity") {
  const EvoformerBlock block(Rngs(0));
  const State params = state(block, of_kind<Param>);
  const std::pair<const char*, Shape> shapes[]{
      {"row_attention.pair_bias", {128, 8}},  {"column_attention.attention.query", {256, 256}},
      {"msa_transition.hidden", {256, 1024}}, {"outer_product_mean.out", {1024, 128}},
      {"incoming.left", {128, 128}},          {"ending.pair_bias", {128, 4}}};
  for (const auto& [path, shape] : shapes) {
    CHECK(params.at(std::string(path) + ".weight").shape() == shape);
  }
  const MsaAndPair x{random::normal(random::key(0), {2, 3, 256}),
                     random::normal(random::key(1), {3, 3, 128})};
  expect_both(block(x), x, 0);
}

TEST_CASE("no sequences or no residues give empty results") {
  const EvoformerBlock block = fixture_block(true);
  for (const auto& [sequences, residues] : {std::pair(0, 3), std::pair(2, 0)}) {
    const MsaAndPair x{ones({sequences, residues, 10}), ones({residues, residues, 7})};
    const MsaAndPair y = block(x, {.msa = ones({sequences, residues})});
    CHECK(y.msa.shape() == x.msa.shape());
    CHECK(y.pair.shape() == x.pair.shape());
    CHECK(all(isfinite(y.pair)).item<bool>());
  }
}

TEST_CASE("inputs and options that do not fit are refused by name") {
  const EvoformerBlock block = fixture_block(true);
  const Tensor msa = fixture("msa");
  const Tensor pair = fixture("pair");
  const auto refuses = [&](const MsaAndPair& x, const EvoformerMasks& masks, const char* part) {
    check_throws<ShapeError>([&] { return block(x, masks); }, {"EvoformerBlock", part});
  };
  refuses({pair, msa}, {}, "msa has shape [5, 5, 7]");
  refuses({msa[0], pair}, {}, "[..., sequences, residues, 10]");
  refuses({msa, ones({4, 5, 7})}, {}, "square");
  refuses({msa, ones({1, 1, 7})}, {}, "pair [1, 1, 7]");
  refuses({expand_dims(msa), pair}, {}, "leading axes");
  refuses({msa, pair}, {.msa = ones({5, 11})}, "must be [11, 5]");
  refuses({msa, pair}, {.pair = ones({5})}, "mask of pair");
  check_throws<ShapeError>([&] { return block.starting.attention(pair, {}, ones({5, 5, 2})); },
                           {"GatedAttention", "must be [2, 5, 5]"});
  check_throws<ShapeError>([&] { return block.pair_transition(msa); }, {"Transition", "7"});

  const auto make = [](const nn::EvoformerOptions& options) {
    return EvoformerBlock(Rngs(0), options);
  };
  check_throws<ValueError>([&] { return make({.pair_heads = 0}); }, {"pair_heads", "not 0"});
  check_throws<ValueError>([&] { return make({.outer_features = INT64_MAX}); }, {"too many"});
  check_throws<ValueError>([&] { return make({.msa_dropout = 15}); }, {"msa_dropout", "15"});
  check_throws<DTypeError>([&] { return make({.dtype = int32}); }, {"floating", "int32"});
}

}  // namespace tendril::testing
