// For each start of NIST's problems it prints the seconds under jit, and then what the default
// options give: the certified digits of the parameters and of their standard deviations.

#include <functional>
#include <iostream>

#include <tendril/solve.hpp>

#include "nist_problems.hpp"
#include "timing.hpp"

namespace td = tendril;
namespace solve = td::solve;
using td::Tensor;

namespace {

using Residual = std::function<Tensor(const Tensor&, const Tensor&, const Tensor&, const Tensor&)>;

std::vector<double> values(const Tensor& x) { return x.to_vector<double>(); }

/// NIST certifies 11.
double digits(const Tensor& found, const std::vector<double>& certified) {
  return std::clamp(-std::log10(error_of(values(found), certified)), 0.0, 11.0);
}

void fit_both_starts(const std::string& name, const Dataset& data, const Residual& residual) {
  const auto residuals = [&, y = td::tensor(data.y), x = td::tensor(data.x),
                          z = td::tensor(data.z)](const Tensor& b) { return residual(b, y, x, z); };
  for (const std::vector<double>& given : data.starts) {
    const Tensor start = td::tensor(given);
    const auto prepare = [&](double tolerance) {
      const auto jitted = td::jit([&residuals, tolerance](const Tensor& b) {
        return solve::least_squares(residuals, b, {.rtol = tolerance, .on_failure = solve::report})
            .x;
      });
      return [jitted, &start] { return jitted(start); };
    };
    const auto fit = solve::least_squares(residuals, start);
    std::cout << name << ' ' << time_at_accuracy(prepare, values, data.certified, 0.02) << ' '
              << digits(fit.x, data.certified) << ' '
              << digits(fit.standard_errors(), data.deviations) << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) {
    throw std::runtime_error("give the directory that has NIST's .dat files");
  }
  const std::filesystem::path directory = argv[1];
  for_each_problem([&]<int>(const std::string& name, const auto& residual) {
    fit_both_starts(name, read_dataset(directory / (name + ".dat")), residual);
  });
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
