// Large sizes, extreme values and wrong arguments.

#include <cmath>
#include <string>

#include <tendril/tendril.hpp>

#include "core/array.hpp"
#include "cpu/networks/convolution_library.hpp"
#include "ops/networks/windows.hpp"
#include "support/catch.hpp"
#include "support/deferred_device.hpp"
#include "support/expect.hpp"
#include "support/instruction_sets.hpp"
#include "support/op_table.hpp"
#include "support/thread_count.hpp"

namespace tendril::testing {
namespace {

using X = const Tensors&;

/// Whole numbers from -2 to 2, whose sums of products are exact in float32.
Tensor small_numbers(int seed, const Shape& shape) {
  return random::randint(random::key(seed), shape, -2, 3, int32).astype(float32);
}

/// The result and then the cotangent of each argument.
Tensors with_cotangents(const Op& op, Tensors arguments, DType dtype, Device device = cpu) {
  for (Tensor& argument : arguments) {
    argument = argument.astype(dtype).to(device);
  }
  const auto [result, pullback] = vjp(op, arguments);
  Tensors all = pullback(small_numbers(99, result.shape()).astype(dtype).to(device));
  all.insert(all.begin(), result);
  return all;
}

/// Errors count against each tensor's largest element.
void expect_all_close(const Tensors& actual, const Tensors& expected, double tolerance) {
  for (std::size_t i = 0; i < expected.size(); ++i) {
    INFO("tensor " << i);
    REQUIRE(actual[i].shape() == expected[i].shape());
    CHECK(max(abs(actual[i].to(cpu) - expected[i])).item<double>() <=
          tolerance * max(abs(expected[i])).item<double>());
  }
}

Tensor plain_layer_norm(X x) {
  return (x[0] - mean(x[0], -1, keepdims)) / sqrt(var(x[0], -1, keepdims) + 1e-5) * x[1] + x[2];
}

Tensor fused_layer_norm(X x) { return layer_norm(x[0], x[1], x[2]); }

template <class Exception>
void expect_error(const std::string& start, const std::function<Tensor()>& call) {
  std::string message;
  try {
    static_cast<void>(call());
  } catch (const Exception& error) {
    message = error.what();
  }
  CHECK(message.substr(0, start.size()) == start);
}

}  // namespace

TEST_CASE("layer norm and its gradients survive an offset of 40000") {
  const Tensors x{random::normal(random::key(0), {5, 1001}) + 40000, small_numbers(1, {1001}),
                  small_numbers(2, {1001})};
  const Tensors expected = with_cotangents(plain_layer_norm, x, float64);
  for_each_instruction_set(
      [&] { expect_all_close(with_cotangents(fused_layer_norm, x, float32), expected, 1e-6); });
  INFO("by the definition");
  expect_all_close(with_cotangents(fused_layer_norm, x, float32, deferred_device()), expected,
                   1e-6);
}

TEST_CASE("the row kernels stay accurate for many rows, long rows and any number of threads") {
  for (const Shape& shape : {Shape{60'001, 3}, Shape{3, 70'001}, Shape{1001, 48}}) {
    const Tensors x{random::normal(random::key(0), shape), small_numbers(1, {shape[1]}) + 3,
                    small_numbers(2, {shape[1]})};
    const auto check = [&](const Op& fused, const Op& plain) {
      const Tensors expected = with_cotangents(plain, x, float64);
      for (const int threads : {1, 3}) {
        INFO(shape << " on " << threads << " threads");
        const ThreadCount count(threads);
        expect_all_close(with_cotangents(fused, x, float32), expected, 2e-5);
      }
    };
    check(fused_layer_norm, plain_layer_norm);
    check([](X a) { return rms_norm(a[0], a[1]); },
          [](X a) { return a[0] / sqrt(mean(a[0] * a[0], -1, keepdims) + 1e-6) * a[1]; });
    check([](X a) { return softmax(a[0]); },
          [](X a) { return exp(a[0]) / sum(exp(a[0]), -1, keepdims); });
  }
}

TEST_CASE("a constant row normalizes to the bias, and a NaN spoils its own row alone") {
  const Tensor x = tensor({{0.1F, 0.1F, 0.1F}, {1.0F, NAN, 2.0F}, {-1.0F, 0.0F, 1.0F}});
  const double edge = 2 / std::sqrt(2.0 / 3 + 1e-5);
  expect_values(layer_norm(x, 2, 5), {3, 3}, {5, 5, 5, NAN, NAN, NAN, 5 - edge, 5, 5 + edge});
  expect_values(rms_norm(zeros({2}), 1), {2}, {0, 0});
}

TEST_CASE("half types normalize in float32, where their squares do not overflow") {
  const Tensor x = tensor({-60000, 60000}, float16);
  expect_close(rms_norm(x, 1), tensor({-1, 1}, float16));
  expect_close(layer_norm(x, ones({2}), 0), tensor({-1, 1}, float32));
}

TEST_CASE("a logit of -inf adds nothing in p, and is infinitely unlikely in q") {
  const Tensor p = tensor({0.0, 0.0, -HUGE_VAL});
  const auto divergence = [](const Tensor& a, const Tensor& b) { return kl_div_with_logits(a, b); };
  expect_values(divergence(p, zeros({3})), {}, {std::log(1.5)});
  expect_values(divergence(p, p), {}, {0});
  expect_values(divergence(tensor({0.0, 0.0, -1e4}), p), {}, {HUGE_VAL});
  const auto [by_p, by_q] = grad<0, 1>(divergence)(p, zeros({3}));
  expect_values(by_p, {3}, {0, 0, 0});
  expect_values(by_q, {3}, {-1.0 / 6, -1.0 / 6, 1.0 / 3});
  expect_values(kl_div_with_logits(zeros({2, 3}), zeros({3}), 0, keepdims), {1, 3}, {0, 0, 0});
}

TEST_CASE("float32 convolutions large enough for the library equal those by matmul") {
  struct Case {
    Shape images;
    Shape filter;
    ConvOptions options;
  };
  const std::vector<Case> cases{
      {{3, 12, 11, 16}, {3, 3, 16, 32}, {.padding = 1}},
      {{2, 29, 30, 3}, {7, 5, 3, 19}, {.stride = 2, .padding = Padding::same()}},
      {{4, 15, 14, 10}, {2, 3, 5, 34}, {.stride = {1, 3}, .dilation = {3, 2}, .groups = 2}},
      {{4, 16, 16, 24}, {3, 3, 1, 24}, {.padding = {{0, 2}, {1, 0}}, .groups = 24}},
      {{2, 9, 9, 40}, {1, 1, 40, 33}, {.stride = 2}},
      {{2, 1, 300, 9}, {1, 4, 9, 8}, {.padding = {0, {3, 0}}}},
      {{2, 12, 12, 8}, {2, 2, 8, 16}, {.padding = 3}},
      // More patches than the general path takes at once.
      {{5, 40, 40, 16}, {7, 7, 16, 1}, {.padding = 3}},
  };
  for (const Case& one : cases) {
    INFO(one.images << " by " << one.filter);
    const Op op = [&](X x) { return conv2d(x[0], x[1], one.options); };
    const Tensors x{small_numbers(0, one.images), small_numbers(1, one.filter)};
    expect_all_close(with_cotangents(op, x, float32), with_cotangents(op, x, float64), 0);
  }
}

#ifdef TENDRIL_HAS_ONEDNN
TEST_CASE("the library computes each side of an ordinary convolution") {
  const auto windows = detail::windows_over({"test", 2, {3}, {1}, {1}, 1}, {12, 12});
  const std::array<Shape, 3> shapes{{{2, 12, 12, 1, 16}, {3, 3, 16, 1, 16}, {2, 12, 12, 1, 16}}};
  REQUIRE(detail::cpu::suits_library(shapes, windows));
  for (std::size_t side = 0; side < 3; ++side) {
    const Tensors sides{contiguous(ones(shapes[0])), contiguous(ones(shapes[1])),
                        contiguous(ones(shapes[2]))};
    REQUIRE(detail::cpu::convolve_in_library(
        side, {detail::view_of(sides[0]), detail::view_of(sides[1]), detail::view_of(sides[2])},
        windows));
    CHECK(max(sides[side]).item<int>() ==
          (side == detail::cpu::kWeightsSide ? 2 * 12 * 12 : 9 * 16));
  }
}
#endif

TEST_CASE("same padding divides a size by the stride, and its transpose multiplies it") {
  const Tensor filter = reshape(tensor({1, 10, 100}), {3, 1, 1});
  expect_values(
      conv1d(tensor({{1}, {2}, {3}, {4}}), filter, {.stride = 2, .padding = Padding::same()}),
      {2, 1}, {321, 43});
  expect_values(
      conv_transpose1d(tensor({{1}, {2}}), filter, {.stride = 2, .padding = Padding::same()}),
      {4, 1}, {1, 10, 102, 20});
  expect_values(conv_transpose1d(tensor({{1}}), filter, {.stride = 4, .padding = Padding::same()}),
                {4, 1}, {1, 10, 100, 0});
}

TEST_CASE("half types convolve and average in float32") {
  const Tensor x = ones({5000, 1}, bfloat16);
  expect_close(conv1d(x, ones({5000, 1, 1}, bfloat16)), full({1, 1}, 4992, bfloat16));
  expect_close(avg_pool1d(x, 5000), ones({1, 1}, bfloat16));
}

TEST_CASE("max pooling propagates NaN and never picks the padding") {
  expect_values(max_pool1d(tensor({{1.0F}, {NAN}, {3.0F}, {2.0F}}), 2), {2, 1}, {NAN, 3});
  expect_values(max_pool1d(tensor({{-128}, {-7}}, int8), 2, {.padding = 1}), {2, 1}, {-128, -7});
}

TEST_CASE("samplers keep to their support, under vmap and on another device too") {
  const Tensor key = random::key(1);
  for (const DType dtype : {float16, bfloat16, float32, float64}) {
    const Tensor x = random::truncated_normal(key, 0.5, 0.75, {5000}, dtype);
    CHECK(x.dtype() == dtype);
    CHECK(all((x > 0.5) & (x < 0.75)));
    const Tensor logits = tensor({-HUGE_VAL, 0.0, std::log(3.0)}, dtype);
    const Tensor shares = mean(one_hot(random::categorical(key, logits, 0, {5000}), 3), 0);
    expect_values(shares, {3}, {0, 0.25, 0.75}, 0.02);
    CHECK(shares[0].item<double>() == 0);
  }
  expect_values(random::bernoulli(key, tensor({0, 1})), {2}, {0, 1});
  CHECK(random::truncated_normal(key, -ones({2, 1}), ones({3})).shape() == Shape{2, 3});

  const auto draw = [](const Tensor& own) {
    return stack({random::randint(own, {4}, 0, 9), random::bernoulli(own, 0.5, {4}),
                  random::uniform(own, {4}, 1, 2), random::truncated_normal(own, -1, 1, {4}),
                  random::categorical(own, zeros({4, 5}).to(own.device()))});
  };
  const Tensor keys = random::split(key, 2);
  expect_close(vmap(draw)(keys), stack({draw(keys[0]), draw(keys[1])}), 0);
  expect_close(draw(key.to(deferred_device())), draw(key), 0);
}

TEST_CASE("samples are differentiable by their bounds") {
  const Op draw = [](X x) {
    return random::uniform(random::key(0), {5}, x[0], x[1], float64) *
           random::truncated_normal(random::key(1), x[0], x[1], {5}, float64);
  };
  CHECK_NOTHROW(check_grads(draw, Tensors{tensor(-0.5), tensor(1.5)}, 2));
}

TEST_CASE("a wrong argument is an error in the name of the function") {
  const Tensor x = zeros({4, 4, 2});
  const Tensor w = zeros({3, 3, 2, 2});
  const Tensor key = random::key(0);
  constexpr std::int64_t kHuge = std::int64_t{1} << 60;
  expect_error<ShapeError>("layer_norm: a bias of shape [3]",
                           [&] { return layer_norm(x, 1, zeros({3})); });
  expect_error<ShapeError>("rms_norm: ", [&] { return rms_norm(tensor(1.0), 1); });
  expect_error<ValueError>("rms_norm: eps", [&] { return rms_norm(x, 1, NAN); });
  expect_error<ValueError>("layer_norm: ", [&] { return layer_norm(x, Tensor(), 0); });
  expect_error<ShapeError>("conv2d: the input has shape [4, 2]", [&] { return conv2d(x[0], w); });
  expect_error<ShapeError>("conv1d: an input of shape [4, 4, 2]", [&] { return conv1d(x, w); });
  expect_error<ShapeError>("conv2d: an input", [&] { return conv2d(x, w, {.groups = 2}); });
  expect_error<ValueError>("conv2d: groups", [&] { return conv2d(x, w, {.groups = 0}); });
  expect_error<ValueError>("conv2d: the stride", [&] { return conv2d(x, w, {.stride = 0}); });
  expect_error<ValueError>("conv2d: the stride",
                           [&] { return conv2d(x, w, {.stride = {1, 1, 1}}); });
  expect_error<ValueError>("conv2d: the padding", [&] { return conv2d(x, w, {.padding = -1}); });
  expect_error<ShapeError>("conv2d: a window of [3, 3]",
                           [&] { return conv2d(x, w, {.dilation = 2}); });
  expect_error<ShapeError>("conv2d: ", [&] { return conv2d(x, w, {.dilation = kHuge}); });
  expect_error<ShapeError>("conv2d: ", [&] { return conv2d(x, w, {.padding = kHuge}); });
  expect_error<ShapeError>("conv_transpose2d: ",
                           [&] { return conv_transpose2d(x, w, {.stride = kHuge}); });
  expect_error<ShapeError>("conv_transpose2d: no",
                           [&] { return conv_transpose2d(x, w, {.padding = 4}); });
  expect_error<ValueError>("conv_transpose2d: the output_padding",
                           [&] { return conv_transpose2d(x, w, {.output_padding = 1}); });
  expect_error<ValueError>("max_pool2d: the window", [&] { return max_pool2d(x, 0); });
  expect_error<ShapeError>("avg_pool1d: a window of [5]", [&] { return avg_pool1d(x, 5); });
  expect_error<IndexError>("one_hot: ", [&] { return one_hot(tensor({3}), 3); });
  expect_error<ShapeError>("one_hot: ", [&] { return one_hot(tensor({0}), -1); });
  expect_error<ShapeError>("kl_div_with_logits: ", [&] { return kl_div_with_logits(x, w); });
  expect_error<DTypeError>("random::randint: the bounds",
                           [&] { return random::randint(key, {}, 0, 2.5); });
  expect_error<DTypeError>("random::randint: the dtype",
                           [&] { return random::randint(key, {}, 0, 2, float32); });
  expect_error<ShapeError>("random::bernoulli: ", [&] { return random::bernoulli(key, x, {2}); });
  expect_error<ShapeError>("random::categorical: ",
                           [&] { return random::categorical(key, zeros({0})); });
  expect_error<ValueError>("random::truncated_normal: ",
                           [&] { return random::truncated_normal(key, 1, 1); });
}

TEST_CASE("group norm keeps its digits for a large mean, an odd first row and any thread count") {
  const ThreadCount threads(GENERATE(1, 3));
  const Shape shape{GENERATE(1, 4), 3000, 20};
  const Tensor noise = random::normal(random::key(0), shape);
  const Op plain = [&](X x) {
    const Tensor groups = reshape(x[0], {shape[0], -1, 4, 5});
    const Tensor unit =
        (groups - mean(groups, {1, 3}, keepdims)) / sqrt(var(groups, {1, 3}, keepdims) + 1e-5);
    return reshape(unit, shape) * x[1] + x[2];
  };
  const Op fused = [](X x) { return group_norm(x[0], 4, x[1], x[2]); };
  for (const Tensor& x : {noise + 40'000, noise.at(slice(), slice(0, 16)).add(1000)}) {
    const Tensors arguments{x, small_numbers(1, {20}), small_numbers(2, {20})};
    expect_all_close(with_cotangents(fused, arguments, float32),
                     with_cotangents(plain, arguments, float64), 1e-5);
  }
}

TEST_CASE("an example beyond the range of group norm's kernel leaves the others' bits alone") {
  const Tensor x = random::normal(random::key(0), {1, 30, 4});
  const Tensor both = group_norm(concat({x, x * 1e30}), 2, 1, 0, 0);
  CHECK(tree::equal(both[0], group_norm(x, 2, 1, 0, 0)[0]));
  expect_close(both[1], both[0], 1e-5);
  expect_error<ShapeError>("group_norm", [&] { return group_norm(x, 3); });
  expect_error<ShapeError>("group_norm", [&] { return group_norm(ones({4}), 2); });
}

TEST_CASE("normalize, elu and glu do not overflow on the way to their results") {
  expect_values(normalize(tensor({{3e38F, -3e38F}, {0.F, 0.F}, {0.F, 1e-10F}})), {3, 2},
                {std::sqrt(0.5), -std::sqrt(0.5), 0, 0, 0, 1});
  expect_values(normalize(full({4}, 6e4, float16)), {4}, {0.5, 0.5, 0.5, 0.5});
  expect_values(normalize(zeros({1}, float16)), {1}, {0});
  const auto slopes = grad([](const Tensor& x) { return sum(elu(x)); });
  const Tensor slope = slopes(tensor({1000.F, -40.F}));
  expect_values(slope * tensor({1.0, std::exp(40)}), {2}, {1, 1});
  // The sigmoid alone is below the least float16.
  expect_values(glu(tensor({6e4, -20.0}, float16)).astype(float64) * std::exp(20), {1}, {6e4},
                1e-3);
  expect_values(leaky_relu(tensor({-INFINITY}), 0), {1}, {0});
  expect_error<ShapeError>("glu", [] { return glu(ones({2, 3})); });
}

}  // namespace tendril::testing
