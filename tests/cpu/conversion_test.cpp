#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <random>
#include <vector>

#include "cpu/elementwise/elementwise.hpp"
#include "cpu/layout/copy.hpp"
#include "formulas/all.hpp"
#include "reference_array.hpp"
#include "support/catch.hpp"
#include "support/instruction_sets.hpp"

namespace tendril::testing {
namespace {

namespace cpu = detail::cpu;
using namespace detail::formula;

Exact expected_conversion(DType to, DType from, Exact value) {
  if (!is_integer(to) || !is_floating(from)) {
    return as_dtype(to, value);
  }
  const Exact range = std::ldexp(1.0L, static_cast<int>(8 * itemsize(to)));
  const Exact lowest = is_signed_integer(to) ? -range / 2 : 0;
  return std::isnan(value)
             ? 0
             : as_dtype(to, std::clamp(std::trunc(value), lowest, lowest + range - 1));
}

void check_conversion(DType to, DType from, const std::vector<Exact>& values) {
  ReferenceArray source = ReferenceArray::of(from, values);
  const std::int64_t count = std::ssize(values);
  std::vector<Exact> expected;
  expected.reserve(values.size());
  for (std::int64_t index = 0; index < count; ++index) {
    expected.push_back(expected_conversion(to, from, source.get(index)));
  }
  for_each_instruction_set([&] {
    ReferenceArray out(to, {count});
    cpu::convert(out.view().data, to, source.view().data, from, count);
    for (std::int64_t index = 0; index < count; ++index) {
      if (!is_identical(out.get(index), expected[static_cast<std::size_t>(index)])) {
        FAIL_CHECK("dtype " << detail::index_of(from) << " to " << detail::index_of(to) << " turns "
                            << source.get(index) << " into " << out.get(index));
        break;
      }
    }
  });
}

TEST_CASE("conversions round once, saturate and wrap") {
  for (const DType from : kEveryDType) {
    std::vector<Exact> values = {0, 1, 3, 65'504, 65'519, 65'520};
    if (is_floating(from)) {
      values.insert(values.end(),
                    {0.5, 2.75, 0x1p-24, 0x1p-25, 0x1.8p-24, 0x1.0000000001p-25, 0x1p-134,
                     0x1.0000000001p-134, 1e-300, 3.4e38, 1e300, kInfinity, kNan});
    }
    for (const int exponent : {7, 8, 15, 16, 30, 31, 32, 52, 60, 63}) {
      const Exact power = std::ldexp(1.0L, exponent);
      values.insert(values.end(), {power - 1, power, 2 * power - 1});
      // Around the ties of bfloat16, float16 and float32, where rounding twice goes wrong.
      const Exact nudge = is_floating(from) ? power * 0x1p-50L : 1;
      for (const Exact tie : {0x1p-8L, 0x3p-8L, 0x1p-11L, 0x3p-11L, 0x1p-24L}) {
        values.insert(values.end(), {power + power * tie - nudge, power + power * tie,
                                     power + power * tie + nudge});
      }
    }
    for (std::size_t index = values.size(); index-- > 0;) {
      values.push_back(-values[index]);
    }
    for (const DType to : kEveryDType) {
      check_conversion(to, from, values);
    }
  }
}

TEST_CASE("each half value survives a trip through float32") {
  for (const DType half : {float16, bfloat16}) {
    std::vector<Exact> values;
    for (std::uint64_t bits = 0; bits <= 0xffff; ++bits) {
      values.push_back(decode(half, bits));
    }
    check_conversion(float32, half, values);
    check_conversion(half, float32, values);
  }
}

TEST_CASE("one value beyond 32 bits among many small ones is converted whole") {
  const Exact large = GENERATE(0x1p31L, -0x1p31L, -0x1p31L - 256, 0x1p40L);
  std::vector<Exact> values;
  for (int value = -800; value < 800; ++value) {
    values.push_back(value == 1 ? large : value * 1000.25L);
  }
  for (const DType floating : {float32, float64}) {
    check_conversion(int32, floating, values);
    check_conversion(int64, floating, values);
    check_conversion(floating, int64, values);
  }
}

TEST_CASE("a formula on bfloat16 gives its float32 result, rounded once") {
  constexpr std::int64_t kCount = 0x10000 + 7;
  std::mt19937 random(1);
  std::array narrow{ReferenceArray(bfloat16, {kCount}), ReferenceArray(bfloat16, {kCount})};
  std::array wide{ReferenceArray(float32, {kCount}), ReferenceArray(float32, {kCount})};
  for (std::int64_t i = 0; i < kCount; ++i) {
    // Every value, beside one that is near enough for sums to need rounding.
    const auto first = static_cast<std::uint64_t>(i & 0xffff);
    const std::array<std::uint64_t, 2> bits{first, first ^ (random() & 0x83ff)};
    for (std::size_t which = 0; which < 2; ++which) {
      narrow[which].set(i, decode(bfloat16, bits[which]));
      wide[which].set(i, decode(bfloat16, bits[which]));
    }
  }
  const std::size_t formula =
      GENERATE(kIndex<Add>, kIndex<Subtract>, kIndex<Multiply>, kIndex<Divide>, kIndex<Maximum>,
               kIndex<Minimum>, kIndex<Square>, kIndex<Relu>);
  const auto apply = [&](std::array<ReferenceArray, 2>& operands) {
    const std::array views{operands[0].view(), operands[1].view()};
    ReferenceArray out(views[0].dtype, {kCount});
    cpu::map(formula, out.view(), std::span(views).first(kDescriptions[formula].arity));
    return out;
  };
  for_each_instruction_set([&] {
    ReferenceArray actual = apply(narrow);
    ReferenceArray expected = apply(wide);
    std::int64_t wrong = 0;
    for (std::int64_t i = 0; i < kCount; ++i) {
      wrong += is_identical(actual.get(i), as_dtype(bfloat16, expected.get(i))) ? 0 : 1;
    }
    CAPTURE(kDescriptions[formula].name);
    CHECK(wrong == 0);
  });
}

}  // namespace
}  // namespace tendril::testing
