// A Python module with a jitted simulation of a damped pendulum, and its gradient. fit.py makes the
// two a function that PyTorch can differentiate.

#include <cstdint>
#include <tuple>
#include <utility>

#include <pybind11/pybind11.h>

#include <tendril/interop/pybind11.hpp>
#include <tendril/tendril.hpp>

namespace py = pybind11;
namespace td = tendril;
using td::Tensor;

namespace {

struct State {
  Tensor angle, speed;
};

/// The angle after each step. The parameters are the stiffness and the damping.
Tensor simulate(const Tensor& parameters, const Tensor& start, std::int64_t steps) {
  constexpr double kStep = 0.01;  // s
  const auto step = [&](const State& now) {
    const Tensor pull = parameters[0] * td::sin(now.angle) + parameters[1] * now.speed;
    const Tensor speed = now.speed - kStep * pull;
    const Tensor angle = now.angle + kStep * speed;
    return std::pair(State{angle, speed}, angle);
  };
  return td::scan(step, State{start, td::zeros_like(start)}, steps).second;
}

/// The gradients of a loss by the parameters and the start, given its gradient by the angles.
std::tuple<Tensor, Tensor> pull_back(const Tensor& parameters, const Tensor& start,
                                     const Tensor& d_angles) {
  const auto angles = [&](const Tensor& p, const Tensor& s) {
    return simulate(p, s, d_angles.shape()[0]);
  };
  const auto [result, pullback] = td::vjp(angles, parameters, start);
  return pullback(d_angles);
}

}  // namespace

PYBIND11_MODULE(pendulum, module) {
  // pybind11 reads the types from a signature, which a jitted function does not have.
  module.def(
      "simulate",
      [jitted = td::jit(simulate)](const Tensor& parameters, const Tensor& start,
                                   std::int64_t steps) { return jitted(parameters, start, steps); },
      py::arg("parameters"), py::arg("start"), py::arg("steps"),
      py::call_guard<py::gil_scoped_release>());
  module.def(
      "pull_back",
      [jitted = td::jit(pull_back)](const Tensor& parameters, const Tensor& start,
                                    const Tensor& d_angles) {
        return jitted(parameters, start, d_angles);
      },
      py::arg("parameters"), py::arg("start"), py::arg("d_angles"),
      py::call_guard<py::gil_scoped_release>());
}
