// Division and the elementary functions. The C library computes them in double precision, and so
// decides the branch cuts and the special values.

#include <complex>
#include <numbers>

#include "core/evaluate.hpp"
#include "core/transfer.hpp"
#include "cpu/runtime/parallel.hpp"
#include "ops/complex/arithmetic.hpp"
#include "ops/elementwise/family.hpp"

namespace tendril::detail {
namespace {

using formula::kIndex;
using std::numbers::ln10;
using std::numbers::ln2;
using Z = std::complex<double>;

Z exp_minus_one(Z z) {
  const double half_sine = std::sin(z.imag() / 2);
  return std::norm(z) < 1 ? Z(std::expm1(z.real()) * std::cos(z.imag()) - 2 * half_sine * half_sine,
                              std::exp(z.real()) * std::sin(z.imag()))
                          : std::exp(z) - 1.0;
}

Z log_of_one_plus(Z z) {
  return std::norm(z) < 0.25 ? Z(std::log1p(2 * z.real() + std::norm(z)) / 2, std::arg(1.0 + z))
                             : std::log(1.0 + z);
}

/// Small whole powers are products, so that i² is exactly -1.
Z power(Z z, Z exponent) {
  const double n = exponent.real();
  if (exponent.imag() != 0 || n != std::trunc(n) || std::abs(n) > 100) {
    return z == 0.0 && n > 0 ? 0.0 : std::pow(z, exponent);
  }
  Z product = 1;
  for (auto left = static_cast<int>(std::abs(n)); left > 0; left /= 2, z *= z) {
    product *= left % 2 == 1 ? z : 1.0;
  }
  return n < 0 ? 1.0 / product : product;
}

struct Function {
  std::size_t formula;
  Z (*value)(Z z, Z second);
  std::array<Tensor (*)(const Point& at), 2> slopes;
};

// The slope of an inverse function is taken from its result, which knows the side of the cut.
constexpr std::array kFunctions{
    Function{
        kIndex<formula::Divide>,
        [](Z z, Z w) { return z / w; },
        {[](const Point& at) { return 1 / at.y; }, [](const Point& at) { return -at.out / at.y; }}},
    Function{kIndex<formula::Pow>,
             power,
             {[](const Point& at) {
                return at.y * pow(at.x, where((at.x == 0) & (at.y == 0), 0, at.y - 1));
              },
              [](const Point& at) { return at.out * log(where(at.x == 0, 1, at.x)); }}},
    Function{kIndex<formula::Exp>, [](Z z, Z) { return std::exp(z); }, {[](const Point& at) {
               return at.out;
             }}},
    Function{kIndex<formula::Expm1>, [](Z z, Z) { return exp_minus_one(z); }, {[](const Point& at) {
               return exp(at.x);
             }}},
    Function{kIndex<formula::Log>, [](Z z, Z) { return std::log(z); }, {[](const Point& at) {
               return 1 / at.x;
             }}},
    Function{kIndex<formula::Log1p>,
             [](Z z, Z) { return log_of_one_plus(z); },
             {[](const Point& at) { return 1 / (1 + at.x); }}},
    Function{kIndex<formula::Log2>, [](Z z, Z) { return std::log(z) / ln2; }, {[](const Point& at) {
               return 1 / ln2 / at.x;
             }}},
    Function{kIndex<formula::Log10>,
             [](Z z, Z) { return std::log(z) / ln10; },
             {[](const Point& at) { return 1 / ln10 / at.x; }}},
    Function{kIndex<formula::Sqrt>, [](Z z, Z) { return std::sqrt(z); }, {[](const Point& at) {
               return 0.5 / at.out;
             }}},
    Function{kIndex<formula::Sin>, [](Z z, Z) { return std::sin(z); }, {[](const Point& at) {
               return cos(at.x);
             }}},
    Function{kIndex<formula::Cos>, [](Z z, Z) { return std::cos(z); }, {[](const Point& at) {
               return -sin(at.x);
             }}},
    Function{kIndex<formula::Tan>, [](Z z, Z) { return std::tan(z); }, {[](const Point& at) {
               return square(1 / cos(at.x));
             }}},
    Function{kIndex<formula::Sinh>, [](Z z, Z) { return std::sinh(z); }, {[](const Point& at) {
               return cosh(at.x);
             }}},
    Function{kIndex<formula::Cosh>, [](Z z, Z) { return std::cosh(z); }, {[](const Point& at) {
               return sinh(at.x);
             }}},
    Function{kIndex<formula::Tanh>, [](Z z, Z) { return std::tanh(z); }, {[](const Point& at) {
               return square(1 / cosh(at.x));
             }}},
    Function{kIndex<formula::Asin>, [](Z z, Z) { return std::asin(z); }, {[](const Point& at) {
               return 1 / cos(at.out);
             }}},
    Function{kIndex<formula::Acos>, [](Z z, Z) { return std::acos(z); }, {[](const Point& at) {
               return -1 / sin(at.out);
             }}},
    Function{kIndex<formula::Atan>, [](Z z, Z) { return std::atan(z); }, {[](const Point& at) {
               return 1 / (1 + square(at.x));
             }}},
    Function{kIndex<formula::Asinh>, [](Z z, Z) { return std::asinh(z); }, {[](const Point& at) {
               return 1 / cosh(at.out);
             }}},
    Function{kIndex<formula::Acosh>, [](Z z, Z) { return std::acosh(z); }, {[](const Point& at) {
               return 1 / sinh(at.out);
             }}},
    Function{kIndex<formula::Atanh>, [](Z z, Z) { return std::atanh(z); }, {[](const Point& at) {
               return 1 / (1 - at.x) / (1 + at.x);
             }}},
};

struct FunctionAttributes {
  std::string_view name;
  std::size_t position;
  bool operator==(const FunctionAttributes&) const = default;
};

const Function& function_in(backend::Attributes attributes) {
  return kFunctions[attributes.as<FunctionAttributes>().position];
}

template <ComplexNumber T>
void apply_function(const Call& call, const Tensor& out) {
  const auto value = function_in(call.attributes).value;
  const Tensor x = dense_host_array(call[0]);
  const Tensor y = call.inputs.size() > 1 ? dense_host_array(call[1]) : x;
  cpu::parallel_for(out.size(), 1024, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) {
      elements_of<T>(out)[i] = T(value(elements_of<T>(x)[i], elements_of<T>(y)[i]));
    }
  });
}

