#include "support/range_checks.hpp"

#include <cmath>
#include <functional>
#include <numbers>

#include <tendril/nn.hpp>
#include <tendril/tendril.hpp>

#include "support/catch.hpp"

namespace tendril::testing {
namespace {

using Function = std::function<Tensor(const Tensor&)>;
using Numbers = std::vector<double>;
using X = const Tensor&;

double tolerance_of(DType dtype) {
  return dtype == float64 ? 1e-12 : dtype == float32 ? 2e-5 : 0.02;
}

/// A dtype and a device, with the checks that make tensors there.
struct Trial {
  DType dtype;
  Device device;

  Tensor make(const Numbers& values, double unit = 1) const {
    return (tensor(values) * unit).astype(dtype).to(device);
  }

  void expect(const Function& f, const Tensor& x, Numbers expected, double unit = 1) const {
    for (double& value : expected) {
      value *= unit;
    }
    const double tolerance = tolerance_of(dtype);
    expect_relative(f(x), expected, tolerance);
    INFO("under jit, and then beside an ordinary example");
    expect_relative(jit(f)(x), expected, tolerance);
    expect_relative(vmap(f)(stack({ones_like(x), x}))[1], expected, tolerance);
  }

  /// Numbers whose squares overflow and underflow, and the largest unit of which 4 still fit.
  Numbers extremes() const {
    const int top = std::ilogb(finfo(dtype).max);
    return {std::ldexp(1, top * 5 / 8), std::ldexp(1, -top * 3 / 4), std::ldexp(1.75, top - 2)};
  }
};

Function slope_of(const Function& f) {
  return [f](X x) { return grad([&](X at) { return sum(f(at)); })(x); };
}

Function tangent_of(const Function& f, const Tensor& direction) {
  return [=](X x) { return jvp(f, x, direction).second; };
}

double logistic(double x) { return 1 / (1 + std::exp(-x)); }

}  // namespace

void expect_relative(const Tensor& actual, const Numbers& expected, double tolerance) {
  const Numbers found = actual.to(cpu).to_vector<double>();
  REQUIRE(found.size() == expected.size());
  for (std::size_t i = 0; i < found.size(); ++i) {
    INFO("element " << i << " is " << found[i] << ", and should be " << expected[i]);
    CHECK(std::abs(found[i] - expected[i]) <= tolerance * std::abs(expected[i]));
  }
}

void check_moments_at_the_ends(Device device) {
  for (const DType dtype : {float16, bfloat16, float32, float64}) {
    const Trial trial{dtype, device};
    for (const double unit : trial.extremes()) {
      INFO(dtype << " in units of " << unit);
      // The mean is -2, and the distances from it are 6, -2, -2 and -2.
      const Tensor x = trial.make({4, -4, -4, -4}, unit);
      const double root = std::sqrt(12.0);
      const Function deviation = [](X at) { return tendril::std(at); };
      trial.expect([](X at) { return mean(at); }, x, {-2}, unit);
      trial.expect([](X at) { return mean(stack({at, at, at}), 0); }, x, {4, -4, -4, -4}, unit);
      trial.expect([](X at) { return avg_pool1d(reshape(at, {4, 1}), 4); }, x, {-2}, unit);
      trial.expect(deviation, x, {root}, unit);
      trial.expect(slope_of(deviation), x, {1.5, -0.5, -0.5, -0.5}, 1 / root);
      trial.expect(tangent_of(deviation, trial.make({1, 0, 0, 0})), x, {1.5 / root});

      const Tensor sides = trial.make({1.5, -2}, unit);
      const Function length = [](X at) { return linalg::vector_norm(at); };
      trial.expect(length, sides, {2.5}, unit);
      trial.expect(slope_of(length), sides, {0.6, -0.8});
      trial.expect([](X at) { return norms::lp(at, 3); }, sides, {std::cbrt(11.375)}, unit);
      trial.expect(slope_of([](X at) { return norms::lp(at, 3); }), sides, {2.25, -4},
                   std::pow(11.375, -2.0 / 3));
      trial.expect([](X at) { return optim::global_norm(std::pair(at[0], at[1])); }, sides, {2.5},
                   unit);

      trial.expect([](X at) { return nn::l1_loss(at, flip(at)); }, x, {4}, unit);

      const Tensor constant = trial.make(Numbers(7, 1.1), unit);
      trial.expect([](X at) { return var(at); }, constant, {0});
      trial.expect(slope_of(deviation), constant, Numbers(7, 0));
    }
    INFO(dtype << ", where a square overflows but the mean square does not");
    const double unit = std::ldexp(1, (std::ilogb(finfo(dtype).max) - 1) / 2);
    const Tensor x = trial.make({2, -2, 0, 0, 0, 0, 0, 0}, unit);
    trial.expect([](X at) { return var(at); }, x, {unit * unit});
    trial.expect([](X at) { return nn::mse_loss(at, zeros_like(at)); }, x, {unit * unit});
  }
}

void check_normalization_at_the_ends(Device device) {
  for (const DType dtype : {float32, float64}) {
    const Trial trial{dtype, device};
    const double root = std::sqrt(12.0);
    const Numbers standard{6 / root, -2 / root, -2 / root, -2 / root};
    for (const double unit : trial.extremes()) {
      INFO(dtype << " in units of " << unit);
      const double eps = unit > 1 ? 1e-5 : 0;
      const Function layer = [=](X at) { return layer_norm(at, 1, 0, eps); };
      const Function rms = [=](X at) { return rms_norm(at, 1, eps); };
      const Function batch = [=](X at) {
        const nn::BatchNorm norm = to(nn::BatchNorm(1, {.eps = eps, .dtype = dtype}), device);
        return flatten(norm(reshape(at, {4, 1})));
      };
      const Tensor x = trial.make({4, -4, -4, -4}, unit);
      // It is at right angles to the input and to the ones, so it is only divided by the deviation.
      const Tensor direction = trial.make({0, 2, -1, -1}, 1024);
      const auto check = [&](const Function& f, const Numbers& values, double deviation) {
        trial.expect(f, x, values);
        const Function weighted = [&](X at) { return f(at) * direction; };
        for (const Function& derivative : {slope_of(weighted), tangent_of(f, direction)}) {
          trial.expect([&](X at) { return derivative(at)[slice(1, 4)]; }, x, {2, -1, -1},
                       1024 / deviation / unit);
        }
      };
      check(layer, standard, root);
      check(batch, standard, root);
      check(rms, {1, -1, -1, -1}, 4);
      if (eps > 0) {
        const Tensor constant = trial.make(Numbers(4, 3.3), unit);
        trial.expect(layer, constant, Numbers(4, 0));
        trial.expect(slope_of([&](X at) { return layer(at) * direction; }), constant,
                     {0, 2, -1, -1}, 1024 / std::sqrt(eps));
      }
    }
  }
  const nn::BatchNorm norm = to(nn::BatchNorm(1), device);
  static_cast<void>(norm(tensor({{-1e20F}, {1e20F}}).to(device)));
  expect_relative(norm.variance.value(), {1e38}, 1e-5);
}

void check_optimizers_at_the_ends(Device device) {
  for (const DType dtype : {float32, float64}) {
    const Trial trial{dtype, device};
    for (const double unit : trial.extremes()) {
      INFO(dtype << " in units of " << unit);
      // Without eps, Adam's steps do not depend on the unit.
      const Numbers gradients{4, -1, 0, 2};
      double first = 0;
      double second = 0;
      double weight = 0;
      for (int step = 1; step <= 4; ++step) {
        const double gradient = gradients[static_cast<std::size_t>(step - 1)];
        first = 0.9 * first + 0.1 * gradient;
        second = 0.999 * second + 0.001 * gradient * gradient;
        weight -=
            first / (1 - std::pow(0.9, step)) / std::sqrt(second / (1 - std::pow(0.999, step)));
      }
      const auto adam = [](X all) {
        Tensor w = zeros_like(all[slice(0, 2)]);
        const optim::Adam optimizer(w, {.learning_rate = 1, .eps = 0});
        for (int step = 0; step < 4; ++step) {
          optimizer.update(w, stack({all[step], zeros_like(all[step])}));
        }
        return w;
      };
      trial.expect(adam, trial.make(gradients, unit), {weight, 0});

      const Tensor gradient = trial.make({3, -4}, unit);
      const double limit = unit > 1 ? 1e-6 : unit;
      const auto descend = [=](X at) {
        Tensor w = zeros_like(at);
        optim::SGD(w, {.learning_rate = 1, .clip_norm = limit}).update(w, at);
        return w;
      };
      const Trial loosely{float32, device};
      loosely.expect(descend, gradient, {-0.6, 0.8}, limit);
      loosely.expect([=](X at) { return optim::clip_by_global_norm(at, limit); }, gradient,
                     {0.6, -0.8}, limit);
    }
  }
  // The second moment leaves float32's range and comes back.
  Tensor w = zeros({1}).to(device);
  const optim::Adam adam(w, {.beta1 = 0, .beta2 = 0.5});
  adam.update(w, tensor({0x1p66F}).to(device));
  for (int step = 0; step < 5; ++step) {
    adam.update(w, zeros_like(w));
  }
  expect_relative(adam.second_moment.at("").value(), {0x1p126}, 1e-5);
}

void check_slopes_in_tails(Device device) {
  using std::exp;
  const double peak = std::numbers::inv_sqrtpi / std::numbers::sqrt2;
  const auto density = [](double x) { return logistic(x) * logistic(-x); };
  struct Case {
    const char* name;
    Function f;
    double x;
    double slope;
    double curvature;
  };
  const std::vector<Case> cases{
      {"sigmoid", sigmoid, 40, exp(-40), -exp(-40)},
      {"sigmoid", sigmoid, -40, exp(-40), exp(-40)},
      {"sigmoid", sigmoid, 0x1p-40, 0.25, -0x1p-43},
      {"tanh", tanh, 20, 4 * exp(-40), -8 * exp(-40)},
      {"tanh", tanh, -20, 4 * exp(-40), 8 * exp(-40)},
      {"softplus", softplus, 40, 1, exp(-40)},
      {"softplus", softplus, -40, exp(-40), exp(-40)},
      {"logaddexp", [](X x) { return logaddexp(x, 2); }, 12, logistic(10), density(10)},
      {"silu", silu, -40, -39 * exp(-40), -38 * exp(-40)},
      {"silu", silu, 40, 1, -38 * exp(-40)},
      {"gelu", gelu, -10, std::erfc(10 / std::numbers::sqrt2) / 2 - 10 * peak * exp(-50),
       -98 * peak * exp(-50)},
      {"expm1", expm1, -40, exp(-40), exp(-40)},
      {"erf", erf, 8, 2 * std::numbers::inv_sqrtpi * exp(-64),
       -32 * std::numbers::inv_sqrtpi * exp(-64)},
      {"atan", atan, 0x1p40, 0x1p-80, -0x1p-119},
      {"asinh", asinh, 0x1p60, 0x1p-60, -0x1p-120},
      {"asin", asin, 0x1p-40, 1, 0x1p-40},
      {"atanh", atanh, 0x1p-40, 1, 0x1p-39},
      {"hypot", [](X x) { return hypot(x, 1); }, 0x1p30, 1, 0x1p-90},
      {"binary cross-entropy", [](X x) { return nn::binary_crossentropy_loss(x, ones_like(x)); },
       40, -exp(-40), exp(-40)},
  };
  for (const DType dtype : {float32, float64}) {
    const Trial trial{dtype, device};
    for (const auto& [name, f, at, slope, curvature] : cases) {
      INFO(name << " of " << dtype << " at " << at);
      const Tensor x = trial.make({at});
      trial.expect(slope_of(f), x, {slope});
      trial.expect(tangent_of(f, ones_like(x)), x, {slope});
      trial.expect(slope_of(slope_of(f)), x, {curvature});
      trial.expect(tangent_of(slope_of(f), ones_like(x)), x, {curvature});
    }
  }
}

void check_softmax_of_a_sure_answer(Device device) {
  for (const DType dtype : {bfloat16, float32, float64}) {
    for (const std::size_t classes : {2U, 19U, 64U}) {
      INFO(dtype << " with " << classes << " classes");
      const Trial trial{dtype, device};
      const auto last_and_others = [&](double last, double others) {
        Numbers values(classes, others);
        values.back() = last;
        return values;
      };
      const Tensor x = trial.make(last_and_others(0.125, -45));
      const double tiny = std::exp(-45.125);
      const double rest = static_cast<double>(classes - 1) * tiny;
      const Tensor label = tensor(classes - 1).to(device);
      const Tensor last = trial.make(last_and_others(1, 0));
      const Function loss = [&](X at) { return crossentropy(at, label); };
      const Function probability = [](X at) { return softmax(at)[-1]; };
      const Function total = [](X at) { return logsumexp(at); };

      trial.expect(loss, x, {rest});
      trial.expect(total, trial.make(last_and_others(0, -45)), {rest * std::exp(0.125)});
      trial.expect(slope_of(loss), x, last_and_others(-rest, tiny));
      trial.expect(tangent_of(loss, last), x, {-rest});
      trial.expect(slope_of(probability), x, last_and_others(rest, -tiny));
      trial.expect(tangent_of(probability, last), x, {rest});
      for (const Function& f : {loss, total}) {
        trial.expect(tangent_of(slope_of(f), last), x, last_and_others(rest, -tiny));
        trial.expect(slope_of([&](X at) { return slope_of(f)(at)[-1]; }), x,
                     last_and_others(rest, -tiny));
      }
    }
  }
}

}  // namespace tendril::testing
