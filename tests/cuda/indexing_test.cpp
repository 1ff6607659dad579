#include <cmath>

#include "gpu.hpp"
#include "support/catch.hpp"

namespace tendril::testing {
namespace {

/// Negative ones too.
Tensor indices_below(std::int64_t size, const Shape& shape) {
  return random::randint(random::key(3), shape, -size, size, int64);
}

}  // namespace

TEST_CASE("sorting is stable and puts NaN last, in short and long rows") {
  for (const Shape& shape :
       {Shape{700, 5}, Shape{3, 100}, Shape{2048}, Shape{2049}, Shape{3, 2500}}) {
    for (const DType dtype : {bool_, int8, uint64, int64, float16, float64}) {
      INFO(dtype << " of shape " << shape);
      Tensor x = varied(shape, dtype);
      if (is_floating(dtype)) {
        x = where(x > 3.5, NAN, where(x < -3.5, -INFINITY, round(x)));
      }
      expect_as_on_cpu([](const Tensors& at) { return argsort(at[0]); }, {x});
      expect_as_on_cpu([](const Tensors& at) { return topk(at[0], 4).indices; }, {x});
    }
  }
  expect_as_on_cpu([](const Tensors& x) { return argsort(x[0]); },
                   {tensor({UINT64_MAX, std::uint64_t{0}, UINT64_MAX})});
}

TEST_CASE("gathering rows, columns and single elements matches the CPU") {
  for (const DType dtype : {uint8, bfloat16, float32, int64}) {
    for (const int width : {48, 7}) {
      INFO(dtype << " of width " << width);
      const Tensors x{varied({50, width}, dtype), indices_below(7, {9, 100})};
      expect_as_on_cpu([](const Tensors& at) { return at[0][at[1]]; }, x);
      expect_as_on_cpu([](const Tensors& at) { return take(at[0], at[1][0], 1); }, x);
      expect_as_on_cpu([](const Tensors& at) { return flip(at[0], 0)(at[1], at[1][0]); }, x);
    }
  }
  // More index arrays than one launch reads.
  const Shape shape{2, 3, 2, 3, 2, 4};
  expect_as_on_cpu([](const Tensors& at) { return take_along_axis(at[0], at[1]); },
                   {varied(shape), indices_below(4, shape)});
}

TEST_CASE("scattering to repeated indices has the CPU's bits, and the last value set wins") {
  for (const int count : {300, 3000}) {
    INFO(count << " indices");
    const Tensors x{varied({2, 40, 5}), indices_below(40, {count}),
                    varied({2, count, 5}, float32, 1)};
    expect_as_on_cpu([](const Tensors& at) { return at[0].at(slice(), at[1]).set(at[2]); }, x);
    expect_as_on_cpu([](const Tensors& at) { return at[0].at(slice(), at[1]).add(at[2]); }, x);
    expect_as_on_cpu([](const Tensors& at) { return at[0].at(slice(), at[1]).max(at[2]); }, x);
  }
}

TEST_CASE("a mask of many elements selects as on the CPU") {
  expect_as_on_cpu([](const Tensors& x) { return x[0][x[0] > 1]; }, {varied({70, 100})});
}

TEST_CASE("an index out of range is skipped, and thrown once at the next synchronisation") {
  const Tensor x = tensor({1.F, 2.F, 3.F}).to(cuda());
  const Tensor picked = take(x, tensor({2, 1'000'000, 0}).to(cuda()));
  check_throws<IndexError>([] { synchronize(cuda()); }, {"take", "index 1000000", "size 3"});
  CHECK(picked.to_vector<float>() == std::vector<float>{3, 0, 1});

  const Tensor updated = x.at(tensor({-4, 1}).to(cuda())).add(10);
  check_throws<IndexError>([&] { return updated.to(cpu); }, {"index -4", "size 3"});
  CHECK(updated.to_vector<float>() == std::vector<float>{1, 12, 3});
}

}  // namespace tendril::testing
