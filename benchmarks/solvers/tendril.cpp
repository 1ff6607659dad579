// `PROGRAM NAME` prints the seconds that a solve takes under jit.

#include <functional>
#include <iostream>
#include <map>
#include <optional>
#include <string>

#include <tendril/solve.hpp>

#include "timing.hpp"

namespace td = tendril;
namespace solve = td::solve;
using td::Tensor;

namespace {

using Solver = std::function<Tensor(const Tensor& input, double tolerance)>;

double measure(const Solver& solver, const Tensor& input, const std::optional<Tensor>& exact = {}) {
  const auto prepare = [&](double tolerance) {
    const auto jitted =
        td::jit([&solver, tolerance](const Tensor& x) { return solver(x, tolerance); });
    return [jitted, &input] { return jitted(input); };
  };
  const auto values = [](const Tensor& result) { return result.to_vector<double>(); };
  return time_at_accuracy(prepare, values, values(exact ? *exact : prepare(kTightest)()), 0.5);
}

Tensor predators(const Tensor& rates, double tolerance) {
  const auto change = [&](const Tensor&, const Tensor& y) {
    return td::stack({y[0] * (rates[0] - rates[1] * y[1]), y[1] * (rates[2] * y[0] - rates[3])});
  };
  return solve::ode(change, td::tensor({1.0, 1.0}), td::tensor({0.0, 10.0}),
                    {.rtol = tolerance, .atol = tolerance, .on_failure = solve::report})
      .end;
}

Tensor predators_gradient(const Tensor& rates, double tolerance) {
  return td::grad([&](const Tensor& x) { return td::sum(predators(x, tolerance)); })(rates);
}

Tensor ensemble(const Tensor& rates, double tolerance) {
  return td::vmap([&](const Tensor& x) { return predators(x, tolerance); })(rates);
}

Tensor robertson(const Tensor& start, double tolerance) {
  const auto change = [](const Tensor&, const Tensor& y) {
    const Tensor slow = 0.04 * y[0] - 1e4 * y[1] * y[2];
    const Tensor fast = 3e7 * y[1] * y[1];
    return td::stack({-slow, slow - fast, fast});
  };
  return solve::ode(change, start, td::tensor({0.0, 1e5}),
                    {.method = solve::Ode::stiff, .rtol = tolerance, .atol = 1e-4 * tolerance})
      .end;
}

/// Rosenbrock's valley in each pair of the two halves.
Tensor valleys(const Tensor& start, double tolerance) {
  const auto height = [half = start.size() / 2](const Tensor& x) {
    const Tensor a = x[td::slice(0, half)];
    return td::sum(100 * td::square(x[td::slice(half, td::none)] - a * a) + td::square(1 - a));
  };
  return solve::minimize(height, start,
                         {.rtol = tolerance, .atol = tolerance, .on_failure = solve::report})
      .x;
}

double measure_valleys(int size) {
  const Tensor start = 0.1 * td::sin(td::linspace(1, size, size, td::float64));
  return measure(valleys, start, td::ones_like(start));
}

}  // namespace

int main(int argc, char** argv) try {
  const Tensor rates = td::tensor({1.5, 1.0, 1.0, 3.0});
  const std::map<std::string, std::function<double()>> workloads{
      {"ode", [&] { return measure(predators, rates); }},
      {"ode_grad", [&] { return measure(predators_gradient, rates); }},
      {"ode_stiff", [] { return measure(robertson, td::tensor({1.0, 0.0, 0.0})); }},
      {"ode_ensemble",
       [&] {
         return measure(ensemble, td::outer(td::linspace(0.5, 1.5, 10'000, td::float64), rates));
       }},
      {"lbfgs_10", [] { return measure_valleys(10); }},
      {"lbfgs_100k", [] { return measure_valleys(100'000); }}};
  std::cout << workloads.at(argc == 2 ? argv[1] : "")() << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
