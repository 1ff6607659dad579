// Elementwise ops in generated code give the eager bits at the edges of every range.

#include <cmath>
#include <functional>
#include <limits>

#include <tendril/tendril.hpp>

#include "ops/elementwise/family.hpp"
#include "support/backends.hpp"
#include "support/catch.hpp"
#include "support/same_bits.hpp"

namespace tendril::testing {
namespace {

using Binary = std::function<Tensor(const Tensor&, const Tensor&)>;

constexpr std::array kDTypes{bool_, int32, int64, uint32, uint64, float32, float64};

Tensor edges(DType dtype) {
  const Tensor reals = tensor(std::vector<double>{
      0,   0.3,  0.5,    1,      1.5,    2,      3,     7.5,    31,   32,    64,       88.5, 709.9,
      1e5, 1e10, 0x1p31, 0x1p32, 0x1p63, 0x1p64, 1e-40, 1e-310, 3e38, 1e300, INFINITY, NAN});
  const Tensor whole = tensor(std::vector<std::int64_t>{INT64_MAX, INT32_MAX, (1LL << 53) + 1,
                                                        (1LL << 60) + (1LL << 36) + 1});
  return concat(
      {reals.astype(dtype), (-reals).astype(dtype), whole.astype(dtype), (-whole).astype(dtype)});
}

/// For all pairs of edges: in lanes, one at a time, and with a few constants.
void check_pairs(const Binary& f, DType dtype) {
  const Tensor x = edges(dtype);
  const std::vector pairs = broadcast_arrays({expand_dims(x, -1), x});
  const Tensor a = flatten(pairs[0])[slice(1, none)];
  const Tensor b = flatten(pairs[1])[slice(1, none)];
  const Tensor expected = f(a, b);
  expect_same_bits(jit(f)(a, b), expected);
  const Binary one_by_one = [&](const Tensor& first, const Tensor& second) {
    const auto step = [&](const Tensor& carry, const std::pair<Tensor, Tensor>& at) {
      return std::pair(carry, f(at.first, at.second));
    };
    return scan(step, 0, std::pair(first, second)).second;
  };
  expect_same_bits(jit(one_by_one)(a, b), expected);
  for (const int i : {0, 3, 5, 6, 10, 25, 28}) {
    const auto with_constant = [&, constant = x[i]](const Tensor& y) {
      return stack(broadcast_arrays({f(y, constant), f(constant, y)}));
    };
    expect_same_bits(jit(with_constant)(x), with_constant(x));
  }
}

}  // namespace

TEST_CASE("each formula gives the eager bits on every backend") {
  using namespace detail;
  for (const backend::Primitive* primitive : backend::primitives()) {
    if (primitive->kind != PrimitiveKind::elementwise) {
      continue;
    }
    const formula::Description& formula =
        formula::kDescriptions[as_elementwise(*primitive).formula];
    const Binary f = [&](const Tensor& a, const Tensor& b) {
      // The sign of a NaN is not fixed.
      const Tensor other = formula.name == "copysign" ? where(isnan(b), a, b) : b;
      return formula.arity == 1   ? dispatch(*primitive, {a})
             : formula.arity == 2 ? dispatch(*primitive, {a, other})
                                  : where(a < b, a, b);
    };
    for (const DType dtype : kDTypes) {
      if (formula::accepts(formula.domain, dtype)) {
        INFO(formula.name << " of " << dtype);
        for_each_backend([&] { check_pairs(f, dtype); });
      }
    }
  }
}

TEST_CASE("each conversion gives the eager bits on every backend") {
  for (const DType from : kDTypes) {
    for (const DType to : kDTypes) {
      INFO(from << " to " << to);
      for_each_backend([&] {
        check_pairs([to](const Tensor& a, const Tensor& /*b*/) { return a.astype(to); }, from);
      });
    }
  }
}

}  // namespace tendril::testing
