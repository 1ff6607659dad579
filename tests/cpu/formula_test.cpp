#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <iomanip>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "cpu/elementwise/elementwise.hpp"
#include "formula_rules.hpp"
#include "reference_array.hpp"
#include "support/catch.hpp"
#include "support/instruction_sets.hpp"

namespace tendril::testing {
namespace {

using namespace rules;

/// Integers differ from real numbers where they wrap or meet a zero divisor.
Exact expected_integer(const Rule& rule, DType dtype, Exact a, Exact b) {
  const std::uint64_t x = integer_bits(a);
  const std::uint64_t y = integer_bits(b);
  const bool shifts_out = b < 0 || b >= static_cast<Exact>(8 * itemsize(dtype));
  const auto wrap = [&](std::uint64_t bits) { return as_dtype(dtype, decode(dtype, bits)); };
  switch (rule.formula) {
    case kIndex<Add>:
      return wrap(x + y);
    case kIndex<Subtract>:
      return wrap(x - y);
    case kIndex<Multiply>:
      return wrap(x * y);
    case kIndex<Square>:
      return wrap(x * x);
    case kIndex<BitwiseAnd>:
      return wrap(x & y);
    case kIndex<BitwiseOr>:
      return wrap(x | y);
    case kIndex<BitwiseXor>:
      return wrap(x ^ y);
    case kIndex<BitwiseInvert>:
      return dtype == bool_ ? 1 - a : wrap(~x);
    case kIndex<BitwiseLeftShift>:
      return shifts_out ? 0 : wrap(x << y);
    case kIndex<BitwiseRightShift>:
      return std::floor(std::ldexp(a, shifts_out ? -64 : -static_cast<int>(b)));
    case kIndex<FloorDivide>:
    case kIndex<Remainder>:
      return b == 0 ? 0 : as_dtype(dtype, rule.expected(a, b));
    case kIndex<Pow>: {
      std::uint64_t power = 1;
      for (int bit = 63; bit >= 0; --bit) {
        power = power * power * ((y >> bit & 1) != 0 ? x : 1);
      }
      return b < 0 && std::abs(a) != 1 ? 0 : wrap(power);
    }
    default:
      return as_dtype(dtype, rule.expected(a, b));
  }
}

std::vector<Exact> edge_values(DType dtype) {
  if (dtype == bool_) {
    return {0, 1};
  }
  std::vector<Exact> values = {0, 1, 2, 3, 7};
  if (is_floating(dtype)) {
    const FloatFormat format(dtype);
    const Exact beyond = std::ldexp(1.0L, format.bias + 1);
    const Exact whole = 1 / format.ulp(1);
    values.insert(values.end(), {0.5, 2.5, 1 - format.ulp(0.5), 1 + format.ulp(1), 88.5, 709.7,
                                 1e10, whole - 0.5, whole + 1, format.ulp(0), format.ulp(0) * whole,
                                 beyond - format.ulp(beyond / 2), kInfinity, kNan});
  } else {
    const auto width = static_cast<int>(8 * itemsize(dtype));
    const Exact half = std::ldexp(1.0L, width - 1);
    values.insert(values.end(), {width - 1.0L, width + 0.0L, half - 1, half});
  }
  for (std::size_t index = values.size(); index-- > 0;) {
    values.push_back(-values[index]);
  }
  return values;
}

/// Spread over all bit patterns, and dense where the functions bend, overflow or cross zero.
Exact random_value(DType dtype, std::mt19937_64& random) {
  if (!is_floating(dtype)) {
    const std::uint64_t bits = random() >> (random() % 64);
    return decode(dtype, dtype == bool_ ? bits & 1 : random() % 2 == 0 ? bits : ~bits);
  }
  const Exact unit = std::uniform_real_distribution<Exact>(-1, 1)(random);
  const auto power = [&](std::uint64_t most) {
    return std::ldexp(1.0L, static_cast<int>(random() % most));
  };
  switch (random() % 8) {
    case 0:
      return decode(dtype, random());
    case 1:
      return unit;
    case 2:
      return unit * power(6);
    case 3:
      return unit / power(60);
    case 4:
      return unit * (dtype == float64 ? 760 : 110);
    case 5:
      return std::copysign(1.0L, unit) + unit / power(54) * (random() % 2 == 0 ? 1 : -1);
    case 6:
      return std::rint(unit * power(32)) * kPi / 2;
    default:
      return std::rint(unit * 20) / 2;
  }
}

/// Every pair of edge values, and then random ones.
struct Samples {
  std::vector<Exact> a;
  std::vector<Exact> b;

