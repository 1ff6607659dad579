#include <cmath>
#include <complex>
#include <numbers>
#include <vector>

#include <tendril/nn.hpp>

#include "support/catch.hpp"
#include "support/expect.hpp"

namespace tendril::testing {
namespace {

/// Each pair of `x` [length, heads, width] as a complex number, times `exp(i * angle)`.
Tensor turned_as_complex(const Tensor& x, const std::vector<double>& positions,
                         const std::vector<double>& frequencies, bool interleaved) {
  std::vector<double> values = x.to_vector<double>();
  const auto heads = static_cast<std::size_t>(x.shape()[1]);
  const auto width = static_cast<std::size_t>(x.shape()[2]);
  for (std::size_t row = 0; row < values.size() / width; ++row) {
    for (std::size_t pair = 0; pair < frequencies.size(); ++pair) {
      double& a = values[row * width + (interleaved ? 2 * pair : pair)];
      double& b = values[row * width + (interleaved ? 2 * pair + 1 : pair + frequencies.size())];
      const std::complex z =
          std::complex(a, b) * std::polar(1.0, positions[row / heads] * frequencies[pair]);
      a = z.real();
      b = z.imag();
    }
  }
  return tensor(values, x.shape(), x.dtype());
}

TEST_CASE("a rotary embedding turns each pair by its position times its frequency") {
  const bool interleaved = GENERATE(false, true);
  const DType dtype = GENERATE(float64, float32, bfloat16);
  const double tolerance = dtype == float64 ? 1e-9 : 1e-6;
  const Tensor x = random::normal(random::key(0), {3, 2, 6}, dtype);
  const nn::RotaryOptions options{.base = 1000, .interleaved = interleaved};
  const std::vector<double> positions{100'000, 100'001, 100'002};
  const Tensor expected = turned_as_complex(x, positions, {1, 0.1, 0.01}, interleaved);
  expect_close(nn::rotary_embedding(x, 100'000, options), expected, tolerance);
  expect_close(nn::rotary_embedding(x, tensor(100'000), options), expected, tolerance);
  expect_close(nn::Rotary(tensor(positions, int32), 6, options)(x), expected, tolerance);
  expect_close(nn::rotary_embedding(x, tensor({4, 0, 2}),
                                    {.interleaved = interleaved, .frequencies = tensor({2, 3})}),
               turned_as_complex(x, {4, 0, 2}, {2, 3}, interleaved), tolerance);
}

TEST_CASE("a rotary embedding is batched, compiled, and differentiated by turning back") {
  const Tensor x = random::normal(random::key(0), {2, 3, 2, 4});
  const Tensor positions = tensor({{0, 1, 2}, {7, 8, 9}});
  const auto turn = [](const Tensor& y, const Tensor& at) { return nn::rotary_embedding(y, at); };
  const Tensor expected = stack({turned_as_complex(x[0], {0, 1, 2}, {1, 0.01}, false),
                                 turned_as_complex(x[1], {7, 8, 9}, {1, 0.01}, false)});
  expect_close(turn(x, positions), expected);
  expect_close(jit(vmap(turn))(x, tensor({0, 7})), expected);
  const auto apply = [](const nn::Rotary& rotary, const Tensor& y) { return rotary(y); };
  expect_close(jit(apply)(nn::Rotary(positions, 4), x), expected);
  expect_close(grad([&](const Tensor& y) { return sum(turn(y, positions) * expected); })(x), x);
}

TEST_CASE("a rotary embedding refuses shapes that would broadcast to something else") {
  const nn::Rotary rotary(zeros({2, 1}), 4);
  for (const Shape& shape : {Shape{2, 3, 1, 4}, Shape{2, 1, 1, 6}, Shape{1, 1, 1, 4}, Shape{4}}) {
    check_throws<ShapeError>([&] { return rotary(ones(shape)); }, {"Rotary", "[..., 1, heads, 4]"});
  }
  check_throws<ValueError>([] { return nn::Rotary(arange(2), 3); }, {"even"});
  check_throws<ShapeError>([] { return nn::Rotary(tensor(0), 4); }, {"[..., length]"});
  check_throws<ShapeError>([] { return nn::Rotary(arange(2), 4, {.frequencies = ones({3})}); },
                           {"1 to 2 pairs"});
}

TEST_CASE("an attention layer with a Rotary sees distances alone, and decodes a step at a time") {
  nn::MultiHeadAttention layer(8, 2, Rngs(0), {.causal = true});
  const Tensor x = random::normal(random::key(0), {3, 8});
  const Tensor whole = layer(x, nn::Rotary(arange(3) + 50, 4));
  CHECK(max(abs(whole - layer(x))).item<double>() > 0.01);
  nn::start_decoding(layer, {.max_length = 3});
  for (int i = 0; i < 3; ++i) {
    const nn::Rotary rotary(layer.cache.next_positions(1), 4);
    expect_close(layer(x[slice(i, i + 1)], rotary)[0], whole[i], 1e-5);
  }
}

TEST_CASE("a gated MLP multiplies its two projections, and jit follows its activation") {
  nn::GatedMLP mlp(1, 2, Rngs(0));
  mlp.gate_proj.weight.set(tensor({{1.F, -1.F}}));
  mlp.up_proj.weight.set(tensor({{2.F, 3.F}}));
  mlp.down_proj.weight.set(tensor({{1.F}, {10.F}}));
  const auto run = jit([&](const Tensor& x) { return mlp(x); });
  expect_values(run(ones({1})), {1}, {2 / (1 + std::exp(-1)) - 30 / (1 + std::numbers::e)});
  mlp.activation = relu;
  expect_values(run(ones({1})), {1}, {2});
}

}  // namespace
}  // namespace tendril::testing
