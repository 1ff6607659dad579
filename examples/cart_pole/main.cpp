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

/// The last state, and that at the end of each interval. The force is constant within each.
std::pair<State, State> simulate(const Tensor& forces) {
  const auto hold = [](const State& start, const Tensor& force) {
    const auto f = [&](const Tensor& /*t*/, const State& s) { return change(s, force); };
    const State end =
        solve::ode(f, start, td::tensor({0.0, kInterval}), {.fixed_step = kInterval / 4}).end;
    return std::pair(end, end);
  };
  const Tensor zero = td::tensor(0.0);
  return td::scan(hold, State{zero, zero + std::numbers::pi, zero, zero}, forces);
}

/// The cart should end at rest where it began, with the pole upright, for little effort.
Tensor cost(const Tensor& forces) {
  const Tensor miss = td::ravel(simulate(forces).first).first;
  return td::sum(td::square(miss)) + 1e-4 * td::sum(td::square(forces));
}

}  // namespace

int main() try {
  const auto plan = td::jit([](const Tensor& guess) {
    return solve::minimize(cost, guess, solve::bounds(-kMostForce, kMostForce)).x;
  });
  const Tensor forces = plan(td::zeros({kIntervals}, td::float64));

  const State path = simulate(forces).second;
  std::cout << "time   force  position  angle\n";
  for (int i = 0; i < kIntervals; ++i) {
    absl::PrintF("%4.1f  %6.2f  %8.2f  %5.2f\n", (i + 1) * kInterval, forces[i].item<double>(),
                 path.position[i].item<double>(), path.angle[i].item<double>());
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return EXIT_FAILURE;
}