  Samples(DType dtype, int arity, int count) {
    const auto add = [&](Exact first, Exact second) {
      a.push_back(as_dtype(dtype, first));
      b.push_back(as_dtype(dtype, second));
    };
    const std::vector<Exact> edges = edge_values(dtype);
    for (const Exact first : edges) {
      for (std::size_t index = 0; index < (arity == 1 ? 1 : edges.size()); ++index) {
        add(first, edges[index]);
      }
    }
    std::mt19937_64 random(1);
    for (int index = 0; index < count; ++index) {
      const Exact first = random_value(dtype, random);
      add(first, random_value(dtype, random));
    }
  }
};

DType result_dtype(std::size_t formula, DType dtype) {
  return kDescriptions[formula].result == Result::boolean ? bool_ : dtype;
}

ReferenceArray compute(std::size_t formula, ReferenceArray& a, ReferenceArray& b) {
  const detail::cpu::ArrayView inputs[] = {a.view(), b.view()};
  ReferenceArray out(result_dtype(formula, inputs[0].dtype),
                     {std::max(inputs[0].size, inputs[1].size)});
  detail::cpu::map(formula, out.view(),
                   {inputs, static_cast<std::size_t>(kDescriptions[formula].arity)});
  return out;
}

/// What a rule expects at one point.
struct Expected {
  Exact value;
  Exact ulp = 0;  ///< Zero where the result must be `value` itself.
  bool has_sign = true;

  Expected(const Rule& rule, DType dtype, Exact a, Exact b)
      : value(is_floating(dtype) ? rule.expected(a, b) : expected_integer(rule, dtype, a, b)) {
    if (is_floating(result_dtype(rule.formula, dtype)) && std::isfinite(value)) {
      const Exact scale = rule.scale == nullptr ? 0 : std::abs(rule.scale(a, b));
      ulp = FloatFormat(dtype).ulp(std::max(std::abs(value), scale));
      // A small absolute error can carry a result across zero, but not a zero argument.
      has_sign = std::abs(value) >= scale || a == 0;
    }
  }

