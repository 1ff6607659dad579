// The fused kernels against the unfused form, at sizes that cross their tiles.

#include <cmath>

#include <tendril/core.hpp>
#include <tendril/transforms/grad.hpp>

#include "attention/unfused.hpp"
#include "support/catch.hpp"
#include "support/instruction_sets.hpp"
#include "support/thread_count.hpp"

namespace tendril::testing {
namespace {

/// Up to four queries take a path of their own.
constexpr std::array kQueryCounts{1, 3, 37};

/// Two entries, four heads, two key heads and 150 keys, with biases of these shapes.
AttentionCase case_with(int queries, std::vector<Shape> biases = {}, DType dtype = float32) {
  biases.insert(biases.begin(), {{2, queries, 4, 11}, {2, 150, 2, 11}, {2, 150, 2, 6}});
  return {normals(biases, dtype)};
}

bool same_bits(const std::vector<Tensor>& a, const std::vector<Tensor>& b) {
  return std::ranges::equal(a, b, [](const Tensor& x, const Tensor& y) {
    return x.to_vector<double>() == y.to_vector<double>();
  });
}

}  // namespace

TEST_CASE("attention is right in each dtype and instruction set") {
  for (const DType dtype : {float16, bfloat16, float32, float64}) {
    for (const int queries : {2, 70}) {
      CAPTURE(dtype, queries);
      AttentionCase call = case_with(queries, {{4, queries, 150}, {2, 1, 1, 150}}, dtype);
      call.mask = random_mask(0, {2, 1, 1, 150}, 0.7);
      call.causal = true;
      for_each_instruction_set([&] { check_against_unfused(call); });
    }
  }
}

TEST_CASE("attention takes any length and width") {
  struct Sizes {
    int queries, keys, width, value_width;
  };
  for (const Sizes size : {Sizes{1, 1, 1, 1}, Sizes{4, 600, 64, 33}, Sizes{5, 1, 8, 8},
                           Sizes{16, 128, 32, 32}, Sizes{17, 129, 1, 130}, Sizes{65, 7, 200, 1},
                           Sizes{530, 300, 9, 17}, Sizes{3, 20, 0, 5}, Sizes{9, 20, 0, 5}}) {
    for (const bool causal : {false, true}) {
      CAPTURE(size.queries, size.keys, size.width, size.value_width, causal);
      check_against_unfused({.inputs = normals({{size.queries, 2, size.width},
                                                {size.keys, 2, size.width},
                                                {size.keys, 2, size.value_width},
                                                {size.queries, size.keys}}),
                             .causal = causal});
    }
  }
}

TEST_CASE("each key head serves a run of heads") {
  for (const int queries : kQueryCounts) {
    for (const int key_heads : {1, 2, 3, 18}) {
      CAPTURE(queries, key_heads);
      check_against_unfused(
          {.inputs =
               normals({{queries, 18, 8}, {20, key_heads, 8}, {20, key_heads, 4}, {18, 1, 20}}),
           .scale = -0.3});
    }
  }
}

TEST_CASE("a bias and a mask broadcast along any of the scores' axes") {
  for (const int queries : {3, 37}) {
    for (int axes = 0; axes < 16; ++axes) {
      Shape shape{2, 4, queries, 150};
      for (int axis = 0; axis < 4; ++axis) {
        shape[axis] = ((axes >> axis) & 1) != 0 ? shape[axis] : 1;
      }
      CAPTURE(shape);
      check_against_unfused(case_with(queries, {shape}));
      AttentionCase masked = case_with(queries);
      masked.mask = random_mask(axes, shape, 0.6);
      check_against_unfused(masked);
    }
  }
}

TEST_CASE("any number of biases add up, whatever their dtypes") {
  for (const int queries : kQueryCounts) {
    CAPTURE(queries);
    AttentionCase call = case_with(
        queries, {{}, {150}, {queries, 150}, {4, 1, 150}, {2, 4, queries, 150}}, bfloat16);
    call.inputs[5] = call.inputs[5].astype(float32);
    call.inputs[6] = call.inputs[6].astype(float64);
    call.mask = random_mask(0, {queries, 150}, 0.5);
    check_against_unfused(call);
  }
  std::vector<Shape> many(70, Shape{6, 7});
  many.insert(many.begin(), {{6, 1, 4}, {7, 1, 4}, {7, 1, 4}});
  check_against_unfused({normals(many, float64)});
}

TEST_CASE("masks that hide whole tiles, and biases of -inf, give what the unfused form does") {
  const Tensor key = arange(700);
  for (const int queries : {1, 4, 100}) {
    const Tensor query = reshape(arange(queries), {-1, 1}) * 7;
    for (const Tensor& mask : {key < 5, key > 690, (key < 3) | (key == 650), key < 0,
                               abs(key - query) < 20, (key > query) & (query != 14)}) {
      CAPTURE(queries, sum(mask));
      const std::vector<Tensor> vectors = normals({{queries, 3, 8}, {700, 3, 8}, {700, 3, 8}});
      check_against_unfused({vectors, mask});
      AttentionCase biased{vectors};
      biased.inputs.push_back(where(mask, normal(0, mask.shape()), -INFINITY));
      check_against_unfused(biased);
    }
  }
}

TEST_CASE("attention reads inputs of any strides") {
  const std::vector<std::function<Tensor(const Tensor&)>> layouts{
      [](const Tensor& x) { return transpose(contiguous(transpose(x))); },
      [](const Tensor& x) { return swapaxes(contiguous(swapaxes(x, -2, -3)), -2, -3); },
      [](const Tensor& x) { return flip(contiguous(flip(x))); },
      [](const Tensor& x) { return stack({x, x}, -1)(ellipsis, 1); },
      [](const Tensor& x) { return broadcast_to(x(ellipsis, slice(0, 1)), x.shape()); },
      [](const Tensor& x) { return broadcast_to(x(ellipsis, slice(0, 1), slice()), x.shape()); },
      [](const Tensor& x) { return broadcast_to(x(slice(), slice(0, 1)), x.shape()); },
  };
  for (const DType dtype : {float16, float32}) {
    for (const int queries : kQueryCounts) {
      for (std::size_t i = 0; i < layouts.size(); ++i) {
        CAPTURE(dtype, queries, i);
        AttentionCase call = case_with(queries, {{1, 4, queries, 150}}, dtype).with(layouts[i]);
        call.mask = layouts[i](random_mask(0, {2, 1, queries, 150}, 0.8));
        check_against_unfused(call);
      }
    }
  }
}

TEST_CASE("one query meets many wide keys and values with gaps between their elements") {
  const AttentionCase call{normals({{1, 1, 1, 256}, {1, 256, 1, 256}, {1, 256, 1, 256}}, float32)};
  check_against_unfused(call.with([](const Tensor& x) { return stack({x, x}, -1)(ellipsis, 1); }));
}

TEST_CASE("threads that share a key head or a bias give the right sums, the same on every run") {
  for (const int threads : {1, 2, 3, 7}) {
    const ThreadCount count(threads);
    for (const int entries : {1, 5}) {
      CAPTURE(threads, entries);
      const AttentionCase call{.inputs = normals({{entries, 300, 2, 8},
                                                  {entries, 200, 1, 8},
                                                  {entries, 200, 1, 8},
                                                  {2, 300, 200},
                                                  {entries, 1, 1, 200}}),
                               .causal = true};
      check_against_unfused(call);
      CHECK(same_bits(result_and_cotangents(call, &AttentionCase::fused),
                      result_and_cotangents(call, &AttentionCase::fused)));
    }
  }
}

TEST_CASE("the result does not depend on the number of threads") {
  const AttentionCase call{.inputs = normals({{300, 1, 16}, {400, 1, 16}, {400, 1, 16}}),
                           .causal = true};
  const auto with_threads = [&](int threads) {
    const ThreadCount count(threads);
    return std::vector{call.fused()};
  };
  CHECK(same_bits(with_threads(1), with_threads(5)));
}

TEST_CASE("a gradient by one input is that input's part of the whole gradient") {
  const AttentionCase call = case_with(37, {{4, 37, 150}, {150}});
  const auto loss = [](const std::vector<Tensor>& x) { return sum(sin(AttentionCase{x}.fused())); };
  const std::vector<Tensor> whole = grad(loss)(call.inputs);
  for (std::size_t i = 0; i < whole.size(); ++i) {
    const auto by_one = [&](const Tensor& x) {
      std::vector<Tensor> inputs = call.inputs;
      inputs[i] = x;
      return loss(inputs);
    };
    CAPTURE(i);
    CHECK(largest_difference(grad(by_one)(call.inputs[i]), whole[i]) < 1e-5);
  }
}

}  // namespace tendril::testing
