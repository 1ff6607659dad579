// Writes C for a cart-pole into a folder: the last state of a rollout, its Jacobian by the forces,
// and the gradient of its square. exported_table.py has the same model for CasADi.

#include <cstdlib>
#include <exception>
#include <iostream>

#include <tendril/tendril.hpp>

namespace td = tendril;
using td::Tensor;

namespace {

constexpr double kTick = 0.02;
constexpr int kSteps = 50;

/// The cart weighs 1 kg, and the pole is 0.1 kg at 0.5 m.
Tensor advance(const Tensor& state, const Tensor& force) {
  const Tensor sine = td::sin(state[1]);
  const Tensor cosine = td::cos(state[1]);
  const Tensor push = (force + 0.05 * state[3] * state[3] * sine) / 1.1;
  const Tensor turn = (9.81 * sine - cosine * push) / (0.5 * (4.0 / 3 - cosine * cosine / 11));
  return state + kTick * td::stack({state[2], state[3], push - turn * cosine / 22, turn});
}

Tensor rollout(const Tensor& forces, const Tensor& start) {
  const auto step = [&](const Tensor& i, const Tensor& state) { return advance(state, forces[i]); };
  return td::fori_loop(0, kSteps, step, start);
}

Tensor cost(const Tensor& forces, const Tensor& start) {
  return td::sum(td::square(rollout(forces, start)));
}

}  // namespace

int main(int argc, char** argv) try {
  const char* folder = argc > 1 ? argv[1] : "cart_pole";
  const td::DefaultDtype precision(td::float64);
  const Tensor forces = td::zeros({kSteps});
  const Tensor start = td::zeros({4});
  td::export_c(folder, "rollout", rollout, forces, start);
  td::export_c(folder, "jacobian", td::jacrev(rollout), forces, start);
  td::export_c(folder, "gradient", td::grad(cost), forces, start);
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return EXIT_FAILURE;
}
