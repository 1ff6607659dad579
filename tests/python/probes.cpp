// A Python module whose functions show what the casters of <tendril/interop/pybind11.hpp> do.

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include <pybind11/functional.h>

#include <tendril/interop/pybind11.hpp>
#include <tendril/nn.hpp>
#include <tendril/solve.hpp>
#include <tendril/tendril.hpp>

namespace py = pybind11;
namespace td = tendril;
using td::Tensor;

namespace {

using Nested = std::tuple<std::vector<Tensor>, std::map<std::string, std::array<Tensor, 1>>,
                          std::optional<Tensor>, std::unordered_map<int, Tensor>>;
using Callback = std::function<Tensor(Tensor)>;

struct Holder {
  Tensor kept;
};

struct OwnError : td::ValueError {
  using ValueError::ValueError;
};

std::uintptr_t address(const Tensor& x) {
  return reinterpret_cast<std::uintptr_t>(td::backend::data(x));
}

void define_memory(py::module_& module) {
  module.def("address", address);
  module.def("addresses", [](const Nested& nested) {
    const auto& [list, dict, optional, table] = nested;
    return std::vector{address(list.at(0)), address(dict.at("a")[0]), address(optional.value()),
                       address(table.at(1))};
  });
  module.def("identity", [](const Tensor& x) { return x; });
  module.def("nested_identity", [](const Nested& nested) { return nested; });
  module.def("add_in_place", [](Tensor x) { return x += 1; });
  module.def("undefined", [] { return Tensor(); });
  module.def("fresh", [] {
    std::vector<Tensor> made{td::arange(1000) * 2};
    const std::uintptr_t where = address(made[0]);
    return std::pair(std::move(made), where);
  });
  py::class_<Holder>(module, "Holder")
      .def(py::init<Tensor>())
      .def(py::init([](const std::vector<Tensor>& list) { return Holder{list.at(0)}; }))
      .def_readwrite("kept", &Holder::kept);
  module.def("kind", [](const Tensor& /*x*/) { return "tensor"; });
  module.def("kind", [](const py::object& /*x*/) { return "other"; });
}

void define_callbacks(py::module_& module) {
  module.def("call_twice", [](const Callback& f, const Tensor& x) {
    const Tensor first = f(x);
    return std::pair(first, f(first));
  });
  module.def("grad_of", [](const Callback& f, const Tensor& x) { return td::grad(f)(x); });
  module.def(
      "call_under_jit",
      [](const Callback& f, const Tensor& x) {
        return td::jit([&](const Tensor& y) { return td::pure_callback(f, y, y * 2) + 1; })(x);
      },
      py::call_guard<py::gil_scoped_release>());
}

/// These reach threads, BLAS, oneDNN and the types that a module shares with the library, of which
/// a module with hidden symbols has its own copies.
void define_work(py::module_& module) {
  const py::call_guard<py::gil_scoped_release> unlocked;
  module.def("matmul", [](const Tensor& a, const Tensor& b) { return td::matmul(a, b); }, unlocked);
  module.def(
      "solve", [](const Tensor& a, const Tensor& b) { return td::linalg::solve(a, b); }, unlocked);
  module.def("decay_slope", [](const Tensor& rate) {
    const auto end = [](const Tensor& k) {
      const auto f = [&](const Tensor& /*t*/, const Tensor& y) { return -k * y; };
      return td::solve::ode(f, td::tensor(1.0), td::tensor({0.0, 1.0})).end;
    };
    return td::grad(end)(rate);
  });
  module.def("train", [](const Tensor& x, const Tensor& y) {
    td::Rngs rngs(0);
    td::nn::Linear model(x.shape()[1], 1, rngs);
    td::optim::SGD optimizer(model, {.learning_rate = 0.2});
    const auto loss = [&](const td::nn::Linear& m) { return td::mean(td::square(m(x) - y)); };
    auto step = td::jit([&] { optimizer.update(model, td::grad(loss)(model)); });
    for (int i = 0; i < 300; ++i) {
      step();
    }
    return model(x);
  });
}

void define_errors(py::module_& module) {
  module.def("zeros", [](std::int64_t size) { return td::zeros({size}); });
  module.def("element", [](const Tensor& x, std::int64_t index) { return x[index]; });
  module.def("invert_bits", [](const Tensor& x) { return ~x; });
  module.def("load", [](const std::string& path) { return td::io::load_npy(path); });
  py::register_exception<OwnError>(module, "OwnError");
  module.def("throw_own_error", [] { throw OwnError("own"); });
}

}  // namespace

PYBIND11_MODULE(probes, module) {
  define_memory(module);
  define_callbacks(module);
  define_work(module);
  define_errors(module);
}
