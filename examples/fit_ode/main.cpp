// Fits a predator-prey model to noisy counts. It prints the parameters with their uncertainties,
// and plots the fit.

#include <cstdlib>
#include <exception>
#include <iostream>
#include <string>

#include <absl/flags/flag.h>
#include <absl/strings/str_format.h>

#include <tendril/solve.hpp>

#include "command_line.hpp"
#include "plot.hpp"

ABSL_FLAG(std::string, plot, "fit.svg", "the file to draw the fit in");

namespace td = tendril;
using td::Tensor;

namespace {

struct Populations {
  Tensor prey, predators;
};

struct Model {
  Tensor growth, predation, conversion, death;
  Populations start;
};

/// The Lotka-Volterra equations. The result has a row for each species.
Tensor simulate(const Model& model, const Tensor& times) {
  const auto change = [&](const Tensor& /*t*/, const Populations& now) {
    return Populations{now.prey * (model.growth - model.predation * now.predators),
                       now.predators * (model.conversion * now.prey - model.death)};
  };
  const Populations history = td::solve::ode(change, model.start, times).ys;
  return td::stack({history.prey, history.predators});
}

Model model_of(const Tensor& p) { return {p[0], p[1], p[2], p[3], {p[4], p[5]}}; }

}  // namespace

int main(int argc, char** argv) try {
  const td::DefaultDevice device(
      parse_command_line(argc, argv, "fits a predator-prey model to noisy counts"));
  const Model truth = model_of(td::tensor({1.1, 0.4, 0.1, 0.4, 6.0, 2.0}));
  const Tensor times = td::linspace(0, 15, 60, td::float64);
  const Tensor counts =
      simulate(truth, times) + 0.2 * td::random::normal(td::random::key(0), {2, 60}, td::float64);

  const Model guess = model_of(td::tensor({0.9, 0.3, 0.12, 0.5, 5.0, 2.5}));
  const auto fit = td::solve::least_squares(
      [&](const Model& model) { return simulate(model, times) - counts; }, guess);

  td::tree::for_each_with_path(
      [](const std::string& path, const Tensor& value, const Tensor& error, const Tensor& actual) {
        absl::PrintF("%-17s %.4f +- %.4f (true %g)\n", path, value.item<double>(),
                     error.item<double>(), actual.item<double>());
      },
      fit.x, fit.standard_errors(), truth);
  plot(absl::GetFlag(FLAGS_plot), times, counts, simulate(fit.x, times));
  std::cout << "The plot is in " << absl::GetFlag(FLAGS_plot) << ".\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return EXIT_FAILURE;
}
