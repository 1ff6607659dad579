// A function that was written for xtensor gains gradients when its wrapper changes, and then fits a
// damped wave to measurements. All data stays in xtensor arrays.

#include <cmath>
#include <cstdlib>
#include <exception>
#include <iostream>
#include <map>
#include <string>

#include <tendril/interop/xtensor.hpp>
#include <tendril/tendril.hpp>

namespace td = tendril;

namespace {

using Array = xt::xarray<double>;
using Parameters = std::map<std::string, Array>;

// The existing code. It names no array type, so `exp`, `cos` and `mean` are its arguments' own.

auto wave(const auto& p, const auto& time) {
  return p.at("amplitude") * exp(-p.at("damping") * time) * cos(p.at("frequency") * time);
}

const auto misfit = [](const auto& p, const auto& time, const auto& measured) {
  return mean(square(wave(p, time) - measured));
};

int run() {
  const Parameters truth{
      {"amplitude", Array(2.0)}, {"damping", Array(0.5)}, {"frequency", Array(3.0)}};
  const Array time = xt::linspace(0.0, 4.0, 200);
  const Array measured = wave(truth, time);
  Parameters p{{"amplitude", Array(1.0)}, {"damping", Array(1.0)}, {"frequency", Array(2.5)}};

  const auto with_gradient = td::eager_function(td::value_and_grad(misfit));
  std::cout << "misfit from xtensor alone: " << misfit(p, time, measured)() << "\n"
            << "misfit through the wrapper: " << with_gradient(p, time, measured).first() << "\n";

  for (int step = 0; step < 1000; ++step) {
    const Parameters gradient = with_gradient(p, time, measured).second;
    for (auto& [name, value] : p) {
      value -= 0.3 * gradient.at(name);
    }
  }

  bool recovered = true;
  for (const auto& [name, value] : p) {
    std::cout << name << ": fitted " << value() << ", true " << truth.at(name)() << "\n";
    recovered = recovered && std::abs(value() - truth.at(name)()) < 1e-6;
  }
  return recovered ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace

int main() {
  try {
    return run();
  } catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return EXIT_FAILURE;
  }
}
