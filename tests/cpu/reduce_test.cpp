#include "cpu/reduction/reduce.hpp"

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

#include <tendril/dtype.hpp>

#include "support/catch.hpp"
#include "support/instruction_sets.hpp"
#include "support/test_array.hpp"
#include "support/thread_count.hpp"

namespace tendril::testing {
namespace {

using detail::cpu::Extreme;
using detail::cpu::Reduction;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr std::array kNumericDTypes{int8,   int16,  int32,   int64,    uint8,   uint16,
                                    uint32, uint64, float16, bfloat16, float32, float64};

TestArray filled(DType dtype, const Sizes& shape, int low = -50, int high = 50) {
  return {dtype, shape, scrambled(product_of(shape), low, high)};
}

std::int64_t result_size(const Sizes& shape, std::uint64_t axes) {
  std::int64_t size = 1;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    size *= (axes >> axis & 1U) != 0 ? 1 : shape[axis];
  }
  return size;
}

/// The elements behind each result, in row-major order.
std::vector<std::vector<double>> groups_of(const TestArray& in, std::uint64_t axes) {
  const Sizes& shape = in.shape();
  std::vector<std::vector<double>> groups(static_cast<std::size_t>(result_size(shape, axes)));
  std::int64_t position = 0;
  for (const double value : in.values()) {
    std::int64_t rest = position++;
    std::int64_t group = 0;
    std::int64_t step = 1;
    for (std::size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) {
      if ((axes >> axis & 1U) == 0) {
        group += rest % shape[axis] * step;
        step *= shape[axis];
      }
    }
    groups[static_cast<std::size_t>(group)].push_back(value);
  }
  return groups;
}

std::size_t first_extreme(const std::vector<double>& values, bool largest) {
  std::size_t best = 0;
  for (std::size_t i = 1; i < values.size() && !std::isnan(values[best]); ++i) {
    if (std::isnan(values[i]) || (largest ? values[i] > values[best] : values[i] < values[best])) {
      best = i;
    }
  }
  return best;
}

double by_definition(Reduction reduction, const std::vector<double>& values) {
  if (reduction == Reduction::max || reduction == Reduction::min) {
    return values[first_extreme(values, reduction == Reduction::max)];
  }
  double total = reduction == Reduction::sum ? 0 : 1;
  for (const double value : values) {
    total = reduction == Reduction::sum ? total + value : total * value;
  }
  return total;
}

std::vector<double> reduced(Reduction reduction, const TestArray& in, std::uint64_t axes) {
  const TestArray out(in.dtype(), {result_size(in.shape(), axes)});
  detail::cpu::reduce(reduction, out.view(), in.view(), axes);
  return out.values();
}

void check_reduce(Reduction reduction, const TestArray& in, std::uint64_t axes) {
  std::vector<double> exact;
  for (const std::vector<double>& group : groups_of(in, axes)) {
    exact.push_back(by_definition(reduction, group));
  }
  const std::vector<double> expected = TestArray(in.dtype(), {std::ssize(exact)}, exact).values();
  CAPTURE(reduction, detail::index_of(in.dtype()), in.shape(), axes);
  for_each_instruction_set(
      [&] { CHECK(first_difference(reduced(reduction, in, axes), expected) < 0); });
}

void check_locate(const TestArray& in, int axis) {
  const std::vector<std::vector<double>> groups = groups_of(in, std::uint64_t{1} << axis);
  for (const Extreme extreme : {Extreme::max, Extreme::min}) {
    std::vector<double> expected;
    expected.reserve(groups.size());
    for (const std::vector<double>& group : groups) {
      expected.push_back(static_cast<double>(first_extreme(group, extreme == Extreme::max)));
    }
    CAPTURE(extreme, detail::index_of(in.dtype()), in.shape(), axis);
    for_each_instruction_set([&] {
      const TestArray out(int64, {std::ssize(expected)});
      detail::cpu::locate(extreme, out.view(), in.view(), axis);
      CHECK(first_difference(out.values(), expected) < 0);
    });
  }
}

void check_extremes(const TestArray& in, int axis) {
  check_reduce(Reduction::max, in, std::uint64_t{1} << axis);
  check_reduce(Reduction::min, in, std::uint64_t{1} << axis);
  check_locate(in, axis);
}

/// A matrix of ones with `special` along its diagonal, which meets every lane and tail.
TestArray with_diagonal(DType dtype, std::int64_t rows, std::int64_t columns, double special) {
  std::vector<double> values(static_cast<std::size_t>(rows * columns), 1);
  for (std::int64_t i = 0; i < rows && i < columns; ++i) {
    values[static_cast<std::size_t>(i * columns + i)] = special;
  }
  return {dtype, {rows, columns}, values};
}

std::vector<TestArray> views_of_rank_4(DType dtype) {
  const TestArray base = filled(dtype, {3, 4, 5, 18});
  return {base,
          filled(dtype, {1, 6, 1, 5}),
          base.swapped(0, 3),
          base.swapped(1, 2).sliced(3, 17, 1),
          base.sliced(1, 4, -1).sliced(3, 18, -1),
          base.sliced(3, 6, 3),
          base.sliced(1, 4, 0),
          base.sliced(0, 2, 0).sliced(3, 7, 0)};
}

TEST_CASE("any set of axes of any view is reduced") {
  for (const TestArray& in : views_of_rank_4(GENERATE(float32, bfloat16))) {
    for (std::uint64_t axes = 0; axes < 16; ++axes) {
      check_reduce(Reduction::sum, in, axes);
    }
  }
  check_reduce(Reduction::max, {int32, {}, {7}}, 0);
}

TEST_CASE("an extreme is located along any axis of any view") {
  for (const TestArray& in : views_of_rank_4(GENERATE(float32, int8))) {
    for (int axis = 0; axis < 4; ++axis) {
      check_locate(in, axis);
    }
  }
}

TEST_CASE("every dtype has every reduction along both axes") {
  const DType dtype = GENERATE(from_range(kNumericDTypes));
  for (const Sizes& shape : {Sizes{3, 1}, Sizes{5, 3}, Sizes{19, 67}, Sizes{9, 333}}) {
    for (int axis = 0; axis < 2; ++axis) {
      // These sums fit even int8.
      check_reduce(Reduction::sum, filled(dtype, shape, is_unsigned_integer(dtype) ? 0 : -1, 1),
                   1U << axis);
      check_reduce(Reduction::prod, with_diagonal(dtype, shape[0], shape[1], 3), 1U << axis);
      check_extremes(filled(dtype, shape, -120, 250), axis);
      check_extremes(filled(dtype, shape, -120, -1), axis);
    }
  }
}

TEST_CASE("bools have a maximum and a minimum") {
  for (int axis = 0; axis < 2; ++axis) {
    check_extremes(with_diagonal(bool_, 70, 71, 0), axis);
    check_extremes(filled(bool_, {3, 4}, 0, 1), axis);
  }
}

TEST_CASE("unsigned values above the signed range are the largest") {
  for (const DType dtype : {uint8, uint16, uint32, uint64}) {
    const double high = std::ldexp(1.5, static_cast<int>(8 * itemsize(dtype) - 1));
    check_extremes(with_diagonal(dtype, 35, 37, high), 0);
    check_extremes(with_diagonal(dtype, 35, 37, high), 1);
  }
}

TEST_CASE("integer sums and products wrap") {
  for_each_instruction_set([] {
    CHECK(reduced(Reduction::sum, {int8, {333}, std::vector<double>(333, 3)}, 1)[0] == -25);
    CHECK(reduced(Reduction::prod, {uint16, {2}, {65535, 65535}}, 1)[0] == 1);
    CHECK(reduced(Reduction::sum, {int32, {2}, {2147483647, 1}}, 1)[0] == -2147483648.0);
    CHECK(reduced(Reduction::prod, {int64, {65}, std::vector<double>(65, -2)}, 1)[0] == 0);
  });
}

TEST_CASE("NaN and infinities are extremes wherever they lie") {
  const DType dtype = GENERATE(float16, bfloat16, float32, float64);
  const double special = GENERATE(as<double>{}, kNan, -kNan, kInfinity, -kInfinity);
  check_extremes(with_diagonal(dtype, 83, 84, special), 0);
  check_extremes(with_diagonal(dtype, 84, 83, special), 1);
}

TEST_CASE("the first NaN and the first zero of either sign are located") {
  const DType dtype = GENERATE(float16, bfloat16, float32, float64);
  const TestArray in(dtype, {4, 4},
                     {kInfinity, -kNan, kNan, 1,  //
                      -1, -0.0, 0.0, -1,          //
                      1, 0.0, -0.0, 1,            //
                      -kInfinity, -kInfinity, -kInfinity, -kInfinity});
  check_locate(in, 1);
  check_locate(in.swapped(0, 1), 0);
  check_locate(in, 0);
}

TEST_CASE("an empty sum is zero and an empty product is one") {
  const DType dtype = GENERATE(from_range(kNumericDTypes));
  const TestArray in(dtype, {2, 0, 3});
  CHECK(reduced(Reduction::sum, in, 0b010) == std::vector<double>(6, 0));
  CHECK(reduced(Reduction::prod, in, 0b011) == std::vector<double>(3, 1));
  CHECK(reduced(Reduction::max, in, 0b100).empty());
}

TEST_CASE("long axes are reduced in blocks and on several threads") {
  const ThreadCount threads(3);
  check_reduce(Reduction::sum, filled(float32, {100'003}), 1);
  check_reduce(Reduction::sum, filled(float64, {3, 20'001}), 2);
  check_reduce(Reduction::sum, filled(int32, {70'001, 2}), 1);
  check_reduce(Reduction::sum, filled(float32, {300, 1031}), 1);
  check_reduce(Reduction::sum, filled(float16, {2, 300, 131}), 2);
  check_reduce(Reduction::sum, filled(float32, {270, 3, 101}).sliced(2, 50, 2), 5);
  const TestArray in = filled(float32, {3, 270, 101}, -30000, 30000);
  check_locate(in, 1);
  check_locate(in, 2);
}

TEST_CASE("a sum of a million terms stays accurate along either axis") {
  const TestArray tenths(float32, {2'000'000}, std::vector<double>(2'000'000, 0.1));
  const TestArray tall(float32, {1'000'000, 2}, tenths.values());
  for_each_instruction_set([&] {
    CHECK(first_difference(reduced(Reduction::sum, tenths, 1), {200'000}, 1e-6) < 0);
    CHECK(first_difference(reduced(Reduction::sum, tall, 1), {100'000, 100'000}, 1e-6) < 0);
  });
}

TEST_CASE("half types are summed in float32") {
  CHECK(reduced(Reduction::sum, {bfloat16, {5000}, std::vector<double>(5000, 1)}, 1)[0] == 4992);
  CHECK(reduced(Reduction::sum, {float16, {3}, {60000, 60000, -60000}}, 1)[0] == 60000);
}

TEST_CASE("the bits of a sum do not depend on the number of threads") {
  std::vector<double> values = scrambled(300'000, -9999, 9999);
  for (double& value : values) {
    value /= 7;
  }
  const TestArray in(float32, {600, 500}, values);
  const std::uint64_t axes = GENERATE(1U, 2U, 3U);
  const ThreadCount one(1);
  const std::vector<double> serial = reduced(Reduction::sum, in, axes);
  const ThreadCount several(5);
  CHECK(reduced(Reduction::sum, in, axes) == serial);
}

}  // namespace
}  // namespace tendril::testing
