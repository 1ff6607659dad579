#include <cmath>
#include <numbers>

#include "support/elementwise_rows.hpp"

namespace tendril::testing {
namespace {

using R = Real;

R same(R x) { return x; }
R exact_gelu(R x) { return x * std::erfc(-x / std::numbers::sqrt2_v<R>) / 2; }

R exact_gelu_tanh(R x) {
  const R inner = std::sqrt(2 / std::numbers::pi_v<R>) * (x + 0.044715L * x * x * x);
  return x * (1 + std::tanh(inner)) / 2;
}

}  // namespace

std::vector<OpRow> math_rows() {
  const RowTraits smooth{.gives = floating};
  const RowTraits of_positives{.from = {kPositive}, .gives = floating};
  const RowTraits of_fractions{.from = {{.high = 0.9}}, .gives = floating};
  const RowTraits of_nonzeros{.from = {kNonzero, kNonzero}, .gives = floating};
  const RowTraits absolute{.gives = floating, .scale = 1};
  return {
      unary("log2", log2, std::log2, of_positives),
      unary("log10", log10, std::log10, of_positives),
      binary(
          "logaddexp", logaddexp, [](R x, R y) { return std::log(std::exp(x) + std::exp(y)); },
          absolute),
      binary("hypot", hypot, std::hypot, of_nonzeros),
      unary("tan", tan, std::tan, {.from = {{.high = 1.3}}, .gives = floating}),
      unary("asin", asin, std::asin, of_fractions),
      unary("acos", acos, std::acos, of_fractions),
      unary("atan", atan, std::atan, smooth),
      binary("atan2", atan2, std::atan2, of_nonzeros),
      unary("sinh", sinh, std::sinh, smooth),
      unary("cosh", cosh, std::cosh, smooth),
      unary("asinh", asinh, std::asinh, smooth),
      unary("acosh", acosh, std::acosh,
            {.from = {{.low = 1.2, .either_sign = false}}, .gives = floating}),
      unary("atanh", atanh, std::atanh, of_fractions),
      unary("erf", erf, std::erf, smooth),
      unary("lgamma", lgamma, std::lgamma, of_positives),

      binary("copysign", copysign, std::copysign, of_nonzeros),
      unary("signbit", signbit, [](R x) { return R(std::signbit(x)); },
            {.from = {kNonzero}, .gives = always<bool_>}),
      // One step is within the table's tolerance. tests/math checks the step itself.
      binary(
          "nextafter", nextafter, [](R x, R /*y*/) { return x; }, of_nonzeros),
      unary("nextafter in float16",
            [](Operand x) { return nextafter(x.tensor().astype(float16), 9); }, same,
            {.from = {kPositive}, .gives = always<float16>}),
      unary("nextafter in bfloat16",
            [](Operand x) { return nextafter(x.tensor().astype(bfloat16), 9); }, same,
            {.from = {kPositive}, .gives = always<bfloat16>}),
      unary("real", real, same),
      unary("conj", conj, same),
      unary("imag", imag, [](R /*x*/) { return R{0}; }),

      unary(
          "silu", silu, [](R x) { return x / (1 + std::exp(-x)); }, smooth),
      unary(
          "softplus", softplus, [](R x) { return std::log1p(std::exp(x)); }, smooth),
      unary("gelu", gelu, exact_gelu, absolute),
      unary("gelu_tanh", gelu_tanh, exact_gelu_tanh, absolute),
  };
}

}  // namespace tendril::testing
