#include "gpu.hpp"

#include "support/catch.hpp"

namespace tendril::testing {

Tensor varied(const Shape& shape, DType dtype, std::uint64_t seed) {
  const Tensor unit = random::uniform(random::key(seed), shape, float64);
  return (is_unsigned_integer(dtype) ? unit * 8
          : dtype == bool_           ? unit < 0.5
                                     : unit * 8 - 4)
      .astype(dtype);
}

void expect_as_on_cpu(const Op& op, const Tensors& x, double tolerance) {
  Tensors there = x;
  for (Tensor& argument : there) {
    argument = argument.to(cuda());
  }
  const metrics::CounterWatch watch;
  const Tensor result = op(there);
  watch.expect_unchanged("fallback::*");
  const Tensor expected = op(x);
  REQUIRE(result.device() == cuda());
  REQUIRE(result.dtype() == expected.dtype());
  REQUIRE(result.shape() == expected.shape());
  if (expected.size() == 0) {
    return;
  }
  const Tensor actual = result.to(cpu);
  Tensor agrees = (actual == expected) | (isnan(actual) & isnan(expected));
  if (tolerance > 0) {
    const Tensor wide = expected.astype(float64);
    const Tensor bound = max(where(isfinite(wide), abs(wide), 0)) * tolerance;
    agrees = agrees | (abs(actual.astype(float64) - wide) <= bound);
  }
  const auto first = argmin(agrees).item<std::int64_t>();
  INFO("of shape " << expected.shape() << ", element " << first << " is " << flatten(actual)[first]
                   << " and should be " << flatten(expected)[first]);
  CHECK(all(agrees).item<bool>());
}

}  // namespace tendril::testing
