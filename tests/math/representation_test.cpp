// Ops whose answers are exact: neighbours, sign bits and whole logarithms.

#include <cmath>
#include <limits>
#include <vector>

#include <tendril/tendril.hpp>

#include "support/catch.hpp"
#include "support/expect.hpp"
#include "support/instruction_sets.hpp"

namespace tendril::testing {
namespace {

using Values = std::vector<double>;

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr std::array kFloating{float16, bfloat16, float32, float64};

/// Tells the zeros apart.
void expect_identical(const Tensor& actual, const Values& expected) {
  const Values values = actual.to_vector<double>();
  REQUIRE(values.size() == expected.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    const bool same =
        std::isnan(expected[i])
            ? std::isnan(values[i])
            : values[i] == expected[i] && std::signbit(values[i]) == std::signbit(expected[i]);
    if (!same) {
      FAIL("element " << i << " is " << values[i] << ", but should be " << expected[i]);
    }
  }
}

/// Every value of a half type from +0 to infinity, in order.
Values magnitudes(DType dtype) {
  const int fraction_bits = dtype == float16 ? 10 : 7;
  const int bias = dtype == float16 ? 15 : 127;
  Values values;
  for (int exponent = 1 - bias; exponent <= bias; ++exponent) {
    for (int whole = values.empty() ? 0 : 1 << fraction_bits; whole < 2 << fraction_bits; ++whole) {
      values.push_back(std::ldexp(whole, exponent - fraction_bits));
    }
  }
  values.push_back(kInf);
  return values;
}

TEST_CASE("nextafter steps between all neighbours of the half types") {
  for (const DType dtype : {float16, bfloat16}) {
    for (const double sign : {1.0, -1.0}) {
      CAPTURE(dtype, sign);
      Values values = magnitudes(dtype);
      for (double& value : values) {
        value *= sign;
      }
      const Values inner(values.begin(), values.end() - 1);
      const Values outer(values.begin() + 1, values.end());
      for_each_instruction_set([&] {
        expect_identical(nextafter(tensor(inner, dtype), sign * kInf), outer);
        expect_identical(nextafter(tensor(outer, dtype), -sign * kInf), inner);
      });
    }
  }
}

template <class T>
void check_nextafter_against_c() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> from;
  for (const T value : {T{0}, Limits::denorm_min(), Limits::min(), T{1}, T{1.5}, Limits::max(),
                        Limits::infinity(), Limits::quiet_NaN()}) {
    from.insert(from.end(), {value, -value});
  }
  Values expected;
  for (const T x : from) {
    for (const T y : from) {
      expected.push_back(std::nextafter(x, y));
    }
  }
  const Tensor x = tensor(from);
  for_each_instruction_set([&] { expect_identical(nextafter(reshape(x, {-1, 1}), x), expected); });
}

TEST_CASE("nextafter is C's in float32 and float64") {
  check_nextafter_against_c<float>();
  check_nextafter_against_c<double>();
}

TEST_CASE("nextafter crosses zero, stops at its target and keeps NaN in every dtype") {
  const std::array smallest{0x1p-24, 0x1p-133, 0x1p-149, 0x1p-1074};
  for (std::size_t i = 0; i < kFloating.size(); ++i) {
    const Tensor x = tensor({0.0, -0.0, 0.0, 2.0, kInf, kNan, 1.0}, kFloating[i]);
    const Tensor y = tensor({-1.0, 1.0, -0.0, 2.0, kInf, 1.0, kNan}, kFloating[i]);
    expect_identical(nextafter(x, y), {-smallest[i], smallest[i], -0.0, 2, kInf, kNan, kNan});
  }
}

TEST_CASE("nextafter steps in the promoted dtype, and gives its own name in errors") {
  expect_identical(nextafter(tensor(1.0, float16), tensor(2.0, bfloat16)), {1 + 0x1p-23});
  expect_identical(nextafter(tensor(1), 2), {1 + 0x1p-23});
  const DefaultDtype guard(float16);
  expect_identical(nextafter(tensor(1), 2), {1 + 0x1p-10});
  CHECK_THROWS_WITH(nextafter(zeros({2}), zeros({3})),
                    "nextafter: shapes [2] and [3] do not broadcast; counted from the back, "
                    "sizes must match or be 1");
}

TEST_CASE("signbit and copysign see the signs of zero and NaN") {
  for (const DType dtype : kFloating) {
    const Tensor x = tensor({0.0, -0.0, kNan, -kNan, -kInf}, dtype);
    for_each_instruction_set([&] {
      expect_values(signbit(x), {5}, {0, 1, 0, 1, 1});
      expect_identical(copysign(2, x), {2, -2, 2, -2, -2});
      expect_values(signbit(copysign(x, -1)), {5}, {1, 1, 1, 1, 1});
    });
  }
}

TEST_CASE("logarithms of powers of their base are exact") {
  for (const DType dtype : {float32, float64}) {
    Values twos;
    Values tens;
    Values exponents;
    for (int exponent = -37; exponent <= 38; ++exponent) {
      twos.push_back(std::ldexp(1.0, exponent));
      tens.push_back(std::pow(10.0, exponent));
      exponents.push_back(exponent);
    }
    for_each_instruction_set([&] {
      expect_identical(log2(tensor(twos, dtype)), exponents);
      expect_identical(log10(tensor(tens, dtype)), exponents);
    });
  }
}

}  // namespace
}  // namespace tendril::testing
