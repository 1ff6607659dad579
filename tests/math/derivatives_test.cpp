// Values and derivatives from PyTorch and SciPy, through scripts/fixtures/math_functions.py.

#include <cmath>
#include <functional>
#include <limits>
#include <map>
#include <string>

#include <tendril/tendril.hpp>

#include "support/catch.hpp"
#include "support/expect.hpp"
#include "support/fixtures.hpp"
#include "support/instruction_sets.hpp"

namespace tendril::testing {
namespace {

using Function = std::function<Tensor(const Tensor&)>;
using Unary = Tensor (*)(Operand);
using Binary = Tensor (*)(Operand, Operand);

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr std::array kFloating{float16, bfloat16, float32, float64};

Tensor fixture(const std::string& name, DType dtype) {
  static const auto entries = io::load(test_file("fixtures/math.npz"));
  return entries.at(name).astype(dtype);
}

Function derivative(const Function& f) {
  return grad([f](const Tensor& x) { return sum(f(x)); });
}

double tolerance_of(DType dtype) { return dtype == float64 ? 1e-13 : 4e-6; }

TEST_CASE("functions of one argument and three of their derivatives match PyTorch's") {
  const std::map<std::string, Unary> functions{
      {"log2", log2},   {"log10", log10},       {"tan", tan},     {"asin", asin},
      {"acos", acos},   {"atan", atan},         {"sinh", sinh},   {"cosh", cosh},
      {"asinh", asinh}, {"acosh", acosh},       {"atanh", atanh}, {"erf", erf},
      {"silu", silu},   {"softplus", softplus}, {"gelu", gelu},   {"gelu_tanh", gelu_tanh}};
  for (const auto& [name, function] : functions) {
    for (const DType dtype : {float32, float64}) {
      const Tensor rows = fixture(name, dtype);
      Function f = function;
      for (int order = 0; order <= 3; ++order, f = derivative(f)) {
        CAPTURE(name, dtype, order);
        expect_close(f(rows[0]), rows[order + 1], tolerance_of(dtype));
      }
    }
  }
}

TEST_CASE("functions of two arguments and their partial derivatives match PyTorch's") {
  const std::map<std::string, Binary> functions{
      {"atan2", atan2}, {"hypot", hypot}, {"logaddexp", logaddexp}};
  for (const auto& entry : functions) {
    for (const DType dtype : {float32, float64}) {
      CAPTURE(entry.first, dtype);
      const Binary f = entry.second;
      const Tensor rows = fixture(entry.first, dtype);
      const Function by_x = [&](const Tensor& y) {
        return derivative([&](const Tensor& x) { return f(x, y); })(rows[0]);
      };
      const Function by_y = derivative([&](const Tensor& y) { return f(rows[0], y); });
      const Tensor y = rows[1];
      expect_close(stack({f(rows[0], y), by_x(y), by_y(y), derivative(by_x)(y)}), rows[slice(2, 6)],
                   tolerance_of(dtype));
    }
  }
}

TEST_CASE("eight derivatives of lgamma match SciPy's in relative terms, between its poles too") {
  for (const DType dtype : {float32, float64}) {
    const Tensor rows = fixture("lgamma", dtype);
    const Tensor x = rows[0];
    Function f = lgamma;
    expect_close(f(x), rows[1], tolerance_of(dtype));
    for (int order = 1; order <= 8; ++order) {
      CAPTURE(dtype, order);
      f = derivative(f);
      for_each_instruction_set(
          [&] { expect_close(f(x) / rows[order + 1], ones_like(x), tolerance_of(dtype)); });
    }
  }
}

TEST_CASE("the derivatives of lgamma at its poles and at infinity are their limits") {
  const Tensor x = tensor({0.0, -0.0, -3.0, kInf, -kInf});
  const double nan = std::numeric_limits<double>::quiet_NaN();
  expect_values(derivative(lgamma)(x), {5}, {-kInf, kInf, nan, kInf, nan});
  expect_values(derivative(derivative(lgamma))(x), {5}, {kInf, kInf, kInf, 0, nan});
}

TEST_CASE("activations have slopes 0 and 1 far out, and no curvature") {
  for (const DType dtype : kFloating) {
    const Tensor x = tensor({-kInf, -6e4, 6e4, kInf}, dtype);
    for (const Unary f : {silu, softplus, gelu, gelu_tanh}) {
      expect_values(derivative(f)(x), {4}, {0, 0, 1, 1}, 0);
      expect_values(derivative(derivative(f))(x), {4}, {0, 0, 0, 0}, 0);
      expect_values(derivative(f)(tensor(0.0, dtype)), {}, {0.5}, 0);
    }
  }
}

TEST_CASE("hypot and copysign have gradient 0 at 0, like a norm and abs") {
  const Tensor x = tensor({0.0, -2.0});
  expect_values(derivative([](const Tensor& a) { return hypot(a, 0); })(x), {2}, {0, -1}, 0);
  expect_values(derivative([](const Tensor& a) { return copysign(a, -0.0); })(x), {2}, {0, 1}, 0);
  expect_values(derivative([](const Tensor& a) { return copysign(3, a); })(x), {2}, {0, 0}, 0);
}

TEST_CASE("logaddexp gives no gradient to -inf, and shares it in a tie") {
  for (const DType dtype : kFloating) {
    const Tensor x = tensor({-kInf, -kInf, 1.0, kInf, kInf, 3.0}, dtype);
    const Tensor y = tensor({-kInf, 1.0, -kInf, 1.0, kInf, 3.0}, dtype);
    expect_values(derivative([&](const Tensor& a) { return logaddexp(a, y); })(x), {6},
                  {0, 0, 1, 1, 0.5, 0.5}, 0);
  }
}

TEST_CASE("derivatives survive arguments whose squares overflow or underflow") {
  const Tensor x = tensor({1e30F, 1e-30F});
  expect_values(derivative(asinh)(x) * x, {2}, {1, 0});
  expect_values(derivative(acosh)(x[0]) * x[0], {}, {1});
  expect_values(derivative([&](const Tensor& y) { return atan2(y, x); })(x) * x, {2}, {0.5, 0.5});
  expect_values(derivative([&](const Tensor& y) { return hypot(y, x); })(x), {2},
                {std::sqrt(0.5), std::sqrt(0.5)});
}

}  // namespace
}  // namespace tendril::testing
