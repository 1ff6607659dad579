// The steps of docs/op-lowering.md for a device: find a fallback, write a kernel, and test it.

#include <exception>
#include <iostream>
#include <stdexcept>

#include <tendril/backend.hpp>
#include <tendril/tendril.hpp>

#include "toy.hpp"

namespace td = tendril;

namespace {

td::Tensor model(const td::Tensor& x) { return td::tanh(x * x); }

void require_close(const td::Tensor& actual, const td::Tensor& expected) {
  if (!td::allclose(actual.to(td::cpu), expected)) {
    throw std::runtime_error("got " + to_string(actual) + ", not " + to_string(expected));
  }
}

void find_fallbacks(td::Device device) {
  const td::Tensor x = td::linspace(-2, 2, 1024).to(device);
  td::metrics::reset();
  const td::Tensor y = model(x);
  std::cout << td::metrics::report();
}

void test_kernels(td::Device device) {
  const td::Tensor x = td::linspace(-2, 2, 1024);
  const td::metrics::CounterWatch watch;
  require_close(model(x.to(device)), model(x));
  watch.expect_changed("toy::multiply");
  watch.expect_changed("toy::tanh");
  watch.expect_unchanged("fallback::*");
}

}  // namespace

int main() {
  try {
    toy::register_device();
    const td::Device device = td::backend::find_device("toy");
    find_fallbacks(device);
    toy::register_kernels();
    test_kernels(device);
    std::cout << "\nThe kernels pass their tests.\n";
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
