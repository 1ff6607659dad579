// The op table's arrays are too small and too odd to move in packs. These are not.

#include <cmath>
#include <limits>

#include "gpu.hpp"
#include "support/catch.hpp"
#include "support/op_checks.hpp"

namespace tendril::testing {
namespace {

Tensor with_gaps(const Tensor& x) { return stack({x, x}, -1)(ellipsis, 1); }
Tensor on_gpu(const Tensor& x) { return x.to(cuda()); }

/// Values at which a conversion or a formula is likely to go wrong. There are 48.
Tensor edges(DType dtype) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const Tensor positive = tensor({0.0,
                                  0.5,
                                  1.0,
                                  1.5,
                                  2.5,
                                  88.5,
                                  127.0,
                                  128.0,
                                  255.9,
                                  32768.0,
                                  65519.0,
                                  65520.,
                                  0x1p31,
                                  0x1p32,
                                  0x1p63,
                                  0x1p64,
                                  1e300,
                                  1e-40,
                                  6e-8,
                                  1e-320,
                                  1 + 0x1p-11 + 0x1p-40,
                                  1 + 0x1p-8 + 0x1p-40,
                                  kInfinity,
                                  std::nan("")});
  const Tensor both = concat({positive, -positive});
  return is_floating(dtype) ? both.astype(dtype) : both.astype(int64).astype(dtype);
}

bool is_elementwise(const OpRow& row) {
  const Shapes& first = row.calls.front();
  return row.calls.size() > 2 &&
         (first == Shapes(first.size(), Shape{67}) || row.calls[2] == Shapes{Shape{67}});
}

}  // namespace

TEST_CASE("packed elementwise kernels match the references, whichever operand is broadcast") {
  int rows = 0;
  for (const auto family : {elementwise_rows, math_rows}) {
    for (const OpRow& row : family()) {
      if (!is_elementwise(row)) {
        continue;
      }
      ++rows;
      for (const Shape& last : {Shape{3, 32}, Shape{32}, Shape{3, 1}}) {
        Shapes shapes(row.calls[0].size(), Shape{3, 32});
        shapes.back() = last;
        for (const DType dtype : kAllDTypes) {
          if (const Sample sample{row, shapes, dtype}; row.traits.takes(dtype)) {
            INFO(sample.description());
            const Tensors x = sample.arguments();
            check_value(sample, row.op(mapped(x, on_gpu)), sample.expected(x));
          }
        }
      }
    }
  }
  CHECK(rows > 70);
}

TEST_CASE("formulas give the CPU's results at the edges, packed and strided") {
  const std::array unary{exp, expm1, log, log1p, sin, tan, tanh, sqrt, erf, sigmoid, round, sign};
  const std::array binary{divide, floor_divide, remainder, pow, maximum, minimum, atan2, nextafter};
  for (const DType dtype : {int8, uint16, int32, int64, float16, bfloat16, float32, float64}) {
    const Tensor column = reshape(edges(dtype), {-1, 1});
    const Tensors x{contiguous(broadcast_to(column, {48, 48})), edges(dtype)};
    const auto check = [&](const Op& op) {
      const Tensor expected = op(x);
      const Tensors there = mapped(x, on_gpu);
      const Tensor packed = op(there);
      report(mismatch(packed, exact(expected), expected.dtype()));
      const Tensor strided = op(mapped(there, with_gaps));
      CHECK(all((strided == packed) | (isnan(strided) & isnan(packed))).item<bool>());
    };
    for (std::size_t index = 0; index < unary.size(); ++index) {
      INFO("unary op " << index << " in " << dtype);
      check([&](const Tensors& at) { return unary[index](at[1]); });
    }
    for (std::size_t index = 0; index < binary.size(); ++index) {
      INFO("binary op " << index << " in " << dtype);
      // A negative power of an integer is an error.
      const bool is_power = index == 3 && is_integer(dtype);
      check([&](const Tensors& at) {
        return binary[index](at[0], is_power ? maximum(at[1], 0) : at[1]);
      });
    }
  }
}

TEST_CASE("every cast rounds, saturates and wraps as on the CPU") {
  for (const DType from : kAllDTypes) {
    for (const DType to : kAllDTypes) {
      INFO(from << " to " << to);
      expect_as_on_cpu([=](const Tensors& x) { return x[0].astype(to); }, {edges(from)});
      expect_as_on_cpu([=](const Tensors& x) { return flip(x[0]).astype(to); }, {edges(from)});
    }
  }
  // Just above a tie of bfloat16, by less than a float64 holds.
  const Tensor wide = full({16}, (std::int64_t{257} << 54) + 1, int64);
  expect_as_on_cpu([](const Tensors& x) { return x[0].astype(bfloat16); }, {wide});
}

TEST_CASE("large arrays are right at every alignment and remainder") {
  for (const DType dtype : {uint8, bfloat16, float32, int64}) {
    const Tensors x{varied({40'000}, dtype), varied({40'000}, dtype, 1)};
    for (const int start : {0, 1, 16}) {
      for (const int stop : {40'000, 39'997}) {
        INFO(dtype << " from " << start << " to " << stop);
        const Slice part = slice(start, stop);
        expect_as_on_cpu([=](const Tensors& at) { return at[0][part] * at[1][part] + 1; }, x);
      }
    }
  }
  const auto padded_rows = [](const Tensors& x) {
    return x[0].at(slice(), slice(0, 203)).add(x[0](slice(), slice(4, 207)));
  };
  expect_as_on_cpu(padded_rows, {varied({170, 208})});
}

TEST_CASE("transposed copies are right for every width and for partial tiles") {
  for (const DType dtype : {bool_, float16, int32, float64}) {
    INFO(dtype);
    expect_as_on_cpu([](const Tensors& x) { return contiguous(transpose(x[0])); },
                     {varied({70, 33}, dtype)});
    expect_as_on_cpu([](const Tensors& x) { return contiguous(transpose(x[0], {2, 3, 0, 1})); },
                     {varied({2, 17, 3, 40}, dtype)});
  }
  // More tiles than the emulation has blocks.
  expect_as_on_cpu([](const Tensors& x) { return contiguous(matrix_transpose(x[0])); },
                   {varied({300, 16, 17})});
}

TEST_CASE("more axes than a kernel can walk are taken in parts") {
  const Tensor x = varied(Shape(std::vector(11, 2)), int32);
  expect_as_on_cpu([](const Tensors& at) { return transpose(at[0]) - at[0]; }, {x});
  expect_as_on_cpu([](const Tensors& at) { return sum(transpose(at[0]), 4); }, {x});
  expect_as_on_cpu([](const Tensors& at) { return take(transpose(at[0]), at[1], 5); },
                   {x, tensor({1, 0, 1})});
  expect_as_on_cpu([](const Tensors& at) { return take(at[0], transpose(at[0])); }, {x});
}

TEST_CASE("random numbers have the CPU's bits") {
  const Tensor key = random::key(7);
  for (const DType dtype : {uint8, uint32, uint64}) {
    expect_as_on_cpu([=](const Tensors& x) { return random::bits(x[0], {40'001}, dtype); }, {key});
  }
  expect_as_on_cpu([](const Tensors& x) { return random::split(x[0], 100); }, {key});
  expect_as_on_cpu([](const Tensors& x) { return random::fold_in(x[0], UINT32_MAX); }, {key});
  expect_as_on_cpu([](const Tensors& x) { return random::uniform(x[0], {1000}); }, {key});
  expect_as_on_cpu([](const Tensors& x) { return random::permutation(x[0], 3000); }, {key});
}

}  // namespace tendril::testing
