// Finds the forces that swing a pole up from hanging to standing on its cart. The optimiser takes
// derivatives through the ODE solver, and the whole search is one jitted call.

#include <cstdlib>
#include <exception>
#include <iostream>
#include <numbers>

#include <absl/strings/str_format.h>

#include <tendril/solve.hpp>

namespace td = tendril;
namespace solve = td::solve;
using td::Tensor;

namespace {

constexpr int kIntervals = 25;
constexpr double kInterval = 0.1;  // s
constexpr double kMostForce = 8;   // N

/// The angle is 0 where the pole stands upright.
struct State {
  Tensor position, angle, speed, spin;
};

State change(const State& s, const Tensor& force) {
  constexpr double kCart = 1, kPole = 0.3, kLength = 0.5, kGravity = 9.81;
  const Tensor sine = td::sin(s.angle);
  const Tensor cosine = td::cos(s.angle);
  const Tensor push = (force + kPole * sine * (kLength * s.spin * s.spin - kGravity * cosine)) /
                      (kCart + kPole * sine * sine);
  return {s.speed, s.spin, push, (kGravity * sine - push * cosine) / kLength};
}

/// The force is constant within each interval, and the solver is told where it jumps.
solve::Path<State> simulate(const Tensor& forces) {
  const Tensor times = kInterval * td::arange(kIntervals + 1).astype(td::float64);
  const auto f = [&](const Tensor& t, const State& s) {
    return change(s, forces[td::sum(times[td::slice(1, -1)] <= t)]);
  };
  const Tensor zero = td::tensor(0.0);
  return solve::ode(f, State{zero, zero + std::numbers::pi, zero, zero}, times,
                    {.fixed_step = kInterval / 3, .jumps = times});
}

/// The cart should end at rest where it began, with the pole upright, for little effort.
Tensor cost(const Tensor& forces) {
  const Tensor miss = td::ravel(simulate(forces).end).first;
  return td::sum(td::square(miss)) + 1e-4 * td::sum(td::square(forces));
}

}  // namespace

int main() try {
  const auto plan = td::jit([](const Tensor& guess) {
    return solve::minimize(cost, guess, solve::bounds(-kMostForce, kMostForce)).x;
  });
  const Tensor forces = plan(td::zeros({kIntervals}, td::float64));

  const State path = simulate(forces).ys;
  std::cout << "time   force  position  angle\n";
  for (int i = 0; i < kIntervals; ++i) {
    absl::PrintF("%4.1f  %6.2f  %8.2f  %5.2f\n", (i + 1) * kInterval, forces[i].item<double>(),
                 path.position[i + 1].item<double>(), path.angle[i + 1].item<double>());
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return EXIT_FAILURE;
}
