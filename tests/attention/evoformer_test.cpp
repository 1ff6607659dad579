// The Evoformer's attention, with its tolerances and its bound on memory.

#include <cmath>

#include <tendril/core.hpp>
#include <tendril/transforms/vjp.hpp>

#include "attention/unfused.hpp"
#include "support/catch.hpp"
#include "support/expect.hpp"
#include "support/thread_count.hpp"

namespace tendril::testing {
namespace {

struct Sizes {
  int batch, rows, keys, heads, width, queries, value_width;
};

constexpr std::array kAlphaFoldSizes{Sizes{1, 256, 256, 4, 32, 256, 32},
                                     Sizes{1, 512, 256, 8, 8, 256, 8}};

/// q, k, v and the bias.
std::vector<Tensor> inputs_of(const Sizes& size, DType dtype) {
  return normals({{size.batch, size.rows, size.queries, size.heads, size.width},
                  {size.batch, size.rows, size.keys, size.heads, size.width},
                  {size.batch, size.rows, size.keys, size.heads, size.value_width},
                  {size.batch, size.heads, size.queries, size.keys}},
                 dtype);
}

Tensor mask_of(const Sizes& size) {
  return random_mask(0, {size.batch, size.rows, size.keys}, 0.5);
}

Tensor fused(const std::vector<Tensor>& x, const Tensor& mask) {
  return nn::evoformer_attention(x[0], x[1], x[2], mask, x[3]);
}

/// In float32, for some of the rows.
Tensor by_formula(const std::vector<Tensor>& x, const Tensor& mask, const Slice& rows = slice()) {
  const auto part = [&](int i) { return x[i](slice(), rows).astype(float32); };
  const Tensor scores = einsum("brmhd,brlhd->brhml", part(0), part(1)) /
                            std::sqrt(static_cast<double>(x[0].shape()[-1])) +
                        x[3](slice(), newaxis);
  const Tensor weights = softmax(where(mask(slice(), rows, newaxis, newaxis), scores, -INFINITY));
  return einsum("brhml,brlhe->brmhe", weights, part(2));
}

std::int64_t bytes_of(const std::vector<Tensor>& tensors) {
  std::int64_t bytes = 0;
  for (const Tensor& x : tensors) {
    bytes += x.size() * itemsize(x.dtype());
  }
  return bytes;
}

/// Checks that neither pass needs more, besides its outputs, than twice its inputs and outputs.
void check_memory(const std::vector<Tensor>& x,
                  const std::function<Tensor(const std::vector<Tensor>&)>& attend) {
  const metrics::PeakMemory peak;
  const auto [result, pullback] = vjp(attend, x);
  const std::int64_t outputs = bytes_of({result});
  CHECK(peak.bytes() >= outputs);
  CHECK(peak.bytes() - outputs <= 2 * (bytes_of(x) + outputs));
  const std::int64_t cotangents = bytes_of(pullback(result));
  CHECK(peak.bytes() - outputs - cotangents <= 2 * (bytes_of(x) + outputs + cotangents));
}

}  // namespace

TEST_CASE("evoformer_attention follows its formula, with a mask of bools or of 0 and 1") {
  const Sizes size{2, 3, 21, 2, 5, 13, 7};
  const std::vector<Tensor> x = inputs_of(size, float32);
  const Tensor mask = mask_of(size);
  const Tensor expected = by_formula(x, mask);
  for (const DType dtype : {bool_, int32, bfloat16, float32}) {
    expect_close(fused(x, mask.astype(dtype)), expected, 1e-5);
  }
  INFO("without the batch axis");
  expect_close(fused({x[0][1], x[1][1], x[2][1], x[3][1]}, mask[1]), expected[1], 1e-5);
}

TEST_CASE("half types keep their tolerances at AlphaFold's sizes") {
  for (const Sizes& size : kAlphaFoldSizes) {
    const Tensor mask = mask_of(size);
    const std::vector<Tensor> wide = inputs_of(size, float32);
    // The unfused scores of all the rows would take a gigabyte.
    const Slice rows = slice(0, none, (size.rows - 1) / 15);
    const Tensor expected = by_formula(wide, mask, rows);
    for (const auto& [dtype, tolerance] : {std::pair{float16, 1e-2}, std::pair{bfloat16, 5e-2}}) {
      CAPTURE(size.rows, dtype);
      const Tensor result = fused(
          AttentionCase{wide}.with([dtype](const Tensor& x) { return x.astype(dtype); }).inputs,
          mask);
      CHECK(result.dtype() == dtype);
      CHECK(all(isfinite(result)).item<bool>());
      CHECK(largest_difference(result(slice(), rows), expected) < tolerance);
    }
  }
}

TEST_CASE("extra memory stays within twice the inputs and outputs at AlphaFold's sizes") {
  for (const Sizes& size : kAlphaFoldSizes) {
    const Tensor mask = mask_of(size);
    check_memory(inputs_of(size, bfloat16),
                 [&](const std::vector<Tensor>& x) { return fused(x, mask); });
  }
}

TEST_CASE("extra memory keeps its bound for long sequences, large biases and many threads") {
  const ThreadCount count(8);
  const Shape vectors{2, 2000, 1, 32};
  for (const Shape& bias : {Shape{2000}, Shape{2000, 2000}}) {
    CAPTURE(bias);
    check_memory(normals({vectors, vectors, vectors, bias}, bfloat16),
                 [](const std::vector<Tensor>& x) { return AttentionCase{x, {}, true}.fused(); });
  }
}

TEST_CASE("evoformer_attention names the shapes that do not fit") {
  const std::vector<Tensor> x = inputs_of({1, 3, 6, 2, 4, 5, 4}, float32);
  const Tensor mask = ones({1, 3, 6});
  check_throws<ShapeError>([&] { return fused(x, ones({1, 3, 5})); },
                           {"evoformer_attention", "[1, 3, 5]", "mask [B, R, L]"});
  check_throws<ShapeError>([&] { return fused({x[0], x[1], x[2], x[3][0]}, mask); },
                           {"evoformer_attention", "[2, 5, 6]", "bias [B, H, M, L]"});
  check_throws<ShapeError>([&] { return fused({x[0], x[1], x[0], x[3]}, mask); },
                           {"evoformer_attention", "same length"});
}

}  // namespace tendril::testing