template <class Rule>
Point point_of(const Rule& rule, std::size_t count) {
  return {rule.input(0), rule.input(count - 1), rule.output()};
}

constexpr Primitive kComplexFunction{
    .name = "complex_function",
    .infer = infer_like_input,
    .kernel =
        [](const Call& call, std::span<Tensor> outputs) {
          (call[0].dtype() == complex64 ? apply_function<std::complex<float>>
                                        : apply_function<Z>)(call, outputs[0]);
        },
    .jvp =
        [](Forward& rule) {
          const std::size_t count = rule.call().inputs.size();
          Tensor total;
          for (std::size_t i = 0; i < count; ++i) {
            if (rule.tangent(i).defined()) {
              const Tensor term =
                  rule.tangent(i) *
                  function_in(rule.call().attributes).slopes[i](point_of(rule, count));
              total = total.defined() ? total + term : term;
            }
          }
          rule.set_tangent(0, std::move(total));
        },
    .vjp =
        [](Backward& rule) {
          for (std::size_t i = 0; i < rule.input_count(); ++i) {
            if (rule.needs(i)) {
              rule.add_cotangent(
                  i, rule.cotangent() * conj(function_in(rule.attributes())
                                                 .slopes[i](point_of(rule, rule.input_count()))));
            }
          }
        },
    .batch = batch_alike,
    .residuals = always({.inputs = 0b11, .outputs = 1}),
    .takes_complex = true,
};

}  // namespace

PrimitiveList complex_function_primitives() { return list_primitives<kComplexFunction>(); }

Tensor complex_function(std::size_t which, const std::vector<Tensor>& operands) {
  const std::string_view name = formula::kDescriptions[which].name;
  const auto* found = std::ranges::find(kFunctions, which, &Function::formula);
  if (found == kFunctions.end()) {
    throw_complex(name);
  }
  const FunctionAttributes attributes{name, static_cast<std::size_t>(found - kFunctions.begin())};
  return dispatch(
      {kComplexFunction, std::vector<Input>(operands.begin(), operands.end()), attributes});
}

}  // namespace tendril::detail
