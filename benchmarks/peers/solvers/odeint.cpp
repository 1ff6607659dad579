// The workload `ode` in Boost.Odeint, by the same method.

#include <array>
#include <iostream>

#include <boost/numeric/odeint.hpp>

#include "timing.hpp"

namespace odeint = boost::numeric::odeint;
using State = std::array<double, 2>;

std::array<double, 4> rates{1.5, 1, 1, 3};
State result;

int main() {
  const auto change = [](const State& y, State& slope, double) {
    slope = {y[0] * (rates[0] - rates[1] * y[1]), y[1] * (rates[2] * y[0] - rates[3])};
  };
  const auto prepare = [&](double tolerance) {
    return [=] {
      State y{1, 1};
      const auto stepper =
          odeint::make_controlled<odeint::runge_kutta_dopri5<State>>(tolerance, tolerance);
      odeint::integrate_adaptive(stepper, change, y, 0.0, 10.0, 0.01);
      return result = y;
    };
  };
  const auto values = [](const State& y) { return std::vector(y.begin(), y.end()); };
  std::cout << time_at_accuracy(prepare, values, values(prepare(kTightest)()), 0.5) << '\n';
}
