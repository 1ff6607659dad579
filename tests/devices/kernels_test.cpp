#include <algorithm>

#include <tendril/backend.hpp>
#include <tendril/transforms/grad.hpp>

#include "support/catch.hpp"
#include "support/deferred_device.hpp"
#include "support/expect.hpp"

namespace td = tendril;
namespace backend = td::backend;
using namespace td::testing;
using backend::Call;
using td::Tensor;

namespace {

/// A wrong answer, which shows whose kernel ran.
template <int Value>
void fill(const Call& /*call*/, std::span<Tensor> outputs) {
  const Tensor& out = outputs[0];
  const std::vector<float> values(static_cast<std::size_t>(out.size()), Value);
  if (out.device() == td::cpu) {
    std::ranges::copy(values, static_cast<float*>(backend::data(out)));
  } else {
    backend::module_of(out.device())
        .upload(out.device().index(), backend::data(out), values.data(),
                values.size() * sizeof(float));
  }
}

bool is_pair(const Call& call) { return call[0].size() == 2; }

class Registered {
 public:
  Registered(std::string_view module, std::string_view op, backend::Kernel kernel,
             backend::Accepts accepts = nullptr)
      : module_(module), op_(op) {
    backend::register_kernel(module, op, kernel, accepts);
  }
  Registered(const Registered&) = delete;
  Registered& operator=(const Registered&) = delete;
  ~Registered() { backend::unregister_kernels(module_, op_); }

 private:
  std::string_view module_;
  std::string_view op_;
};

}  // namespace

TEST_CASE("a registered CPU kernel takes the calls that it accepts, on every path") {
  const Tensor x = td::tensor({1.f, 2.f});
  const td::metrics::CounterWatch watch;
  {
    const Registered kernel("cpu", "add", fill<7>, is_pair);
    expect_values(x + x, {2}, {7, 7});
    expect_values(x + 1, {2}, {7, 7});
    expect_values(td::flip(x) + x, {2}, {7, 7});
    const auto loss = [](const Tensor& at) { return td::sum(at + 1); };
    expect_values(td::value_and_grad(loss)(x).first, {}, {14});
    expect_values(td::ones({3}) + 1, {3}, {2, 2, 2});
    expect_values(x * x, {2}, {1, 4});
  }
  expect_values(x + x, {2}, {2, 4});
  CHECK(watch.changed() == std::vector<td::metrics::Counter>{{"cpu::add", 4}});
}

TEST_CASE("a registered CPU kernel replaces the library's convolution") {
  const Registered kernel("cpu", "conv", fill<7>);
  const Tensor y = td::conv2d(td::ones({8, 32, 32, 16}), td::ones({3, 3, 16, 32}));
  CHECK(td::all(y == 7));
}

TEST_CASE("a registered kernel ends a fallback, and goes before the module's own") {
  const Tensor here = td::tensor({1.f, 4.f});
  const Tensor x = here.to(deferred_device(1));
  const Registered root("deferred", "sqrt", fill<7>);
  const Registered all("deferred", "add", fill<8>);
  const Registered pairs("deferred", "add", fill<9>, is_pair);
  const td::metrics::CounterWatch watch;
  expect_values(td::sqrt(x), {2}, {7, 7});
  expect_values(x + x, {2}, {9, 9});
  expect_values(x[0] + x[1], {}, {8});
  expect_values(td::sqrt(here), {2}, {1, 2});
  CHECK(watch.changed() ==
        std::vector<td::metrics::Counter>{{"deferred::add", 2}, {"deferred::sqrt", 1}});
}

TEST_CASE("a fallback runs the registered CPU kernel") {
  const Registered kernel("cpu", "sqrt", fill<7>);
  expect_values(td::sqrt(td::ones({2}).to(deferred_device())), {2}, {7, 7});
}

TEST_CASE("a registered kernel is never given its input to write over") {
  const Registered kernel("cpu", "exp", [](const Call& call, std::span<Tensor> outputs) {
    CHECK(backend::data(call[0]) != backend::data(outputs[0]));
    fill<7>(call, outputs);
  });
  expect_values(td::exp(td::ones({2})), {2}, {7, 7});
}

TEST_CASE("a kernel that could never run is refused") {
  check_throws<td::ValueError>([] { backend::register_kernel("cpu", "ad", fill<0>); },
                               {"\"ad\"", "primitives()"});
  check_throws<td::DeviceError>([] { backend::register_kernel("tpu", "add", fill<0>); }, {"tpu"});
  check_throws<td::ValueError>([] { backend::register_kernel("cpu", "add", nullptr); }, {"null"});
  check_throws<td::ValueError>([] { backend::register_kernel("cpu", "transpose", fill<0>); },
                               {"transpose", "view"});
}