  /// In ulps. Infinite for a wrong NaN, infinity or sign.
  Exact error(DType dtype, Exact actual) const {
    if (!is_floating(dtype)) {
      return actual == value ? 0 : kInfinity;
    }
    if (ulp != 0 && std::isfinite(actual) &&
        (!has_sign || std::signbit(actual) == std::signbit(value))) {
      return std::abs(actual - value) / ulp;
    }
    return is_identical(actual, as_dtype(dtype, value)) ? 0 : kInfinity;
  }
};

/// Returns the worst error on any instruction set.
Exact check_samples(const Rule& rule, DType dtype, const std::vector<Exact>& first,
                    const std::vector<Exact>& second) {
  const Description& description = kDescriptions[rule.formula];
  const DType out_dtype = result_dtype(rule.formula, dtype);
  std::vector<Expected> expected;
  expected.reserve(first.size());
  for (std::size_t index = 0; index < first.size(); ++index) {
    expected.emplace_back(rule, dtype, first[index], second[index]);
  }
  ReferenceArray a = ReferenceArray::of(dtype, first);
  ReferenceArray b = ReferenceArray::of(dtype, second);
  // Half types are rounded from a float32 result.
  const double allowed = itemsize(dtype) == 2 && rule.ulps > 0 ? kRounded : rule.ulps;
  Exact overall = 0;
  for_each_instruction_set([&] {
    ReferenceArray out = compute(rule.formula, a, b);
    Exact worst = 0;
    std::size_t place = 0;
    for (std::size_t index = 0; index < expected.size(); ++index) {
      const Exact error =
          expected[index].error(out_dtype, out.get(static_cast<std::int64_t>(index)));
      if (error > worst) {
        worst = error;
        place = index;
      }
    }
    INFO(description.name << " of dtype " << detail::index_of(dtype) << std::setprecision(21)
                          << " at " << first[place] << ", " << second[place] << " gives "
                          << out.get(static_cast<std::int64_t>(place)) << " for "
                          << expected[place].value);
    CHECK(worst <= allowed);
    overall = std::max(overall, worst);
  });
  return overall;
}

Exact check_rule(const Rule& rule, DType dtype, int count) {
  Samples samples(dtype, kDescriptions[rule.formula].arity, count);
  if (rule.formula == kIndex<Pow> && is_floating(dtype)) {
    // Few random pairs have a finite power, and the hardest are those that nearly overflow.
    const Exact largest = FloatFormat(dtype).bias;
    const std::size_t first = samples.a.size() - static_cast<std::size_t>(count / 2);
    for (std::size_t index = first; index < samples.a.size(); ++index) {
      samples.a[index] = std::abs(samples.a[index]);
      const Exact exponent = largest * std::sin(static_cast<Exact>(index));
      samples.b[index] = as_dtype(dtype, exponent / std::log2(samples.a[index]));
    }
  }
  return check_samples(rule, dtype, samples.a, samples.b);
}

/// Checks a function of one argument on every `stride`th float32, and returns the worst error.
Exact sweep(const Rule& rule, std::uint64_t stride) {
  constexpr std::size_t kBatch = 1 << 14;
  constexpr std::uint64_t kPatterns = std::uint64_t{1} << 32;
  Exact worst = 0;
  for (std::uint64_t bits = 0; bits < kPatterns;) {
    std::vector<Exact> batch;
    for (; bits < kPatterns && batch.size() < kBatch; bits += stride) {
      batch.push_back(decode(float32, bits));
    }
    worst = std::max(worst, check_samples(rule, float32, batch, batch));
  }
  return worst;
}

bool is_swept(const Rule& rule) { return rule.ulps >= 1 && kDescriptions[rule.formula].arity == 1; }

template <class Check>
void for_each_rule_and_dtype(const Check& check) {
  for (const Rule& rule : all_rules()) {
    for (const DType dtype : kEveryDType) {
      if (accepts(kDescriptions[rule.formula].domain, dtype)) {
        check(rule, dtype);
      }
    }
  }
}

TEST_CASE("each formula agrees with exact arithmetic in each dtype") {
  for_each_rule_and_dtype([](const Rule& rule, DType dtype) {
    if (rule.expected != nullptr || !is_floating(dtype)) {
      check_rule(rule, dtype, dtype >= float32 && rule.ulps >= 1 ? 10'000 : 300);
    }
  });
}

TEST_CASE("each function stays within its bound across the float32 range") {
  for (const Rule& rule : all_rules()) {
    if (is_swept(rule)) {
      sweep(rule, 262'139);
    }
  }
}

// docs/ops/math.md explains the two environment variables.
TEST_CASE("the approximations stay within their bounds on a dense sweep", "[.][ulp]") {
  const char* stride = std::getenv("TENDRIL_ULP_STRIDE");
  const char* only = std::getenv("TENDRIL_ULP_FUNCTION");
  const std::uint64_t step = stride == nullptr ? 4093 : std::stoull(stride);
  REQUIRE(step > 0);
  constexpr int kSamples = 250'000;
  int functions = 0;
  for (const Rule& rule : all_rules()) {
    const std::string_view name = kDescriptions[rule.formula].name;
    if (rule.ulps >= 1 && (only == nullptr || name == only)) {
      const Exact single =
          std::max(check_rule(rule, float32, kSamples), is_swept(rule) ? sweep(rule, step) : 0);
      const Exact twice = check_rule(rule, float64, kSamples);
      WARN(name << ": " << single << " ulp in float32, " << twice << " in float64");
      ++functions;
    }
  }
  CHECK(functions > 0);
}

TEST_CASE("a result depends on neither its position, its neighbours nor the form of the loop") {
  constexpr std::size_t kLength = 75;
  for_each_rule_and_dtype([](const Rule& rule, DType dtype) {
    const int arity = kDescriptions[rule.formula].arity;
    const Samples samples(dtype, 1, kLength);
    ReferenceArray a = ReferenceArray::of(dtype, samples.a);
    ReferenceArray b = ReferenceArray::of(dtype, {samples.a.rbegin(), samples.a.rend()});
    for_each_instruction_set([&] {
      INFO(kDescriptions[rule.formula].name << " of dtype " << detail::index_of(dtype));
      ReferenceArray together = compute(rule.formula, a, b);
      int differences = 0;
      for (std::int64_t index = 0; index < std::ssize(samples.a); index += 3) {
        ReferenceArray first = ReferenceArray::of(dtype, {a.get(index)});
        ReferenceArray second = ReferenceArray::of(dtype, {b.get(index)});
        const auto compare = [&](Exact value) {
          differences += is_identical(value, together.get(index)) ? 0 : 1;
        };
        compare(compute(rule.formula, first, second).get(0));
        if (arity == 2) {
          compare(compute(rule.formula, first, b).get(index));
          compare(compute(rule.formula, a, second).get(index));
        }
      }
      CHECK(differences == 0);
    });
  });
}

TEST_CASE("whole powers of whole numbers are exact while they fit") {
  for (const DType dtype : {float32, float64}) {
    std::vector<Exact> bases;
    std::vector<Exact> exponents;
    std::vector<Exact> expected;
    for (int base = 2; base < 1000; ++base) {
      Exact power = base;
      for (int exponent = 1; as_dtype(dtype, power) == power && power < 0x1p63L; ++exponent) {
        bases.push_back(base);
        exponents.push_back(exponent);
        expected.push_back(power);
        power *= base;
      }
    }
    ReferenceArray a = ReferenceArray::of(dtype, bases);
    ReferenceArray b = ReferenceArray::of(dtype, exponents);
    for_each_instruction_set([&] {
      CHECK((compute(kIndex<Pow>, a, b).memory() == ReferenceArray::of(dtype, expected).memory()));
    });
  }
}

TEST_CASE("results that a dtype can hold exactly are exact") {
  struct Case {
    std::size_t formula;
    Exact a;
    Exact b;
    Exact expected;
  };
  const Case cases[] = {
      {kIndex<Exp>, 0, 0, 1},           {kIndex<Log>, 1, 0, 0},
      {kIndex<Cos>, 0, 0, 1},           {kIndex<Sin>, kPi / 2, 0, 1},
      {kIndex<Tanh>, 25, 0, 1},         {kIndex<Sigmoid>, 0, 0, 0.5},
      {kIndex<Expm1>, -50, 0, -1},      {kIndex<Pow>, -3, 5, -243},
      {kIndex<Pow>, 10, 7, 1e7},        {kIndex<Pow>, 49, 0.5, 7},
      {kIndex<Pow>, 2, -140, 0x1p-140}, {kIndex<FloorDivide>, -7, 2, -4},
      {kIndex<Cosh>, 0, 0, 1},          {kIndex<Hypot>, 3, 4, 5},
      {kIndex<Erf>, 7, 0, 1},           {kIndex<Lgamma>, 1, 0, 0},
      {kIndex<Lgamma>, 2, 0, 0},        {kIndex<Acos>, 1, 0, 0},
      {kIndex<Gelu>, -40, 0, 0},        {kIndex<Gelu>, 10, 0, 10},
      {kIndex<FloorDivide>, 1, 0.1, 9}, {kIndex<FloorDivide>, 3'000'001, 3, 1'000'000},
  };
  for_each_instruction_set([&] {
    for (const Case& example : cases) {
      for (const DType dtype : {float32, float64}) {
        INFO(kDescriptions[example.formula].name << " at " << example.a);
        ReferenceArray a = ReferenceArray::of(dtype, {example.a});
        ReferenceArray b = ReferenceArray::of(dtype, {example.b});
        CHECK(compute(example.formula, a, b).get(0) == example.expected);
      }
    }
  });
}

}  // namespace
}  // namespace tendril::testing
