#include <cmath>
#include <functional>
#include <numbers>

#include "support/deferred_device.hpp"
#include "support/elementwise_rows.hpp"

namespace tendril::testing {
namespace {

Exact pointwise(const Exacts& x, const std::function<Real(const Real*)>& formula) {
  Shape shape;
  for (const Exact& operand : x) {
    shape = broadcast(shape, operand.shape);
  }
  return tabulate(shape, [&](const Position& at) {
    Real elements[3]{};
    for (std::size_t i = 0; i < x.size(); ++i) {
      elements[i] = x[i][at];
    }
    return formula(elements);
  });
}

OpRow ternary(std::string name, Tensor (*op)(Operand, Operand, Operand),
              Real (*formula)(Real, Real, Real), RowTraits traits = {}) {
  return {std::move(name),
          [op](const Tensors& x) { return op(x[0], x[1], x[2]); },
          [formula](const Exacts& x) {
            return pointwise(x, [&](const Real* at) { return formula(at[0], at[1], at[2]); });
          },
          {{{67}, {67}, {67}}, {{2, 1}, {3}, {}}, {{}, {1, 3}, {2, 1, 1}}, {{3}, {0, 1}, {}}},
          std::move(traits)};
}

Real truth(bool value) { return value ? 1 : 0; }
Real identity(Real x) { return x; }
std::int64_t whole(Real x) { return static_cast<std::int64_t>(x); }

Real python_remainder(Real x, Real y) {
  const Real rest = std::fmod(x, y);
  return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}

/// Newton's method.
Real inverse_erf(Real y) {
  Real x = 0;
  for (int step = 0; step < 12; ++step) {
    x -= (std::erf(x) - y) * std::exp(x * x) / (2 * std::numbers::inv_sqrtpi_v<Real>);
  }
  return x;
}

Tensor there_and_back(Operand x) {
  const Device home = x.tensor().device();
  return x.tensor().to(home == cpu ? deferred_device() : cpu).to(home);
}

constexpr DType with_integer(DType dtype) { return dtype == bool_ ? int64 : dtype; }
constexpr DType with_float32(DType dtype) { return dtype == float64 ? float64 : float32; }

}  // namespace

// 67 elements fill the widest register of the narrowest dtype and leave a tail.

OpRow unary(std::string name, Tensor (*op)(Operand), Real (*formula)(Real), RowTraits traits) {
  return {std::move(name),
          [op](const Tensors& x) { return op(x[0]); },
          [formula](const Exacts& x) {
            return pointwise(x, [&](const Real* at) { return formula(at[0]); });
          },
          {{Shape()}, {{2, 3}}, {Shape{67}}, {{2, 0}}},
          std::move(traits),
          [formula](Real x, Real /*y*/) { return formula(x); }};
}

OpRow binary(std::string name, Tensor (*op)(Operand, Operand), Real (*formula)(Real, Real),
             RowTraits traits) {
  return {std::move(name),
          [op](const Tensors& x) { return op(x[0], x[1]); },
          [formula](const Exacts& x) {
            return pointwise(x, [&](const Real* at) { return formula(at[0], at[1]); });
          },
          {{{67}, {67}}, {{2, 1}, {3}}, {{}, {2, 3}}, {{4}, {1, 1}}, {{0, 1}, {3}}},
          std::move(traits),
          formula};
}

std::vector<OpRow> elementwise_rows() {
  using R = Real;
  using X = Operand;
  const RowTraits numeric{.takes = is_numeric};
  const RowTraits division{.from = {kAnywhere, kNonzero}, .takes = is_numeric};
  const RowTraits smooth{.gives = floating};
  const RowTraits of_positives{.from = {kPositive}, .gives = floating};
  const RowTraits test{.gives = always<bool_>};
  const RowTraits bits{.takes = is_bits};
  const RowTraits shift{.from = {kAnywhere, {.high = 7, .either_sign = false}},
                        .takes = is_integer};
  return {
      binary("add", add, [](R x, R y) { return x + y; }),
      binary(
          "subtract", subtract, [](R x, R y) { return x - y; }, numeric),
      binary("multiply", multiply, [](R x, R y) { return x * y; }),
      binary("divide", divide, [](R x, R y) { return x / y; },
             {.from = {kAnywhere, kNonzero}, .gives = floating}),
      binary(
          "floor_divide", floor_divide, [](R x, R y) { return std::floor(x / y); }, division),
      binary("remainder", remainder, python_remainder, division),
      binary("pow", pow, [](R x, R y) { return std::pow(x, y); },
             {.from = {kPositive, kPositive}, .takes = is_numeric}),
      binary("maximum", maximum, [](R x, R y) { return std::fmax(x, y); }),
      binary("minimum", minimum, [](R x, R y) { return std::fmin(x, y); }),
      ternary(
          "clip", [](X x, X low, X high) { return clip(x, low, high); },
          [](R x, R low, R high) { return std::fmin(std::fmax(x, low), high); }),
      unary("positive", positive, identity),
      unary(
          "negative", negative, [](R x) { return -x; }, numeric),
      unary(
          "abs", abs, [](R x) { return std::abs(x); }, numeric),
      unary(
          "sign", sign, [](R x) { return truth(x > 0) - truth(x < 0); }, numeric),
      unary(
          "square", square, [](R x) { return x * x; }, numeric),
      unary(
          "reciprocal", reciprocal, [](R x) { return 1 / x; }, of_positives),
      unary("floor", floor, [](R x) { return std::floor(x); }),
      unary("ceil", ceil, [](R x) { return std::ceil(x); }),
      unary("trunc", trunc, [](R x) { return std::trunc(x); }),
      unary("round", round, [](R x) { return std::nearbyint(x); }),

      unary(
          "exp", exp, [](R x) { return std::exp(x); }, smooth),
      unary(
          "expm1", expm1, [](R x) { return std::expm1(x); }, smooth),
      unary(
          "log", log, [](R x) { return std::log(x); }, of_positives),
      unary(
          "log1p", log1p, [](R x) { return std::log1p(x); }, of_positives),
      unary(
          "sqrt", sqrt, [](R x) { return std::sqrt(x); }, of_positives),
      unary(
          "sin", sin, [](R x) { return std::sin(x); }, smooth),
      unary(
          "cos", cos, [](R x) { return std::cos(x); }, smooth),
      unary(
          "tanh", tanh, [](R x) { return std::tanh(x); }, smooth),
      unary("erfinv", erfinv, inverse_erf, {.from = {{.high = 0.9}}, .gives = floating}),
      unary(
          "sigmoid", sigmoid, [](R x) { return 1 / (1 + std::exp(-x)); }, smooth),
      unary(
          "relu", relu, [](R x) { return x > 0 ? x : 0; }, numeric),

      binary(
          "equal", equal, [](R x, R y) { return truth(x == y); }, test),
      binary(
          "not_equal", not_equal, [](R x, R y) { return truth(x != y); }, test),
      binary(
          "less", less, [](R x, R y) { return truth(x < y); }, test),
      binary(
          "less_equal", less_equal, [](R x, R y) { return truth(x <= y); }, test),
      binary(
          "greater", greater, [](R x, R y) { return truth(x > y); }, test),
      binary(
          "greater_equal", greater_equal, [](R x, R y) { return truth(x >= y); }, test),
      binary(
          "isclose", [](X x, X y) { return isclose(x, y, {.rtol = 0.25, .atol = 1}); },
          [](R x, R y) { return truth(std::abs(x - y) <= 1 + std::abs(y) / 4); }, test),
      unary(
          "isnan", [](X x) { return isnan(log(x)); }, [](R x) { return truth(x < 0); }, test),
      unary(
          "isinf", [](X x) { return isinf(1 / floor(x)); },
          [](R x) { return truth(std::floor(x) == 0); }, test),
      unary(
          "isfinite", [](X x) { return isfinite(log(x)); }, [](R x) { return truth(x > 0); }, test),
      binary(
          "logical_and", logical_and, [](R x, R y) { return truth(x != 0 && y != 0); }, test),
      binary(
          "logical_or", logical_or, [](R x, R y) { return truth(x != 0 || y != 0); }, test),
      binary(
          "logical_xor", logical_xor, [](R x, R y) { return truth((x == 0) != (y == 0)); }, test),
      unary(
          "logical_not", logical_not, [](R x) { return truth(x == 0); }, test),
      ternary("where", where, [](R c, R x, R y) { return c != 0 ? x : y; }, {.from = {kMask}}),
      ternary("where by numbers", where, [](R c, R x, R y) { return c != 0 ? x : y; }),

      binary(
          "bitwise_and", bitwise_and, [](R x, R y) { return R(whole(x) & whole(y)); }, bits),
      binary(
          "bitwise_or", bitwise_or, [](R x, R y) { return R(whole(x) | whole(y)); }, bits),
      binary(
          "bitwise_xor", bitwise_xor, [](R x, R y) { return R(whole(x) ^ whole(y)); }, bits),
      binary(
          "x & ~y", [](X x, X y) { return x & ~y; },
          [](R x, R y) { return R(whole(x) & ~whole(y)); }, bits),
      binary(
          "left_shift", bitwise_left_shift, [](R x, R y) { return x * std::exp2(y); }, shift),
      binary(
          "right_shift", bitwise_right_shift, [](R x, R y) { return std::floor(x / std::exp2(y)); },
          shift),

      unary(
          "3 - x", [](X x) { return 3 - x; }, [](R x) { return 3 - x; }, {.gives = with_integer}),
      unary(
          "x * 0.5", [](X x) { return x * 0.5; }, [](R x) { return x / 2; }, smooth),
      unary(
          "x > 1.5", [](X x) { return x > 1.5; }, [](R x) { return truth(x > 1.5); }, test),
      unary(
          "-1 < x", [](X x) { return -1 < x; }, [](R x) { return truth(-1 < x); }, test),
      unary(
          "pow(x, 2)", [](X x) { return pow(x, 2); }, [](R x) { return x * x; },
          {.gives = with_integer}),
      unary(
          "pow(x, 3)", [](X x) { return pow(x, 3); }, [](R x) { return x * x * x; },
          {.gives = with_integer}),
      unary(
          "pow(0.5, x)", [](X x) { return pow(0.5, x); }, [](R x) { return std::exp2(-x); },
          smooth),
      unary(
          "x * x", [](X x) { return x * x; }, [](R x) { return x * x; }),
      binary(
          "over temporaries", [](X x, X y) { return -x - y * y; },
          [](R x, R y) { return -x - y * y; }, {.takes = is_numeric, .scale = 16}),
      binary("x * float32", multiply, [](R x, R y) { return x * y; },
             {.from = {kAnywhere, {.dtype = float32}}, .gives = with_float32}),

      unary("astype float64", [](X x) { return x.tensor().astype(float64); }, identity,
            {.gives = always<float64>}),
      unary("astype float16", [](X x) { return x.tensor().astype(float16); }, identity,
            {.gives = always<float16>}),
      unary("astype int16", [](X x) { return x.tensor().astype(int16); }, identity,
            {.gives = always<int16>}),
      unary(
          "contiguous", [](X x) { return contiguous(x.tensor()); }, identity),
      unary("to", there_and_back, identity),
  };
}

}  // namespace tendril::testing
