// Compares with the answers of PyTorch and JAX, which networks.py and images.py in
// scripts/fixtures recorded.

#include <cmath>
#include <map>
#include <string>

#include <tendril/tendril.hpp>

#include "support/catch.hpp"
#include "support/expect.hpp"
#include "support/fixtures.hpp"
#include "support/instruction_sets.hpp"
#include "support/op_table.hpp"

namespace tendril::testing {
namespace {

const Tensor& recorded(const std::string& name) {
  static const auto arrays = io::load(test_file("fixtures/networks.npz"));
  static const auto images = io::load(test_file("fixtures/images.npz"));
  return (images.contains(name) ? images : arrays).at(name);
}

const Tensor& recorded(const std::string& name, DType dtype) {
  return recorded(name + "." + std::string(to_string(dtype)));
}

void check_against_pytorch(const std::string& name, std::size_t count, const Op& op) {
  const std::map<DType, double> tolerances{{float64, 1e-13}, {float32, 4e-6}, {float16, 8e-3}};
  for (const auto& [dtype, tolerance] : tolerances) {
    INFO(name << " in " << dtype);
    Tensors arguments;
    for (std::size_t i = 0; i < count; ++i) {
      arguments.push_back(recorded(name + ".argument" + std::to_string(i)).astype(dtype));
    }
    const auto [result, pullback] = vjp(op, arguments);
    expect_close(result, recorded(name + ".result").astype(dtype), tolerance);
    const Tensors pulled = pullback(recorded(name + ".cotangent").astype(dtype));
    for (std::size_t i = 0; i < count; ++i) {
      expect_close(pulled[i], recorded(name + ".pulled" + std::to_string(i)).astype(dtype),
                   tolerance);
    }
  }
}

void expect_same(const Tensor& actual, const Tensor& expected) {
  CAPTURE(actual, expected);
  CHECK(tree::equal(actual, expected));
}

using X = const Tensors&;

}  // namespace

TEST_CASE("the row kernels and their backward passes match PyTorch on every instruction set") {
  for_each_instruction_set([] {
    check_against_pytorch("layer_norm", 3, [](X x) { return layer_norm(x[0], x[1], x[2], 1e-3); });
    check_against_pytorch("rms_norm", 2, [](X x) { return rms_norm(x[0], x[1], 1e-3); });
    check_against_pytorch("softmax", 1, [](X x) { return softmax(x[0]); });
    check_against_pytorch("log_softmax", 1, [](X x) { return log_softmax(x[0], 0); });
    check_against_pytorch("kl_div", 2, [](X x) { return kl_div_with_logits(x[0], x[1], 1); });
  });
}

TEST_CASE("group norm and its gradients match PyTorch on every instruction set") {
  const Op norm = [](X x) { return group_norm(x[0], 3, x[1], x[2], 1e-3); };
  for_each_instruction_set([&] { check_against_pytorch("group_norm", 3, norm); });
  check_against_pytorch("group_norm_flat", 3, norm);
}

TEST_CASE("leaky_relu, elu, glu, normalize and their gradients match PyTorch") {
  check_against_pytorch("leaky_relu", 1, [](X x) { return leaky_relu(x[0], 0.2); });
  check_against_pytorch("elu", 1, [](X x) { return elu(x[0], 0.7); });
  check_against_pytorch("glu", 1, [](X x) { return glu(x[0], 0); });
  check_against_pytorch("normalize", 1, [](X x) { return normalize(x[0]); });
  check_against_pytorch("normalize3", 1, [](X x) { return normalize(x[0], 3, 0, 2.1); });
}

TEST_CASE("interpolate and its gradient match PyTorch") {
  using enum Interpolation;
  const std::map<std::string, InterpolateOptions> cases{
      {"nearest", {}},
      {"nearest_exact", {.mode = nearest_exact}},
      {"linear", {.mode = linear}},
      {"linear.align_corners", {.mode = linear, .align_corners = true}},
      {"linear.antialias", {.mode = linear, .antialias = true}},
      {"cubic", {.mode = cubic}},
      {"cubic.align_corners", {.mode = cubic, .align_corners = true}},
      {"cubic.antialias", {.mode = cubic, .antialias = true}}};
  for (const auto& each : cases) {
    check_against_pytorch("interpolate." + each.first, 1,
                          [&](X x) { return interpolate(x[0], {3, 7}, each.second); });
  }
}

TEST_CASE("grid_sample and its gradients match PyTorch") {
  const auto sample = [](const GridSampleOptions& options) {
    return [=](X x) { return grid_sample(x[0], 0.75 * x[1] + 1.0 / 64, options); };
  };
  check_against_pytorch("grid_sample.volume", 2, sample({}));
  int number = 0;
  for (const auto mode : {Interpolation::nearest, Interpolation::linear, Interpolation::cubic}) {
    for (const int padding : {0, 1, 2}) {
      for (const int aligned : {0, 1}) {
        check_against_pytorch("grid_sample." + std::to_string(number) + std::to_string(padding) +
                                  std::to_string(aligned),
                              2, sample({mode, static_cast<GridPadding>(padding), aligned == 1}));
      }
    }
    ++number;
  }
}

TEST_CASE("image::resize matches JAX") {
  const int method = GENERATE(0, 1, 2, 3, 4);
  const int antialias = GENERATE(0, 1);
  expect_close(image::resize(recorded("resize.image"), {4, 7, 2},
                             static_cast<image::Method>(method), {.antialias = antialias == 1}),
               recorded("resize." + std::to_string(method) + std::to_string(antialias)), 1e-12);
}

TEST_CASE("convolutions and their gradients match PyTorch") {
  check_against_pytorch("conv1d", 2,
                        [](X x) { return conv1d(x[0], x[1], {.stride = 3, .padding = 2}); });
  check_against_pytorch("conv2d", 2, [](X x) {
    return conv2d(x[0], x[1],
                  {.stride = {2, 1}, .padding = {1, 2}, .dilation = {1, 2}, .groups = 2});
  });
  check_against_pytorch("conv2d_same", 2,
                        [](X x) { return conv2d(x[0], x[1], {.padding = Padding::same()}); });
  check_against_pytorch("conv_transpose1d", 2,
                        [](X x) { return conv_transpose1d(x[0], x[1], {.stride = 2}); });
  check_against_pytorch("conv_transpose2d", 2, [](X x) {
    return conv_transpose2d(x[0], x[1],
                            {.stride = {2, 1},
                             .padding = {1, 2},
                             .dilation = {1, 2},
                             .groups = 2,
                             .output_padding = {1, 0}});
  });
}

TEST_CASE("pooling and its gradients match PyTorch, ties included") {
  check_against_pytorch("max_pool1d", 1,
                        [](X x) { return max_pool1d(x[0], 3, {.stride = 1, .dilation = 2}); });
  check_against_pytorch("max_pool2d", 1,
                        [](X x) { return max_pool2d(x[0], {3, 2}, {.stride = 2, .padding = 1}); });
  check_against_pytorch("avg_pool1d", 1, [](X x) { return avg_pool1d(x[0], 4, {.padding = 1}); });
  check_against_pytorch("avg_pool2d", 1, [](X x) {
    return avg_pool2d(x[0], 3, {.stride = 2, .padding = 1, .count_include_pad = false});
  });
}

TEST_CASE("randint gives JAX's integers") {
  const Tensor key = random::key(7);
  for (const DType dtype : {int8, int16, int32, int64, uint8, uint16, uint32, uint64}) {
    expect_same(random::randint(key, {20, 3}, -5, 100, dtype), recorded("randint", dtype));
    expect_same(random::randint(key, {20, 3}, INT32_MIN, INT32_MAX, dtype),
                recorded("randint.wide", dtype));
  }
  expect_same(random::randint(key, {20, 3}, 0, 1ULL << 32, uint32), recorded("randint.whole"));
  expect_same(random::randint(key, {20, 3}, -(1LL << 62), (1LL << 62) + 12345),
              recorded("randint.huge"));
  expect_same(random::randint(key, {20, 3}, tensor({0, 9, 50}), 20), recorded("randint.columns"));
}

TEST_CASE("bernoulli and categorical give JAX's choices") {
  const Tensor key = random::key(7);
  for (const DType dtype : {float16, bfloat16, float32, float64}) {
    expect_same(random::bernoulli(key, tensor({0.3, 0.5, 0.9}, dtype), {20, 3}),
                recorded("bernoulli", dtype));
  }
  expect_same(random::bernoulli(key, 0.3, {20, 3})(slice(), 0),
              recorded("bernoulli", float32)(slice(), 0));
  for (const DType dtype : {float32, float64}) {
    const Tensor logits = (reshape(arange(12), {3, 4}) % 5 / 2).astype(dtype);
    expect_same(random::categorical(key, logits, -1, {20, 3}), recorded("categorical", dtype));
    expect_same(random::categorical(key, logits, 0), recorded("categorical.first", dtype));
  }
}

TEST_CASE("bounded uniform and truncated normal samples follow JAX's") {
  const Tensor key = random::key(7);
  for (const DType dtype : {float32, float64}) {
    expect_close(random::uniform(key, {20, 3}, tensor({-3.0, 0.0, 1.5}), 2, dtype),
                 recorded("uniform", dtype), dtype == float32 ? 3e-7 : 1e-15);
    expect_close(random::truncated_normal(key, tensor({-2.0, 0.5, -HUGE_VAL}), 1.5, {20, 3}, dtype),
                 recorded("truncated", dtype), dtype == float32 ? 1e-4 : 1e-12);
  }
}

}  // namespace tendril::testing
