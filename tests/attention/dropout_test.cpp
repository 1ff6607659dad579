// Dropout on the attention weights.

#include <tendril/nn.hpp>

#include "support/catch.hpp"
#include "support/expect.hpp"

namespace tendril::testing {
namespace {

constexpr int kLength = 40;

/// With the identity for values, the result is the weights: [queries, heads, keys].
Tensor weights_of(const Tensor& q, const nn::AttentionOptions& options) {
  const Tensor k = random::normal(random::key(1), {kLength, 2, 3}, q.dtype());
  const Tensor identity = expand_dims(eye(kLength, q.dtype()), 1);
  return nn::attention(q, k, broadcast_to(identity, {kLength, 2, kLength}), options);
}

}  // namespace

TEST_CASE("dropout zeroes its share of the attention weights, and scales the others") {
  const DType dtype = GENERATE(float32, bfloat16);
  const Tensor q = random::normal(random::key(0), {kLength, 4, 3}, dtype);
  const nn::AttentionOptions options{
      .causal = true, .dropout = 0.25, .dropout_key = random::key(2)};
  const Tensor whole = weights_of(q, {.causal = true});
  const Tensor dropped = weights_of(q, options);
  const Tensor kept = dropped != 0;
  expect_close(dropped, where(kept, whole / 0.75, 0), dtype == float32 ? 1e-5 : 2e-2);
  // Of 3280 weights, so this is four deviations.
  CHECK(abs(sum(kept) / sum(whole != 0) - 0.75).item<double>() < 0.03);
  CHECK(any(kept(slice(), 0) != kept(slice(), 1)));
  CHECK_FALSE(any(weights_of(q, {.dropout = 1, .dropout_key = random::key(2)}) != 0));
}

TEST_CASE("the gradient of attention drops the same weights, under vmap and jit too") {
  const Tensor q = random::normal(random::key(0), {kLength, 4, 3});
  const Tensor keys = random::split(random::key(2));
  const auto dropped = [](const Tensor& x, const Tensor& key) {
    return weights_of(x, {.dropout = 0.5, .dropout_key = key});
  };
  const auto slope = [&](const Tensor& key) {
    return grad([&](const Tensor& x) { return sum(square(dropped(x, key))); })(q);
  };
  const Tensor kept = dropped(q, keys[1]) != 0;
  const auto by_hand = [&](const Tensor& x) {
    return sum(square(where(kept, 2 * weights_of(x, {}), 0)));
  };
  expect_close(jit(vmap(slope))(keys)[1], grad(by_hand)(q), 1e-4);
}

TEST_CASE("dropout on attention needs a key and a rate from 0 to 1") {
  const Tensor q = ones({1, 2, 3});
  check_throws<ValueError>([&] { return weights_of(q, {.dropout = 0.5}); }, {"dropout_key"});
  check_throws<ValueError>([&] { return weights_of(q, {.dropout = -1}); }, {"from 0 to 1"});
}

TEST_CASE("an attention layer drops other weights at each call, and none in eval mode") {
  const Tensor x = random::normal(random::key(0), {5, 4});
  nn::MultiHeadAttention layer(4, 2, Rngs(0), {.dropout = 0.5});
  const auto run = jit([&](const Tensor& y) { return layer(y); });
  CHECK(any(run(x) != run(x)));
  nn::eval(layer);
  expect_close(run(x), nn::MultiHeadAttention(4, 2, Rngs(0))(x), 1e-5);
}

}  // namespace tendril::testing
