// A plug-in that uses Tendril's thread-local state on two threads.

#include <future>

#include <tendril/tendril.hpp>

namespace td = tendril;

namespace {

bool differentiates_in(td::DType dtype) {
  const auto f = [](const td::Tensor& x) { return td::sum(x * x); };
  const td::Tensor slope = td::grad(f)(td::ones({100'000}) * 1.5);
  return slope.dtype() == dtype && td::allclose(slope, 3);
}

}  // namespace

extern "C" bool plugin_works() {
  const td::DefaultDtype on_this_thread(td::float64);
  return std::async(std::launch::async, differentiates_in, td::float32).get() &&
         differentiates_in(td::float64) && td::allclose(td::linalg::det(2 * td::eye(3)), 8);
}
