#include "program/program.hpp"

#include <functional>
#include <stdexcept>

#include "interpreters/recorder.hpp"
#include "program/replay.hpp"
#include "program/split.hpp"
#include "program/verify.hpp"
#include "support/catch.hpp"
#include "support/deferred_device.hpp"
#include "support/expect.hpp"
#include "transforms/models.hpp"

namespace td = tendril;
using namespace td::testing;
using td::Tensor;
using td::detail::Program;
using td::detail::Tensors;

namespace {

using Unary = std::function<Tensor(const Tensor&)>;

constexpr td::detail::TracerKind kRecording{"recording", false, "read it outside"};

td::detail::Recording record(const Unary& f, const Tensor& like) {
  return td::detail::record(kRecording, [&](const Tensors& x) { return Tensors{f(x[0])}; },
                            {td::backend::spec_of(like)});
}

/// Records `f` at each call, and runs the recording in its place.
Unary recorded(const Unary& f) {
  return [f](const Tensor& x) {
    auto [program, inputs] = record(f, x);
    inputs.insert(inputs.begin(), x);
    return td::detail::replay(program, inputs)[0];
  };
}

Tensor cubic(const Tensor& x) { return td::sum(x * x * x + x); }

}  // namespace

TEST_CASE("a program lists its calls and runs without its function") {
  const Program program =
      record([](const Tensor& x) { return td::sum(x * x + 1, 0); }, td::ones({3})).program;
  CHECK(program.to_string() ==
        "inputs %0\n"
        "%2 = constant float32 []\n"
        "%1 = multiply(%0, %0)\n"
        "%3 = add(%1, %2)\n"
        "%4 = sum(%3, axes=[0], keepdims=false)\n"
        "outputs %4\n");
  expect_values(td::detail::replay(program, {td::tensor({1.f, 2.f, 3.f})})[0], {}, {17});
  expect_values(td::detail::replay(program, {td::zeros({3})})[0], {}, {3});
  check_throws<td::ShapeError>([&] { return td::detail::replay(program, {td::ones({4})}); },
                               {"[4]", "[3]"});
}

TEST_CASE("a program nests with every transform in either order, on any device") {
  const Tensor x =
      td::tensor({1.f, 2.f}).to(GENERATE(as<td::Device>{}, td::cpu, deferred_device()));
  expect_values(td::grad(recorded(cubic))(x), {2}, {4, 13});
  expect_values(recorded(td::grad(cubic))(x), {2}, {4, 13});
  expect_values(td::jvp(recorded(cubic), x, x).second, {}, {30});
  expect_values(recorded(td::jacfwd(cubic))(x), {2}, {4, 13});
  expect_values(td::vmap(recorded(cubic))(x), {2}, {2, 10});
  expect_values(recorded(td::vmap(cubic))(x), {2}, {2, 10});
  expect_values(td::vmap(td::grad(recorded(td::grad(recorded(cubic)))))(x), {2}, {6, 12});
}

TEST_CASE("a captured tracer becomes an extra input") {
  const auto f = [](const Tensor& w) {
    const Unary scale = [&](const Tensor& x) { return x * w * w; };
    CHECK(record(scale, w).captures.size() == 1);
    return recorded(scale)(td::tensor(5.0));
  };
  expect_values(td::grad(f)(3.0), {}, {30});
  expect_values(td::vmap(f)(td::tensor({1.0, 2.0})), {2}, {5, 20});
}

TEST_CASE("a custom rule survives recording") {
  const Unary f = td::custom_vjp([](const Tensor& x) { return std::pair(x, x); },
                                 [](const Tensor& x, const Tensor& d) { return 7 * x * d; });
  expect_values(td::grad(recorded(f))(2.0), {}, {14});
  expect_values(td::grad(td::grad(recorded(f)))(2.0), {}, {7});
}

TEST_CASE("a recorded tensor has no value to read, and cannot decide a shape") {
  const Tensor x = td::ones({2});
  check_throws<td::TransformError>(
      [&] { return record([](const Tensor& t) { return t[0] ? t : -t; }, x); },
      {"recording", "read it outside"});
  check_throws<td::TransformError>(
      [&] { return record([](const Tensor& t) { return t[t > 0]; }, x); }, {"depends on the data"});
}

TEST_CASE("the verifier names the pass that broke a program") {
  const Program program = record(cubic, td::ones({3})).program;
  CHECK_NOTHROW(td::detail::verified("test", program));
  Program reordered = program;
  std::swap(reordered.steps[0], reordered.steps[1]);
  check_throws<std::logic_error>([&] { return td::detail::verified("shuffle", reordered); },
                                 {"shuffle", "read before"});
  Program repeated = program;
  repeated.steps.push_back(program.steps[0]);
  check_throws<std::logic_error>([&] { return td::detail::verified("copy", repeated); }, {"twice"});
}

TEST_CASE("split leaves in the second part only what depends on the varying inputs") {
  const td::backend::Spec spec = td::backend::spec_of(td::ones({2}));
  const Program program =
      td::detail::record(kRecording, [](const Tensors& x) { return Tensors{x[0] * td::exp(x[1])}; },
                         {spec, spec})
          .program;
  const td::detail::Split& parts = td::detail::split(program, 1);
  CHECK(parts.fixed->to_string() == "inputs %1\n%2 = exp(%1)\noutputs %2\n");
  CHECK(parts.rest->to_string() == "inputs %0, %1, %2\n%3 = multiply(%0, %2)\noutputs %3\n");
}
