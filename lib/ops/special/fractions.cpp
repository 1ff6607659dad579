#include "ops/special/fractions.hpp"

#include "core/transfer.hpp"
#include "cpu/runtime/parallel.hpp"
#include "ops/family.hpp"
#include "ops/special/dual.hpp"

namespace tendril::detail {
namespace {

/// The terms that are needed grow as the square root of the parameters. These are enough for 1e9.
constexpr int kMostTerms = 300'000;
constexpr int kHighestOrder = 3;

/// 1 / (first + a1 / (b1 + a2 / ...)), as a sum of ever smaller changes (Steed's method).
template <class T, class Terms>
T continued_fraction(const T& first, const Terms& terms_of) {
  T inverse = 1 / first;
  T change = inverse;
  T total = change;
  for (int n = 1; n < kMostTerms; ++n) {
    const auto [above, below] = terms_of(n);
    const T carried = above * inverse;
    inverse = 1 / (below + carried);
    change = 0 - change * carried * inverse;
    total = total + change;
    if (is_negligible(change, total)) {
      return total;
    }
  }
  return total * NAN;
}

template <class T>
T gamma_series(const T& a, const T& x) {
  T term = 1 / a;
  T total = term;
  for (int n = 1; n < kMostTerms; ++n) {
    term = term * (x / (a + n));
    total = total + term;
    if (is_negligible(term, total)) {
      return total;
    }
  }
  return total * NAN;
}

template <class T>
T gamma_tail(const T& a, const T& x) {
  const T first = x - a + 1;
  return continued_fraction(first,
                            [&](int n) { return std::pair<T, T>(n * (a - n), first + 2 * n); });
}

template <class T>
T beta_tail(const T& a, const T& b, const T& x) {
  const auto terms_of = [&](int n) {
    const int m = n / 2;
    const T weight = n % 2 == 0 ? m * (b - m) : (0 - a - m) * (a + b + m);
    return std::pair<T, T>(weight * x / ((a + (n - 1)) * (a + n)), 1);
  };
  return continued_fraction(T(1), terms_of) / a;
}

/// The derivative of that order, by these inputs.
struct FractionAttributes {
  int order = 0;
  int first = 0;
  int second = 0;
  int third = 0;
  bool operator==(const FractionAttributes&) const = default;
};

/// Two inputs are those of the gamma function, and three those of the beta function.
template <class T>
void compute_fractions(const Call& call, const Tensor& out) {
  const auto& wanted = call.attributes.as<FractionAttributes>();
  const std::array by{wanted.first, wanted.second, wanted.third};
  std::array<Tensor, 3> inputs;
  std::ranges::transform(call.inputs, inputs.begin(), [](Input x) { return dense_host_array(*x); });
  cpu::parallel_for(out.size(), 256, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) {
      const auto value = [&](int input) { return elements_of<double>(inputs[input])[i]; };
      const auto at = [&](int input) { return seeded<T>(value(input), input, by); };
      elements_of<double>(out)[i] =
          highest_derivative(call.inputs.size() == 3   ? beta_tail(at(0), at(1), at(2))
                             : value(1) < value(0) + 1 ? gamma_series(at(0), at(1))
                                                       : gamma_tail(at(0), at(1)));
    }
  });
}

/// The call's derivative by one input.
template <class Rule>
Tensor slope_of(const Rule& rule, const Primitive& primitive, FractionAttributes wanted,
                std::size_t count, std::size_t input) {
  if (wanted.order == kHighestOrder) {
    fail<TransformError>(
        "gammainc, betainc and draws of gamma variables have no derivative of so high an order");
  }
  std::vector<Input> inputs(count);
  for (std::size_t i = 0; i < count; ++i) {
    inputs[i] = rule.input(i);
  }
  return dispatch(
      {primitive, inputs,
       FractionAttributes{wanted.order + 1, static_cast<int>(input), wanted.first, wanted.second}});
}

constexpr Primitive kFraction{
    .name = "incomplete_fraction",
    .infer = infer_like_input,
    .kernel =
        [](const Call& call, std::span<Tensor> outputs) {
          constexpr std::array kByOrder{compute_fractions<double>, compute_fractions<Dual<double>>,
                                        compute_fractions<Dual<Dual<double>>>,
                                        compute_fractions<Dual<Dual<Dual<double>>>>};
          kByOrder[call.attributes.as<FractionAttributes>().order](call, outputs[0]);
        },
    .jvp =
        [](Forward& rule) {
          const Call& call = rule.call();
          Tensor total = zeros_like(rule.output());
          for (std::size_t i = 0; i < call.inputs.size(); ++i) {
            if (rule.tangent(i).defined()) {
              total += rule.tangent(i) * slope_of(rule, call.primitive,
                                                  call.attributes.as<FractionAttributes>(),
                                                  call.inputs.size(), i);
            }
          }
          rule.set_tangent(0, std::move(total));
        },
    .vjp =
        [](Backward& rule) {
          for (std::size_t i = 0; i < rule.input_count(); ++i) {
            if (rule.needs(i)) {
              rule.add_cotangent(
                  i, rule.cotangent() * slope_of(rule, rule.primitive(),
                                                 rule.attributes().as<FractionAttributes>(),
                                                 rule.input_count(), i));
            }
          }
        },
    .batch = batch_alike,
    .residuals = always({.inputs = kAllValues}),
};

Tensor fraction_of(const std::vector<Tensor>& operands, int order = 0) {
  const std::vector<Tensor> alike = broadcast_arrays(operands);
  return dispatch(
      {kFraction, std::vector<Input>(alike.begin(), alike.end()), FractionAttributes{order}});
}

}  // namespace

PrimitiveList fraction_primitives() { return list_primitives<kFraction>(); }

Tensor takes_lower_gamma(const Tensor& a, const Tensor& x) { return x < a + 1; }
Tensor gamma_fraction(const Tensor& a, const Tensor& x) { return fraction_of({a, x}); }
Tensor gamma_fraction_by_a(const Tensor& a, const Tensor& x) { return fraction_of({a, x}, 1); }
Tensor beta_fraction(const Tensor& a, const Tensor& b, const Tensor& x) {
  return fraction_of({a, b, x});
}

}  // namespace tendril::detail
