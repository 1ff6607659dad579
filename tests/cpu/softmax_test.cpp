#include "cpu/networks/softmax.hpp"

#include <algorithm>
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

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Results {
  std::vector<double> softmax;
  std::vector<double> log_softmax;
  std::vector<double> logsumexp;
};

/// Eighths from `offset` to `offset + 8`, whose differences are exact.
TestArray logits(DType dtype, const Sizes& shape, double offset = 1) {
  std::vector<double> values = scrambled(product_of(shape), 0, 64);
  for (double& value : values) {
    value = value / 8 + offset;
  }
  return {dtype, shape, values};
}

Results computed(const TestArray& in) {
  const TestArray softmax(in.dtype(), in.shape());
  const TestArray log_softmax(in.dtype(), in.shape());
  const TestArray logsumexp(in.dtype(), Sizes(in.shape().begin(), in.shape().end() - 1));
  detail::cpu::softmax(softmax.view(), in.view());
  detail::cpu::log_softmax(log_softmax.view(), in.view());
  detail::cpu::logsumexp(logsumexp.view(), in.view());
  return {softmax.values(), log_softmax.values(), logsumexp.values()};
}

Results by_definition(const TestArray& in) {
  const std::vector<double> values = in.values();
  const std::int64_t length = in.shape().back();
  Results results;
  for (const double* row = values.data(); row != values.data() + values.size(); row += length) {
    const double largest = *std::max_element(row, row + length);
    long double sum = 0;
    for (std::int64_t i = 0; i < length; ++i) {
      sum += std::exp(row[i] - largest);
    }
    const auto total = static_cast<double>(sum);
    for (std::int64_t i = 0; i < length; ++i) {
      results.softmax.push_back(std::exp(row[i] - largest) / total);
      results.log_softmax.push_back(row[i] - largest - std::log(total));
    }
    results.logsumexp.push_back(largest + std::log(total));
  }
  return results;
}

/// Turns the absolute error of a logarithm near zero into a relative one.
std::vector<double> less_one(std::vector<double> values) {
  for (double& value : values) {
    value -= 1;
  }
  return values;
}

void check_results(const TestArray& in, const Results& expected) {
  const DType dtype = in.dtype();
  const double tolerance = dtype == float64 ? 4e-15 : dtype == float32 ? 1e-6 : 0x1p-8;
  CAPTURE(detail::index_of(dtype), in.shape());
  for_each_instruction_set([&] {
    const Results actual = computed(in);
    CHECK(first_difference(actual.softmax, expected.softmax, tolerance) < 0);
    CHECK(first_difference(less_one(actual.log_softmax), less_one(expected.log_softmax),
                           tolerance) < 0);
    CHECK(first_difference(actual.logsumexp, expected.logsumexp, tolerance) < 0);
  });
}

void check(const TestArray& in) { check_results(in, by_definition(in)); }

TEST_CASE("the softmax family is right for rows of every length") {
  const DType dtype = GENERATE(float32, float64);
  for (std::int64_t length = 1; length <= 35; ++length) {
    check(logits(dtype, {37, length}));
  }
  check(logits(dtype, {3, 1031}));
  check(logits(dtype, {100'003}));
}

TEST_CASE("the softmax family takes any view of any floating dtype") {
  const TestArray base = logits(GENERATE(float16, bfloat16, float32, float64), {3, 5, 19});
  check(base);
  check(base.swapped(0, 1));
  check(base.swapped(0, 2));
  check(base.sliced(1, 5, -1).sliced(2, 18, 1));
  check(base.sliced(2, 9, -2));
  check(base.sliced(0, 4, 0).sliced(2, 7, 0));
}

TEST_CASE("the softmax family survives logits far from zero") {
  check(logits(GENERATE(float32, float64), {5, 21}, GENERATE(-10000, 10000)));
}

TEST_CASE("the softmax family shares rows between threads") {
  const ThreadCount threads(3);
  check(logits(float32, {7, 301, 10}).swapped(0, 1));
  check(logits(float32, {100, 1001}).swapped(0, 1));
}

TEST_CASE("infinities and NaN give what JAX gives, in any position of a row") {
  const DType dtype = GENERATE(float16, float32, float64);
  const std::size_t length = GENERATE(2U, 83U);
  const auto row = [&](std::size_t position, double special, double others) {
    std::vector<double> values(length, others);
    values[position] = special;
    return values;
  };
  const Sizes shape{static_cast<std::int64_t>(length)};
  const std::vector<double> nans(length, kNan);
  check_results({dtype, shape, row(0, -kInfinity, -kInfinity)}, {nans, nans, {-kInfinity}});
  for (std::size_t i = 0; i < length; ++i) {
    CAPTURE(i);
    check_results({dtype, shape, row(i, kInfinity, 1)}, {nans, nans, {kInfinity}});
    check_results({dtype, shape, row(i, kNan, 1)}, {nans, nans, {kNan}});
    check_results({dtype, shape, row(i, kNan, kInfinity)}, {nans, nans, {kNan}});
    check_results({dtype, shape, row(i, 3, -kInfinity)},
                  {row(i, 1, 0), row(i, 0, -kInfinity), {3}});
  }
}

TEST_CASE("the logsumexp of an empty row is minus infinity") {
  const DType dtype = GENERATE(bfloat16, float32, float64);
  CHECK(computed({dtype, {3, 0}}).logsumexp == std::vector<double>(3, -kInfinity));
  CHECK(computed({dtype, {0, 3}}).logsumexp.empty());
}

}  // namespace
}  // namespace tendril::testing
