#include <algorithm>

#include <tendril/backend.hpp>
#include <tendril/tendril.hpp>

#include "support/catch.hpp"
#include "support/deferred_device.hpp"
#include "support/expect.hpp"

namespace td = tendril;
using namespace td::testing;
using td::Tensor;

TEST_CASE("work on a device waits until a value is read") {
  const td::Device device = deferred_device();
  const Tensor x = td::tensor({{1.f, 2.f}, {3.f, 4.f}}).to(device);
  td::synchronize(device);
  td::metrics::reset();
  const Tensor y = td::sum(x * td::transpose(x) + x, 0);
  CHECK(y.device() == device);
  CHECK(queued_work(device) >= 3);
  CHECK(td::metrics::counter("deferred::multiply") == 1);
  CHECK(td::metrics::counter("deferred::add") == 1);
  CHECK(td::metrics::counter("deferred::sum") == 1);
  CHECK(td::metrics::fallback_ops().empty());
  expect_values(y, {2}, {11, 28});
  CHECK(queued_work(device) == 0);
}

TEST_CASE("an op without a kernel runs on the CPU, is counted, and returns to the device") {
  const Tensor x = td::tensor({1.f, 4.f, 9.f, 16.f}).to(deferred_device());
  td::metrics::reset();
  const Tensor roots = td::sqrt(x(td::slice(td::none, td::none, -2)));
  CHECK(roots.device() == deferred_device());
  CHECK(td::metrics::counter("fallback::sqrt") == 1);
  CHECK(td::metrics::fallback_ops() == std::vector<std::string>{"sqrt"});
  expect_values(roots, {2}, {4, 2});
}

TEST_CASE("a fused op without a kernel uses its definition") {
  const Tensor x = td::tensor({0.f, 0.f, 0.f, 0.f}).to(deferred_device());
  td::metrics::reset();
  expect_values(td::softmax(x), {4}, {0.25, 0.25, 0.25, 0.25});
  CHECK(td::metrics::counter("fallback::softmax") == 0);
  CHECK(td::metrics::counter("deferred::sum") == 1);
}

TEST_CASE("a gradient lands on the device of its argument, across copies") {
  const td::Device device = deferred_device();
  const auto loss = [](const std::vector<Tensor>& x) {
    return td::sum(x[0] * x[0] * 3).to(td::cpu) + td::sum(x[1].to(deferred_device(1))).to(td::cpu);
  };
  const Tensor x = td::tensor({1.f, 2.f});
  const std::vector<Tensor> gradient = td::grad(loss)(std::vector{x.to(device), x, x.to(device)});
  CHECK(gradient[0].device() == device);
  CHECK(gradient[1].device() == td::cpu);
  CHECK(gradient[2].device() == device);
  expect_values(gradient[0], {2}, {6, 12});
  expect_values(gradient[1], {2}, {1, 1});
  expect_values(gradient[2], {2}, {0, 0});
}

TEST_CASE("device memory is freed in stream order, and views keep it alive") {
  const td::Device device = deferred_device(1);
  td::synchronize(device);
  const std::size_t before = allocated_bytes(device);
  Tensor row = td::to(std::vector{td::ones({4, 8})}, device)[0][3];
  td::synchronize(device);
  CHECK(allocated_bytes(device) == before + 128);
  const Tensor total = td::sum(row);
  row = Tensor();
  CHECK(total.item<int>() == 8);
  CHECK(allocated_bytes(device) == before + 4);
}

TEST_CASE("misused devices are named in the error") {
  const Tensor x = td::ones({2});
  const Tensor there = x.to(deferred_device(1));
  check_throws<td::DeviceError>([&] { return x + there; }, {"add", "cpu", "deferred:1", ".to("});
  check_throws<td::DeviceError>([] { return td::cuda(200); }, {"cuda:200", "cpu"});
  check_throws<td::DeviceError>([] { return deferred_device(2); }, {"deferred:2", "deferred:1"});
  check_throws<td::ValueError>([] { td::backend::register_module(nullptr); }, {"null"});
  CHECK(std::ranges::count(td::devices(), deferred_device(1)) == 1);
  CHECK(td::devices().front() == td::cpu);
}
