#include "support/expect.hpp"

#include <algorithm>
#include <cmath>

#include "support/catch.hpp"

namespace tendril::testing {

void expect_values(const Tensor& actual, const Shape& shape, const std::vector<double>& expected,
                   double tolerance) {
  const auto is_close = [tolerance](double found, double wanted) {
    if (!std::isfinite(wanted)) {
      return found == wanted || (std::isnan(found) && std::isnan(wanted));
    }
    return std::abs(found - wanted) <= tolerance * std::max(1.0, std::abs(wanted));
  };
  const std::vector<double> values = actual.to_vector<double>();
  CAPTURE(values, expected);
  CHECK(to_string(actual.shape()) == to_string(shape));
  CHECK(std::ranges::equal(values, expected, is_close));
}

void expect_close(const Tensor& actual, const Tensor& expected, double tolerance) {
  CHECK(actual.dtype() == expected.dtype());
  expect_values(actual, expected.shape(), expected.to_vector<double>(), tolerance);
}

}  // namespace tendril::testing
