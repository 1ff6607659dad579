// The kernels that take many tensors, many repeats or numbers at once.

#include <cmath>

#include <tendril/nn.hpp>
#include <tendril/ops/moments.hpp>
#include <tendril/tendril.hpp>

#include "gpu.hpp"
#include "support/catch.hpp"

namespace tendril::testing {

using X = const Tensors&;

TEST_CASE("concat joins more pieces than one launch takes, with any strides") {
  for (const DType dtype : {uint8, bfloat16, float64}) {
    for (const int unit : {1, 16}) {
      Tensors pieces;
      for (int i = 0; i < 140; ++i) {
        pieces.push_back(varied({3, i % 5 * unit + (i == 7 ? 1024 : 0)}, dtype, i));
      }
      expect_as_on_cpu([](X x) { return concat(x, 1); }, pieces);
    }
  }
  expect_as_on_cpu(
      [](X x) {
        return concat({transpose(x[0]), flip(x[0]), x[0], broadcast_to(x[0][0], {4, 4, 4})});
      },
      {varied({4, 4, 4})});
}

TEST_CASE("an optimizer's batches give the steps that the CPU gives") {
  const DType dtype = GENERATE(float16, bfloat16, float32);
  const auto trained = [&](X start) {
    Tensors model = start;
    optim::AdamW adamw(
        model, {.learning_rate = 0.125, .clip_norm = 1.0, .decay_filter = path_contains("1")});
    for (int step = 0; step < 2; ++step) {
      adamw.update(model, tree::map([](const Tensor& w) { return flip(w); }, start));
    }
    return concat(model, none);
  };
  Tensors start{varied({5000}, dtype), varied({}, dtype), varied({0}, dtype)};
  for (int i = 0; i < 45; ++i) {
    start.push_back(varied({1 + i, 3}, dtype, i));
  }
  expect_as_on_cpu(trained, start, finfo(dtype).eps);
}

TEST_CASE("the root of the squares of many tensors neither overflows nor loses a NaN") {
  Tensors arrays{varied({40'000}) * 1e30, transpose(varied({9, 7}, bfloat16))};
  for (int i = 0; i < 180; ++i) {
    arrays.push_back(varied({i % 9}, i % 2 == 0 ? float16 : float32, i));
  }
  const auto root = [](X x) { return detail::root_of_squares(x, 3); };
  expect_as_on_cpu(root, arrays, 1e-6);
  expect_as_on_cpu(root, {arrays.begin() + 1, arrays.end()}, 1e-6);
  arrays.back() = tensor({1.F, NAN, 2.F});
  expect_as_on_cpu(root, arrays);
}

TEST_CASE("a scatter with many repeats combines spans, and gives the same bits on every run") {
  const Tensor indices = where(arange(70'000) % 50 == 0, arange(70'000) % 7, 3);
  const Tensor counts = varied({70'000}, int64);
  expect_as_on_cpu([](X x) { return x[0].at(x[1]).add(x[2]); }, {arange(7), indices, counts});
  const Tensor few = indices[slice(0, 1500)];
  const Tensors rows{varied({2, 7, 3}), few, varied({2, 1500, 3})};
  expect_as_on_cpu([](X x) { return x[0].at(slice(), x[1]).set(x[2]); }, rows);
  expect_as_on_cpu([](X x) { return x[0].at(slice(), x[1]).max(x[2]); }, rows);
  const auto added = [](X x) { return x[0].at(slice(), x[1]).add(x[2]); };
  expect_as_on_cpu(added, rows, 1e-5);
  const Tensors there = to(rows, cuda());
  CHECK(all(added(there) == added(there)).item<bool>());
}

TEST_CASE("topk of long rows keeps the first of equal elements, for any count") {
  const auto positions = [](int count) {
    return [count](X x) { return topk(x[0], count).indices; };
  };
  expect_as_on_cpu(positions(40), {varied({2, 5000}, int8)});
  expect_as_on_cpu(positions(3), {varied({4500}, float64).at(4400).set(NAN)});
  expect_as_on_cpu(positions(2100), {varied({2, 2500}, bfloat16)});
}

TEST_CASE("the fused cross-entropy and its gradient match the CPU, and check the labels") {
  const auto both = [](X x) {
    const auto [losses, pullback] =
        vjp([&](const Tensor& y) { return crossentropy(y, x[1]); }, x[0]);
    return concat({losses, pullback(x[2]), pullback(ones_like(losses))}, none);
  };
  for (const DType dtype : {bfloat16, float32, float64}) {
    for (const int classes : {37, 1200}) {
      expect_as_on_cpu(both, {varied({5, classes}, dtype), arange(5) * 9, varied({5}, dtype)},
                       2 * finfo(dtype).eps);
    }
  }
  const auto loss_of = [](int label) {
    return crossentropy(varied({3, 4}).to(cuda()), tensor({0, label, 1}).to(cuda())).to(cpu);
  };
  check_throws<IndexError>([&] { return loss_of(-1); }, {"a label is negative"});
  check_throws<IndexError>([&] { return loss_of(4); }, {"crossentropy", "index 4"});
}

TEST_CASE("a number that the host keeps is the same to every kind of kernel") {
  const auto mixed = [](X x) {
    Tensor number = x[0] * 3 + 1;
    const Tensor sorted = sort(stack({number, x[0], x[1][1]}));
    // It is written over after it has gone to the GPU's memory.
    number = std::move(number) + 1;
    return concat({sorted, x[2] * number, x[1] * x[1][1], x[2].at(1).set(number), x[1] + sum(x[2]),
                   reshape(number, {1})});
  };
  expect_as_on_cpu(mixed, {tensor(2.F), tensor({5.F, -6.F}), tensor({1.F, 2.F, 3.F})});
}

TEST_CASE("layer norm and convolution of half types match the CPU, with their derivatives") {
  const auto with_cotangents = [](const Op& op) {
    return [op](X x) {
      const auto [result, pullback] = vjp(op, x);
      Tensors all = pullback(varied(result.shape(), result.dtype(), 9).to(result.device()));
      all.push_back(result);
      return concat(all, none);
    };
  };
  for (const DType dtype : {float16, bfloat16}) {
    const Op norm = [](X x) { return layer_norm(x[0], x[1], x[2], 1e-5); };
    const Tensors rows{varied({70, 24}, dtype), varied({24}, dtype, 1), varied({24}, dtype, 2)};
    expect_as_on_cpu(with_cotangents(norm), rows, finfo(dtype).eps);
    expect_as_on_cpu([&](X x) { return jvp(norm, x, x).second; }, rows, finfo(dtype).eps);
    expect_as_on_cpu(with_cotangents([](X x) { return conv2d(x[0], x[1]); }),
                     {varied({2, 6, 6, 3}, dtype), varied({3, 3, 3, 4}, dtype)}, finfo(dtype).eps);
  }
}

}  // namespace tendril::testing
