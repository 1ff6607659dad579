#include <vector>

#include <tendril/backend/layout.hpp>
#include <tendril/nn.hpp>

#include "support/catch.hpp"
#include "support/expect.hpp"

namespace tendril::testing {
namespace {

using Attention = nn::MultiHeadAttention;

Attention make_layer() { return {8, 4, Rngs(0), {.causal = true, .key_heads = 2}}; }

Tensor make_sequences() { return random::normal(random::key(1), {2, 6, 8}); }

/// `step` of a prompt of three positions, of two more, and of the last.
template <class Step>
Tensor in_pieces(const Step& step, const Tensor& x) {
  std::vector<Tensor> pieces;
  for (const Tensor& piece : split(x, {3, 5}, 1)) {
    pieces.push_back(step(piece));
  }
  return concat(pieces, 1);
}

}  // namespace

TEST_CASE("decoding in pieces gives what the whole sequence does, and can start again") {
  Attention layer = make_layer();
  const Tensor x = make_sequences();
  const Tensor whole = layer(x);
  for (const int max_length : {9, 6}) {
    nn::start_decoding(layer, {.batch = 2, .max_length = max_length});
    expect_close(in_pieces(layer, x), whole, 1e-5);
    CHECK(layer.cache.keys.value().shape() == Shape{2, max_length, 2, 2});
    expect_values(layer.cache.next_positions(2), {2}, {6, 7});
  }
  nn::stop_decoding(layer);
  CHECK(state(layer, of_kind<Cache>).empty());
  expect_close(layer(x), whole);
}

TEST_CASE("masks and biases span the whole cache, whether its length is traced or not") {
  Attention layer = make_layer();
  const Tensor x = make_sequences();
  const Tensor mask = arange(8) != 1;
  const Tensor bias = random::normal(random::key(2), {4, 1, 8});
  const Tensor whole =
      layer(x, {.biases = {bias(ellipsis, slice(0, 6))}, .mask = mask[slice(0, 6)]});
  const auto step = [&](const Attention& own, const Tensor& piece) {
    return own(piece, {.biases = {bias}, .mask = mask});
  };
  nn::start_decoding(layer, {.batch = 2, .max_length = 8});
  expect_close(in_pieces([&](const Tensor& piece) { return step(layer, piece); }, x), whole, 1e-5);

  nn::start_decoding(layer, {.batch = 2, .max_length = 8});
  layer.cache.length.set(zeros({2}, int64));
  const auto each = vmap(step, in_axes(StateAxes{{of_kind<Cache>, 0}, {everything, none}}, 0));
  expect_close(in_pieces([&](const Tensor& piece) { return each(layer, piece); }, x), whole, 1e-5);
}

TEST_CASE("appending writes into the cache's own memory, unless a snapshot shares it") {
  Attention layer = make_layer();
  const Tensor x = make_sequences()(slice(), slice(0, 1));
  nn::start_decoding(layer, {.batch = 2, .max_length = 64});
  static_cast<void>(layer(x));
  const void* memory = backend::data(layer.cache.keys.value());
  static_cast<void>(layer(x));
  CHECK(backend::data(layer.cache.keys.value()) == memory);

  const Tensor snapshot = layer.cache.keys.value();
  static_cast<void>(layer(x));
  CHECK(bool(all(snapshot(slice(), 2) == 0)));
  CHECK(bool(any(layer.cache.keys.value()(slice(), 2) != 0)));
}

TEST_CASE("after a step that does not fit, decoding goes on as if it had not been tried") {
  Attention layer = make_layer();
  const Tensor x = make_sequences();
  const Tensor whole = layer(x);
  nn::start_decoding(layer, {.batch = 2, .max_length = 6});
  static_cast<void>(layer(x(slice(), slice(0, 4))));
  const Tensor rest = x(slice(), slice(4, 6));
  check_throws<IndexError>([&] { return layer(x); }, {"holds 4 of at most 6", "max_length"});
  check_throws<ShapeError>([&] { return layer(rest[0]); }, {"[2, 2, 2]", "[2, 6, 2, 2]"});
  check_throws<ShapeError>([&] { return layer(rest, {.mask = ones({2}, bool_)}); }, {"max_length"});
  CHECK_THROWS_AS(layer(rest + 1, {.mask = ones({6})}), DTypeError);
  expect_close(layer(rest), whole(slice(), slice(4, 6)), 1e-5);

  check_throws<ValueError>([&] { nn::start_decoding(layer, {.batch = 2}); }, {"max_length"});
  pop(layer, of_kind<Cache>);
  check_throws<ValueError>([&] { return layer(rest); }, {"start_decoding"});
}

TEST_CASE("a cache takes the dtype of its layer's weights unless it is given another") {
  Attention layer(4, 2, Rngs(0), {.dtype = float64});
  nn::start_decoding(layer, {.max_length = 2});
  CHECK(layer.cache.values.value().dtype() == float64);
  nn::start_decoding(layer, {.max_length = 2, .dtype = bfloat16});
  CHECK(layer(ones({1, 4}, float64)).dtype() == float64);
  CHECK(layer.cache.values.value().dtype() == bfloat16);
}

}  // namespace tendril::testing
