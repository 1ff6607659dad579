// What attention means at its edges, and what it refuses.

#include <cmath>

#include <tendril/core.hpp>

#include "attention/unfused.hpp"
#include "support/catch.hpp"
#include "support/expect.hpp"

namespace tendril::testing {
namespace {

bool is_zero(const Tensor& x) { return all(x == 0).item<bool>(); }

/// The value of key `i` is `i`, and all scores are equal, so a result is the mean of the keys seen.
Tensor mean_key_seen(int queries, int keys, const nn::AttentionOptions& options) {
  const Tensor values = reshape(arange(keys, float32), {keys, 1, 1});
  return flatten(nn::attention(zeros({queries, 1, 2}), ones({keys, 1, 2}), values, options));
}

}  // namespace

TEST_CASE("scores are divided by the root of the width unless a scale is given") {
  const Tensor q = ones({1, 1, 4});
  const Tensor k = stack({zeros({1, 4}), ones({1, 4})});
  const Tensor v = tensor({0.F, 1.F}, {2, 1, 1});
  expect_values(nn::attention(q, k, v), {1, 1, 1}, {1 / (1 + std::exp(-2))});
  expect_values(nn::attention(q, k, v, {.scale = 1}), {1, 1, 1}, {1 / (1 + std::exp(-4))});
  expect_values(nn::attention(q, k, v, {.scale = 0}), {1, 1, 1}, {0.5});
}

TEST_CASE("a causal mask aligns the last query with the last key") {
  expect_values(mean_key_seen(3, 3, {.causal = true}), {3}, {0, 0.5, 1});
  expect_values(mean_key_seen(2, 5, {.causal = true}), {2}, {1.5, 2});
  expect_values(mean_key_seen(5, 7, {.causal = true}), {5}, {1, 1.5, 2, 2.5, 3});
  expect_values(mean_key_seen(6, 3, {.causal = true}), {6}, {0, 0, 0, 0, 0.5, 1});
}

TEST_CASE("a query that sees no key gives 0, with gradient 0") {
  for (const int queries : {2, 20}) {
    const std::vector<Tensor> x = normals({{queries, 2, 4}, {9, 2, 4}, {9, 2, 4}, {queries, 9}});
    const AttentionCase by_bias{{x[0], x[1], x[2], full({queries, 9}, -INFINITY)}};
    for (const AttentionCase& call :
         {AttentionCase{x, zeros({9}, bool_)}, AttentionCase{x, zeros({queries, 9}, bool_)},
          AttentionCase{x, tensor(false)}, by_bias}) {
      CHECK(std::ranges::all_of(result_and_cotangents(call, &AttentionCase::fused), is_zero));
    }
  }
}

TEST_CASE("a bias of -1e9 on a whole row leaves the weights summing to 1 in the backward pass") {
  for (const int queries : {1, 8}) {
    std::vector<Tensor> x = normals({{queries, 1, 4}, {50, 1, 4}, {50, 1, 3}});
    x.push_back(full({50}, -1e9));
    const std::vector<Tensor> found = result_and_cotangents({x}, &AttentionCase::fused);
    // In float32 the bias swallows the scores, which leaves the weights equal.
    const std::vector<Tensor> equal =
        result_and_cotangents({.inputs = x, .scale = 0}, &AttentionCase::fused);
    expect_close(found[0], broadcast_to(mean(x[2], 0), found[0].shape()));
    expect_close(sum(found[3], 0), sum(round(normal(99, {queries, 1, 3}) * 16) / 16, 0), 1e-5);
    expect_close(found[3], equal[3]);
  }
}

TEST_CASE("large scores do not overflow") {
  for (const int queries : {1, 8}) {
    const Tensor rising = arange(300, float32) * 1e30;
    expect_close(mean_key_seen(queries, 300, {.biases = {rising}}), full({queries}, 299.0));
    expect_close(mean_key_seen(queries, 300, {.biases = {-rising}}), zeros({queries}));
  }
  const Tensor large = full({8, 1, 64}, 200.0, float16);
  expect_close(nn::attention(large, large, large), large);
}

TEST_CASE("a NaN reaches the queries that it touches and no others") {
  for (const int queries : {3, 20}) {
    const Tensor bias = zeros({queries, 200}).at(1, 150).set(NAN);
    const Tensor is_second = arange(queries) == 1;
    expect_close(mean_key_seen(queries, 200, {.biases = {bias}}),
                 where(is_second, NAN, full({queries}, 99.5)));
    INFO("the mask hides it");
    expect_close(mean_key_seen(queries, 200, {.biases = {bias}, .mask = bias == 0}),
                 where(is_second, (19'900.0 - 150) / 199, full({queries}, 99.5)));
  }
}

TEST_CASE("empty sizes give empty results or zeros") {
  const std::vector<std::vector<Shape>> calls{
      {{0, 5, 2, 4}, {0, 6, 2, 4}, {0, 6, 2, 3}, {5, 6}}, {{0, 2, 4}, {6, 2, 4}, {6, 2, 3}, {6}},
      {{5, 2, 4}, {0, 2, 4}, {0, 2, 3}, {5, 0}},          {{5, 0, 4}, {6, 0, 4}, {6, 0, 3}, {5, 6}},
      {{5, 0, 4}, {6, 2, 4}, {6, 2, 3}, {5, 6}},          {{5, 2, 4}, {6, 2, 4}, {6, 2, 0}, {5, 6}},
  };
  for (const std::vector<Shape>& shapes : calls) {
    CAPTURE(shapes);
    const std::vector<Tensor> found =
        result_and_cotangents({normals(shapes)}, &AttentionCase::fused);
    Shape result = shapes[0];
    result[-1] = shapes[2][-1];
    CHECK(found[0].shape() == result);
    CHECK(std::ranges::all_of(found, is_zero));
  }
}

TEST_CASE("the leading axes of q, k and v broadcast") {
  check_against_unfused({normals({{3, 1, 7, 2, 4}, {2, 9, 2, 4}, {9, 2, 5}, {3, 1, 1, 7, 9}})});
}

TEST_CASE("the result has the promoted dtype of q, k and v, whatever the biases have") {
  const Tensor half = ones({2, 1, 2}, bfloat16);
  CHECK(nn::attention(half, half, half, {.biases = {ones({2}, float64)}}).dtype() == bfloat16);
  CHECK(nn::attention(half, half, half.astype(float32)).dtype() == float32);
}

TEST_CASE("attention names the shapes that do not fit") {
  const auto refuses = [](const Shape& q, const Shape& k, const Shape& v, std::string_view reason) {
    check_throws<ShapeError>([&] { return nn::attention(ones(q), ones(k), ones(v)); },
                             {"attention: ", to_string(q), to_string(k), to_string(v), reason});
  };
  refuses({5, 4}, {6, 4}, {6, 3}, "[..., length, heads, width]");
  refuses({5, 2, 4}, {6, 2, 3}, {6, 2, 4}, "same width");
  refuses({5, 2, 4}, {6, 2, 4}, {7, 2, 4}, "same length and heads");
  refuses({5, 2, 4}, {6, 2, 4}, {6, 1, 4}, "same length and heads");
  refuses({5, 3, 4}, {6, 2, 4}, {6, 2, 4}, "multiple");
  refuses({5, 3, 4}, {6, 0, 4}, {6, 0, 4}, "multiple");
  refuses({2, 5, 2, 4}, {3, 6, 2, 4}, {6, 2, 4}, "match or be 1");
}

TEST_CASE("attention refuses options that it cannot use") {
  const auto with = [](const nn::AttentionOptions& options) {
    return [options] { return mean_key_seen(5, 6, options); };
  };
  check_throws<ShapeError>(with({.biases = {ones({6, 5})}}), {"bias", "[6, 5]", "[1, 5, 6]"});
  check_throws<ShapeError>(with({.mask = ones({2, 1, 5, 6}, bool_)}), {"mask", "[2, 1, 5, 6]"});
  check_throws<DTypeError>(with({.mask = ones({6})}), {"float32", "mask != 0"});
  check_throws<DTypeError>(with({.biases = {ones({6}, bool_)}}), {"pass it as the mask"});
  check_throws<ValueError>(with({.scale = NAN}), {"scale", "nan"});
  check_throws<ValueError>(with({.mask = Tensor()}), {"attention"});
  check_throws<ValueError>(with({.biases = {Tensor()}}), {"attention"});
}

}  // namespace tendril::testing
