// Exports a model-predictive controller for a pendulum as C. At each tick it improves a plan of
// torques by gradient descent through a simulation. The build compiles the result with fly.c into
// the program controller_in_c, which does not link Tendril.

#include <cstdlib>
#include <exception>
#include <iostream>
#include <utility>

#include <tendril/tendril.hpp>

namespace td = tendril;
using td::Tensor;

namespace {

constexpr double kTick = 0.05;
constexpr int kHorizon = 20;
constexpr double kMostTorque = 8;

/// The angle is 0 upright.
struct Pendulum {
  Tensor angle, speed;
};

struct Decision {
  Tensor torque;
  /// Where the next tick starts from.
  Tensor plan;
};

Tensor cost_of(const Tensor& plan, const Pendulum& start) {
  const auto step = [](const Pendulum& now, const Tensor& torque) {
    const Tensor speed = now.speed + kTick * (9.81 * td::sin(now.angle) + torque);
    const Pendulum next{now.angle + kTick * speed, speed};
    return std::pair(next,
                     td::square(next.angle) + 0.1 * td::square(speed) + 0.001 * td::square(torque));
  };
  return td::sum(td::scan(step, start, plan).second);
}

Decision control(const Pendulum& state, const Tensor& plan) {
  const auto descend = [&](const Tensor& /*round*/, const Tensor& torques) {
    return td::clip(torques - 0.5 * td::grad(cost_of)(torques, state), -kMostTorque, kMostTorque);
  };
  const Tensor best = td::fori_loop(0, 50, descend, plan);
  return {best[0], td::concat({best[td::slice(1, td::none)], td::zeros({1})})};
}

}  // namespace

int main(int argc, char** argv) try {
  const char* folder = argc > 1 ? argv[1] : "controller";
  const td::DefaultDtype precision(td::float64);
  td::export_c(folder, "control", control, Pendulum{td::zeros({}), td::zeros({})},
               td::zeros({kHorizon}));
  std::cout << "Wrote control.h and control.c in " << folder << "\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return EXIT_FAILURE;
}
