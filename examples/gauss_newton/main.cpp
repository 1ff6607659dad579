// Fits the parameters of a predator-prey model to noisy counts by Gauss-Newton. The parameters are
// a plain struct, and jacfwd differentiates the whole ODE solver by it.

#include <cmath>
#include <cstdlib>
#include <exception>
#include <iomanip>
#include <iostream>
#include <string>
#include <vector>

#include <tendril/tendril.hpp>

#include "device_flag.hpp"

namespace td = tendril;
using td::Tensor;

namespace {

struct Rates {
  Tensor growth, predation, conversion, death;
};

struct Model {
  Rates rates;
  Tensor start;  ///< Prey and predators at time 0.
  td::Static<double> step;
};

/// The Lotka-Volterra equations.
Tensor change(const Rates& rates, const Tensor& populations) {
  const Tensor prey = populations[0];
  const Tensor predators = populations[1];
  return td::tensor({prey * (rates.growth - rates.predation * predators),
                     predators * (rates.conversion * prey - rates.death)});
}

/// The populations after each of `steps` Runge-Kutta steps, as [steps, 2].
Tensor simulate(const Model& model, int steps) {
  const double h = model.step;
  std::vector<Tensor> history;
  Tensor state = model.start;
  for (int step = 0; step < steps; ++step) {
    const Tensor k1 = change(model.rates, state);
    const Tensor k2 = change(model.rates, state + h / 2 * k1);
    const Tensor k3 = change(model.rates, state + h / 2 * k2);
    const Tensor k4 = change(model.rates, state + h * k3);
    state += h / 6 * (k1 + 2 * k2 + 2 * k3 + k4);
    history.push_back(state);
  }
  return td::stack(history);
}

Tensor residuals(const Model& model, const Tensor& observed) {
  const int steps = static_cast<int>(observed.shape()[0]);
  return td::reshape(simulate(model, steps) - observed, {-1});
}

Model gauss_newton_step(const Model& model, const Tensor& observed) {
  // The Jacobian is a Model too, with a row for each residual in front of each leaf's shape.
  const Model by_leaf = td::jacfwd(residuals)(model, observed);
  const Tensor jacobian = td::vmap([](const Model& row) { return td::ravel(row).first; })(by_leaf);
  const Tensor transposed = td::transpose(jacobian);
  const auto [parameters, unravel] = td::ravel(model);
  return unravel(parameters -
                 td::linalg::solve(td::matmul(transposed, jacobian),
                                   td::matmul(transposed, residuals(model, observed))));
}

Model make_model(double growth, double predation, double conversion, double death, double prey,
                 double predators) {
  return {{td::tensor(growth), td::tensor(predation), td::tensor(conversion), td::tensor(death)},
          td::tensor({prey, predators}),
          0.1};
}

bool fit() {
  constexpr int kSteps = 100;
  constexpr double kNoise = 0.05;
  const Model truth = make_model(1.1, 0.4, 0.1, 0.4, 6, 2);
  const Tensor observed = simulate(truth, kSteps) +
                          kNoise * td::random::normal(td::random::key(0), {kSteps, 2}, td::float64);

  Model model = make_model(0.9, 0.3, 0.12, 0.5, 5, 2.5);
  for (int iteration = 1; iteration <= 6; ++iteration) {
    model = gauss_newton_step(model, observed);
    const Tensor error = td::sqrt(td::mean(td::square(residuals(model, observed))));
    std::cout << "iteration " << iteration << ": root mean square error " << error.item<double>()
              << '\n';
  }
  td::tree::for_each_with_path(
      [](const std::string& path, const Tensor& fitted, const Tensor& actual) {
        std::cout << std::left << std::setw(18) << path << fitted.astype(td::float16) << " (true "
                  << actual << ")\n";
      },
      model, truth);
  return td::allclose(td::ravel(model).first, td::ravel(truth).first, {.rtol = 0.02});
}

}  // namespace

int main(int argc, char** argv) try {
  const td::DefaultDevice device(
      parse_device_flag(argc, argv, "fits a predator-prey model to noisy counts"));
  return fit() ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return EXIT_FAILURE;
}
