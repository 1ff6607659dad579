// Solves Burgers' equation, u_t + u u_x = viscosity u_xx, with Fourier transforms. It then finds
// the viscosity from the last state alone, by derivatives through the whole solver.

#include <complex>
#include <cstdlib>
#include <exception>
#include <iostream>

#include <tendril/solve.hpp>

namespace td = tendril;
namespace fft = td::fft;
using td::Tensor;
using namespace std::complex_literals;

namespace {

constexpr int kPoints = 256;
constexpr int kSteps = 500;
constexpr double kStep = 0.002;

/// The periodic function `start` at time 1.
Tensor evolve(const Tensor& start, const Tensor& viscosity) {
  const Tensor k = fft::rfftfreq(kPoints, 1.0 / kPoints, td::float64);
  // Leaving out the top third of the frequencies keeps the square from aliasing.
  const Tensor derivative = 1.0i * td::where(k < kPoints / 3, k, 0);
  const auto advection = [&](const Tensor& spectrum) {
    return derivative * fft::rfft(-0.5 * td::square(fft::irfft(spectrum)));
  };
  // The diffusion is exact, and the rest is the midpoint rule.
  const Tensor half_decay = td::exp(-viscosity * k * k * kStep / 2);
  const auto step = [&](const Tensor& spectrum) {
    const Tensor middle = half_decay * (spectrum + kStep / 2 * advection(spectrum));
    return std::pair(half_decay * (half_decay * spectrum + kStep * advection(middle)), td::none);
  };
  return fft::irfft(td::scan(step, fft::rfft(start), kSteps).first);
}

}  // namespace

int main() try {
  const Tensor start =
      td::sin(td::linspace(0, 2 * td::pi, kPoints, {.endpoint = false}, td::float64));
  const Tensor observed = evolve(start, td::tensor(0.05));
  const auto mismatch = [&](const Tensor& viscosity) {
    return td::mean(td::square(evolve(start, viscosity) - observed));
  };

  const Tensor guess = td::tensor(0.3);
  const auto [value, slope] = td::value_and_grad(mismatch)(guess);
  std::cout << "At a viscosity of " << guess << " the mismatch is " << value << ", with slope "
            << slope << ".\n";
  const auto best = td::solve::minimize(td::jit(mismatch), guess, td::solve::bounds(0.01, 1));
  std::cout << "The viscosity that fits is " << best.x.item<double>() << ".\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return EXIT_FAILURE;
}
