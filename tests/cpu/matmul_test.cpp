#include "cpu/linalg/matmul.hpp"

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include <tendril/dtype.hpp>

#include "support/catch.hpp"
#include "support/instruction_sets.hpp"
#include "support/test_array.hpp"
#include "support/thread_count.hpp"

namespace tendril::testing {
namespace {

enum class Layout { rows, columns, padded, scattered, repeated };
constexpr std::array kLayouts{Layout::rows, Layout::columns, Layout::padded, Layout::scattered,
                              Layout::repeated};

TestArray filled(DType dtype, const Sizes& shape, unsigned seed = 1) {
  return {dtype, shape, scrambled(product_of(shape), -3, 4, seed)};
}

TestArray matrix(DType dtype, std::int64_t rows, std::int64_t columns, Layout layout,
                 unsigned seed) {
  switch (layout) {
    case Layout::columns:
      return filled(dtype, {columns, rows}, seed).swapped(0, 1);
    case Layout::padded:
      return filled(dtype, {rows, columns + 3}, seed).sliced(0, rows, -1).sliced(1, columns, 1);
    case Layout::scattered:
      return filled(dtype, {2 * rows, 2 * columns}, seed).sliced(0, rows, 2).sliced(1, columns, -2);
    case Layout::repeated:
      return filled(dtype, {1, columns}, seed).sliced(0, rows, 0);
    case Layout::rows:
      break;
  }
  return filled(dtype, {rows, columns}, seed);
}

std::vector<double> multiplied(const TestArray& a, const TestArray& b, const Sizes& shape) {
  const TestArray out(a.dtype(), shape);
  detail::cpu::matmul(out.view(), a.view(), b.view());
  return out.values();
}

/// Which matrix of `operand` takes part in product number `batch`.
std::int64_t matrix_number(const Sizes& operand, const Sizes& result, std::int64_t batch) {
  std::int64_t number = 0;
  std::int64_t step = 1;
  for (std::size_t back = 3; back <= operand.size(); ++back) {
    const std::int64_t size = operand[operand.size() - back];
    number += batch % size * step;
    step *= size;
    batch /= result[result.size() - back];
  }
  return number;
}

std::vector<double> by_definition(const TestArray& a, const TestArray& b, const Sizes& shape) {
  const std::int64_t m = shape[shape.size() - 2];
  const std::int64_t n = shape.back();
  const std::int64_t k = a.shape().back();
  const std::vector<double> left = a.values();
  const std::vector<double> right = b.values();
  std::vector<double> result(static_cast<std::size_t>(product_of(shape)));
  double* out = result.data();
  for (std::int64_t batch = 0; batch < product_of(shape) / (m * n); ++batch) {
    const double* x = left.data() + matrix_number(a.shape(), shape, batch) * m * k;
    const double* y = right.data() + matrix_number(b.shape(), shape, batch) * k * n;
    for (std::int64_t i = 0; i < m * n; ++i, ++out) {
      for (std::int64_t p = 0; p < k; ++p) {
        *out += x[i / n * k + p] * y[p * n + i % n];
      }
    }
  }
  return result;
}

void check_product(const TestArray& a, const TestArray& b, const Sizes& shape) {
  const std::vector<double> expected =
      TestArray(a.dtype(), shape, by_definition(a, b, shape)).values();
  CAPTURE(detail::index_of(a.dtype()), a.shape(), b.shape());
  for_each_instruction_set([&] { CHECK(first_difference(multiplied(a, b, shape), expected) < 0); });
}

void check_sizes(DType dtype, std::int64_t m, std::int64_t k, std::int64_t n,
                 Layout a_layout = Layout::rows, Layout b_layout = Layout::rows) {
  CAPTURE(a_layout, b_layout);
  check_product(matrix(dtype, m, k, a_layout, 1), matrix(dtype, k, n, b_layout, 2), {m, n});
}

void check_transpositions(DType dtype, std::int64_t m, std::int64_t k, std::int64_t n) {
  for (const Layout a : {Layout::rows, Layout::columns}) {
    for (const Layout b : {Layout::rows, Layout::columns}) {
      check_sizes(dtype, m, k, n, a, b);
    }
  }
}

TEST_CASE("matmul fills tiles of every height and width") {
  const DType dtype = GENERATE(float32, float64);
  for (std::int64_t m = 1; m <= 17; ++m) {
    for (const std::int64_t n : {1, 2, 3, 4, 7, 8, 9, 16, 17, 24, 32, 33, 48, 63, 64, 81}) {
      check_sizes(dtype, m, 1 + (m + n) % 3, n);
    }
  }
}

TEST_CASE("matmul takes operands of any strides") {
  const DType dtype = GENERATE(float32, float64, int32);
  using Shape = std::array<std::int64_t, 3>;
  for (const auto [m, k, n] : {Shape{9, 19, 35}, Shape{37, 35, 1}, Shape{1, 35, 37},
                               Shape{19, 59, 3}, Shape{3, 59, 19}, Shape{17, 1, 18}}) {
    for (const Layout a : kLayouts) {
      for (const Layout b : kLayouts) {
        check_sizes(dtype, m, k, n, a, b);
      }
    }
  }
}

TEST_CASE("matmul adds up the blocks of a deep or tall product") {
  const DType dtype = GENERATE(float32, float64);
  const ThreadCount threads(1);
  check_transpositions(dtype, 7, 1100, 21);
  check_transpositions(dtype, 2, 150, 150);
  check_transpositions(dtype, 1, 150, 151);
  check_transpositions(dtype, 1, 403, 331);
  check_transpositions(dtype, 3, 403, 331);
  check_transpositions(dtype, 7, 150, 70);
  check_transpositions(dtype, 300, 500, 9);
  check_transpositions(dtype, 17, 2100, 2);
  check_transpositions(dtype, 1, 9001, 1);
  check_transpositions(dtype, 33, 2100, 1);
}

TEST_CASE("matmul fills a tall result whose rows end inside a vector") {
  const DType dtype = GENERATE(float32, float64);
  const ThreadCount threads(GENERATE(1, 3));
  for (const std::int64_t n : {2, 3, 5, 9, 15, 17, 63}) {
    for (const std::int64_t m : {25, 26, 28, 32, 39, 40, 41, 64, 3001}) {
      check_sizes(dtype, m, 3, n);
    }
  }
  check_sizes(dtype, 70, 1100, 11);
}

TEST_CASE("matmul takes a deep product of a few rows and columns") {
  const DType dtype = GENERATE(float32, float64);
  for (std::int64_t few = 2; few <= 8; ++few) {
    check_transpositions(dtype, few, 2100 + few, few);
    check_transpositions(dtype, 19, 131, few);
    check_transpositions(dtype, few, 131, 19);
  }
}

TEST_CASE("matmul fills a large result from a shallow product") {
  const DType dtype = GENERATE(float32, float64);
  const ThreadCount threads(1);
  check_transpositions(dtype, 401, 3, 333);
}

TEST_CASE("matmul shares one product between threads") {
  const ThreadCount threads(GENERATE(2, 5));
  check_sizes(float32, 131, 150, 67);
  check_sizes(float32, 9, 300, 333, Layout::columns, Layout::columns);
  check_sizes(float64, 70, 50, 200, Layout::rows, Layout::columns);
  check_transpositions(float64, 301, 300, 1);
  check_sizes(int32, 41, 40, 90);
}

TEST_CASE("a large product agrees with its action on a vector") {
  const DType dtype = GENERATE(float32, float64);
  const Layout a_layout = GENERATE(Layout::rows, Layout::columns);
  const Layout b_layout = GENERATE(Layout::rows, Layout::columns, Layout::padded);
  const std::int64_t m = 513;
  const std::int64_t k = 515;
  const std::int64_t n = 517;
  CAPTURE(detail::index_of(dtype), a_layout, b_layout);
  const TestArray a = matrix(dtype, m, k, a_layout, 1);
  const TestArray b = matrix(dtype, k, n, b_layout, 2);
  const TestArray x(float64, {n, 1}, scrambled(n, 1, 1000));
  const TestArray ab(float64, {m, n}, multiplied(a, b, {m, n}));
  const TestArray bx(float64, {k, 1}, by_definition(b, x, {k, 1}));
  CHECK(first_difference(by_definition(ab, x, {m, 1}), by_definition(a, bx, {m, 1})) < 0);
}

TEST_CASE("a deep product whose terms lie whole pages apart agrees with its action on a vector") {
  const ThreadCount threads(2);
  const std::int64_t k = 1100;
  const TestArray paged = filled(float32, {k, 1024});
  const TestArray a = paged.sliced(1, 50, 1).swapped(0, 1);
  const TestArray b = paged.sliced(1, 250, 1);
  const TestArray x(float64, {250, 1}, scrambled(250, 1, 1000));
  for (const auto& [left, right] : {std::pair(a, b), std::pair(a, filled(float32, {k, 250})),
                                    std::pair(filled(float32, {50, k}), b)}) {
    const TestArray product(float64, {50, 250}, multiplied(left, right, {50, 250}));
    const TestArray bx(float64, {k, 1}, by_definition(right, x, {k, 1}));
    CHECK(first_difference(by_definition(product, x, {50, 1}), by_definition(left, bx, {50, 1})) <
          0);
  }
}

TEST_CASE("a product of several slabs, and one that threads share by depth, have every term") {
  const ThreadCount threads(GENERATE(1, 3));
  const DType dtype = GENERATE(float32, float64, int32);
  const Layout left = GENERATE(Layout::rows, Layout::columns);
  const Layout right = GENERATE(Layout::rows, Layout::columns);
  check_product(matrix(dtype, 37, 263, left, 1), matrix(dtype, 263, 275, right, 2), {37, 275});
  check_product(matrix(dtype, 2, 30'001, left, 1), matrix(dtype, 30'001, 3, right, 2), {2, 3});
}

TEST_CASE("matmul takes batches of tiny matrices") {
  const DType dtype = GENERATE(float32, float64);
  const std::int64_t k = GENERATE(1, 2, 3, 4, 5);
  check_product(filled(dtype, {7, 3, k}), filled(dtype, {7, 2, k}, 2).swapped(1, 2), {7, 3, 2});
}

TEST_CASE("matmul takes batches whose matrices are interleaved") {
  const DType dtype = GENERATE(float32, float64, bfloat16, int16);
  const TestArray a = filled(dtype, {23, 11, 19}).swapped(0, 2);
  const TestArray b = filled(dtype, {13, 23, 19}, 2).swapped(0, 2);
  check_product(a, b, {19, 11, 13});
  check_product(a, filled(dtype, {23, 2}), {19, 11, 2});
  check_product(filled(dtype, {2, 1, 3, 23}), b, {2, 19, 3, 13});
}

TEST_CASE("a large product that BLAS cannot describe is still computed") {
  const TestArray a = matrix(float32, 48, 512, Layout::repeated, 1);
  const TestArray b = matrix(float32, 512, 513, Layout::rows, 2);
  const std::vector<double> row = by_definition(a.sliced(0, 1, 1), b, {1, 513});
  const std::vector<double> expected = TestArray(float64, {1, 513}, row).sliced(0, 48, 0).values();
  CHECK(first_difference(multiplied(a, b, {48, 513}), expected) < 0);
}

TEST_CASE("matmul broadcasts batch axes") {
  const DType dtype = GENERATE(float32, float64, bfloat16, int16);
  const auto check = [&](const Sizes& a, const Sizes& b, const Sizes& shape) {
    check_product(filled(dtype, a), filled(dtype, b, 2), shape);
  };
  check({3, 4, 5}, {3, 5, 6}, {3, 4, 6});
  check({2, 3, 4, 5}, {5, 6}, {2, 3, 4, 6});
  check({7, 1, 5}, {1, 5, 6}, {7, 1, 6});
  check({4, 5}, {2, 3, 5, 6}, {2, 3, 4, 6});
  check({4, 5}, {7, 5, 1}, {7, 4, 1});
  check({2, 1, 4, 5}, {2, 7, 5, 1}, {2, 7, 4, 1});
  check({2, 1, 4, 5}, {3, 5, 6}, {2, 3, 4, 6});
  check({2, 3, 4, 5}, {2, 1, 5, 6}, {2, 3, 4, 6});
  check({5, 18, 1}, {5, 1, 33}, {5, 18, 33});
  check({5, 1, 9}, {5, 9, 1}, {5, 1, 1});

  const TestArray b = filled(dtype, {5, 6});
  check_product(filled(dtype, {3, 5, 4}).swapped(1, 2), b, {3, 4, 6});
  check_product(filled(dtype, {2, 3, 4, 5}).swapped(0, 1), b, {3, 2, 4, 6});
  check_product(filled(dtype, {3, 1, 5}).sliced(0, 3, -1), b, {3, 1, 6});
  check_product(filled(dtype, {1, 4, 5}).sliced(0, 3, 0), b, {3, 4, 6});
  check_product(filled(dtype, {1, 1, 5}).sliced(0, 3, 0), b, {3, 1, 6});
}

TEST_CASE("matmul shares a batch between threads") {
  const ThreadCount threads(GENERATE(2, 4));
  check_product(filled(float32, {101, 16, 17}), filled(float32, {101, 17, 18}), {101, 16, 18});
  check_product(filled(float64, {3, 60, 61}), filled(float64, {3, 61, 62}), {3, 60, 62});
}

TEST_CASE("an empty sum is zero and an empty result is left alone") {
  const DType dtype = GENERATE(float32, float16, int64);
  CHECK(multiplied({dtype, {2, 0}}, {dtype, {0, 3}}, {2, 3}) == std::vector<double>(6, 0));
  CHECK(multiplied({dtype, {0, 2}}, {dtype, {2, 3}}, {0, 3}).empty());
  CHECK(multiplied({dtype, {0, 4, 2}}, {dtype, {2, 3}}, {0, 4, 3}).empty());
}

TEST_CASE("integer products wrap") {
  const auto dot = [](DType dtype, double x, double y) {
    return multiplied({dtype, {1, 2}, {x, 1}}, {dtype, {2, 1}, {y, 3}}, {1, 1})[0];
  };
  CHECK(dot(int8, 100, 2) == -53);
  CHECK(dot(uint8, 200, 2) == 147);
  CHECK(dot(int16, -300, 300) == -24461);
  CHECK(dot(uint16, 65535, 65535) == 4);
  CHECK(dot(int32, 65536, 32768) == -2147483645);
  CHECK(dot(uint32, 65536, 65536) == 3);
  CHECK(dot(int64, 0x1p40, -0x1p40) == 3);
  CHECK(dot(uint64, 0x1p63, 2) == 3);
}

TEST_CASE("products of half types accumulate in float32") {
  const std::vector<double> ones(5000, 1);
  CHECK(multiplied({bfloat16, {1, 5000}, ones}, {bfloat16, {5000, 1}, ones}, {1, 1})[0] == 4992);
  CHECK(multiplied({float16, {1, 5000}, ones}, {float16, {5000, 1}, ones}, {1, 1})[0] == 5000);
  check_transpositions(float16, 5, 40, 19);
}

TEST_CASE("an infinity reaches only its own row and column") {
  const DType dtype = GENERATE(float32, float64);
  const std::int64_t n = GENERATE(1, 19);
  std::vector<double> a = scrambled(std::int64_t{18} * 21, -1, 1);
  std::vector<double> b = scrambled(21 * n, -1, 1);
  a[21] = b.back() = std::numeric_limits<double>::infinity();
  check_product({dtype, {18, 21}, a}, {dtype, {21, n}, b}, {18, n});
  check_product({dtype, {18, 21}, a}, TestArray(dtype, {n, 21}, b).swapped(0, 1), {18, n});
}

}  // namespace
}  // namespace tendril::testing
