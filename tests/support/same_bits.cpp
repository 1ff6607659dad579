#include "support/same_bits.hpp"

#include <cstring>
#include <sstream>

#include <tendril/backend/layout.hpp>
#include <tendril/core.hpp>

#include "support/catch.hpp"

namespace tendril::testing {

std::string bit_mismatch(const Tensor& actual, const Tensor& expected) {
  std::ostringstream text;
  if (backend::spec_of(actual) != backend::spec_of(expected)) {
    text << "the result is " << actual.dtype() << " " << actual.shape() << " on " << actual.device()
         << ", not " << expected.dtype() << " " << expected.shape() << " on " << expected.device();
    return text.str();
  }
  const Tensor a = contiguous(reshape(actual.to(cpu), {actual.size()}));
  const Tensor b = contiguous(reshape(expected.to(cpu), {expected.size()}));
  const auto bytes = static_cast<std::size_t>(itemsize(a.dtype()));
  const auto* first = static_cast<const std::byte*>(backend::data(a));
  const auto* second = static_cast<const std::byte*>(backend::data(b));
  if (a.size() == 0 || std::memcmp(first, second, a.size() * bytes) == 0) {
    return {};
  }
  const Tensor both_nan = isnan(a) & isnan(b);
  const auto* is_excused = static_cast<const bool*>(backend::data(both_nan));
  for (std::int64_t i = 0; i < a.size(); ++i) {
    if (!is_excused[i] && std::memcmp(first + i * bytes, second + i * bytes, bytes) != 0) {
      text.precision(17);
      text << "element " << i << " is " << a[i].item<double>() << ", not " << b[i].item<double>();
      break;
    }
  }
  return text.str();
}

void expect_same_bits(const Tensor& actual, const Tensor& expected) {
  const std::string problem = bit_mismatch(actual, expected);
  INFO(problem);
  CHECK(problem.empty());
}

}  // namespace tendril::testing
