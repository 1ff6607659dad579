// Fits a line to data with gross outliers. vmap(grad) gives every example its own gradient in one
// vectorised pass, and clipping each one bounds the say that any example has.

#include <cstdlib>
#include <exception>
#include <iostream>
#include <limits>

#include <tendril/tendril.hpp>

#include "command_line.hpp"

namespace td = tendril;
using td::Tensor;

namespace {

struct Line {
  Tensor weights, bias;
};

/// The loss of one example.
Tensor loss(const Line& line, const Tensor& x, const Tensor& y) {
  return td::square(td::matmul(x, line.weights) + line.bias - y);
}

/// One example's gradient, scaled down to a norm of at most `limit`.
Line clipped_gradient(const Line& line, const Tensor& x, const Tensor& y, double limit) {
  const auto [gradient, unravel] = td::ravel(td::grad(loss)(line, x, y));
  const Tensor norm = td::sqrt(td::sum(td::square(gradient)));
  return unravel(gradient * td::minimum(1, limit / norm));
}

Line train(const Tensor& x, const Tensor& y, double limit) {
  const auto each_gradient = td::vmap(clipped_gradient, td::in_axes(td::none, 0, 0, td::none));
  const auto descend = [](const Tensor& p, const Tensor& each) {
    return p - 0.1 * td::mean(each, 0);
  };
  Line line{td::zeros({x.shape()[1]}), td::zeros({})};
  for (int step = 0; step < 300; ++step) {
    line = td::tree::map(descend, line, each_gradient(line, x, y, limit));
  }
  return line;
}

bool compare() {
  constexpr int kExamples = 512;
  const auto [input_key, noise_key, outlier_key] = td::random::split<3>(td::random::key(0));
  const Line truth{td::tensor({2.f, -1.f, 0.5f}), td::tensor(1.f)};
  const Tensor x = td::random::normal(input_key, {kExamples, 3});
  const Tensor clean =
      td::matmul(x, truth.weights) + truth.bias + 0.1 * td::random::normal(noise_key, {kExamples});
  const Tensor y = td::where(td::random::uniform(outlier_key, {kExamples}) < 0.05, 100, clean);

  const auto report = [&](const char* label, const Line& line) {
    const Tensor error = td::max(td::abs(td::ravel(line).first - td::ravel(truth).first));
    std::cout << label << "weights " << line.weights << ", bias " << line.bias << '\n';
    return error.item<double>();
  };
  report("true:     ", truth);
  const double plain = report("plain:    ", train(x, y, std::numeric_limits<double>::infinity()));
  const double clipped = report("clipped:  ", train(x, y, 1));
  return clipped < plain / 10;
}

}  // namespace

int main(int argc, char** argv) try {
  const td::DefaultDevice device(
      parse_command_line(argc, argv, "fits a line to data with outliers"));
  return compare() ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return EXIT_FAILURE;
}
