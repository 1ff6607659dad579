#include <tendril/backend.hpp>
#include <tendril/tendril.hpp>

#include "support/catch.hpp"
#include "support/expect.hpp"

namespace td = tendril;
using namespace td::backend;
using namespace td::testing;
using td::Tensor;

namespace {

struct Power {
  int exponent = 1;
  td::Shape unused{};
  bool operator==(const Power&) const = default;
};

/// A user's primitive with two outputs, and a definition in place of every rule.
constexpr Primitive kPowerAndSum{
    .name = "power_and_sum",
    .definition =
        [](const Call& call, std::span<Tensor> outputs) {
          outputs[0] = td::pow(call[0], call.attributes.as<Power>().exponent);
          outputs[1] = td::sum(call[0]);
        },
};

Tensor cube_plus_sum(const Tensor& x) {
  std::array<Tensor, 2> outputs;
  dispatch({kPowerAndSum, std::array{Input(x)}, Power{3}}, outputs);
  return td::sum(outputs[0]) + outputs[1];
}

/// Doubles one float32, and has no rules.
constexpr Primitive kTwice{
    .name = "twice",
    .infer = [](const Call& call, std::span<Spec> outputs) { outputs[0] = spec_of(call[0]); },
    .kernel =
        [](const Call& call, std::span<Tensor> outputs) {
          *static_cast<float*>(data(outputs[0])) = 2 * *static_cast<float*>(data(call[0]));
        },
};

}  // namespace

TEST_CASE("a definition serves every transform") {
  const Tensor x = td::tensor({1.0, 2.0});
  expect_values(cube_plus_sum(x), {}, {12});
  expect_values(td::grad(cube_plus_sum)(x), {2}, {4, 13});
  expect_values(td::jacfwd(cube_plus_sum)(x), {2}, {4, 13});
  expect_values(td::vmap(cube_plus_sum)(x), {2}, {2, 10});
}

TEST_CASE("a missing or wrong rule is an error that names the primitive") {
  Primitive twice = kTwice;
  const auto f = [&](const Tensor& x) { return dispatch(twice, {x}); };
  expect_values(f(td::tensor(3.f)), {}, {6});
  check_throws<td::TransformError>([&] { return td::grad(f)(3.f); }, {"twice", "reverse rule"});
  check_throws<td::TransformError>([&] { return td::jvp(f, 3.f, 1.f); }, {"twice", "forward rule"});
  check_throws<td::TransformError>([&] { return td::vmap(f)(td::ones({2})); },
                                   {"twice", "batching"});
  twice.vjp = [](Backward& rule) { rule.add_cotangent(0, td::ones({5})); };
  twice.jvp = [](Forward& rule) { rule.set_tangent(0, td::ones({5})); };
  twice.batch = [](Batch& rule) { rule.set_output(0, td::ones({5})); };
  check_throws<td::TransformError>([&] { return td::grad(f)(3.f); }, {"twice", "[5]"});
  check_throws<td::TransformError>([&] { return td::jvp(f, 3.f, 1.f); }, {"twice", "[5]"});
  check_throws<td::TransformError>([&] { return td::vmap(f)(td::ones({2})); }, {"twice", "size 2"});
}

TEST_CASE("a primitive joins generated code only through a definition that fits it") {
  Primitive twice = kTwice;
  const auto run = [&] {
    const auto step = [&](const Tensor& x) { return std::pair(dispatch(twice, {x}), td::none); };
    return td::jit([&](const Tensor& x) { return td::scan(step, x, 10).first; })(td::tensor(1.f));
  };
  // The definition differs from the kernel, so the result shows which of them ran.
  twice.definition = [](const Call& call, std::span<Tensor> outputs) { outputs[0] = call[0] + 1; };
  expect_values(run(), {}, {1024});
  twice.lower = lower_by_definition;
  expect_values(run(), {}, {11});

  twice.definition = [](const Call& /*call*/, std::span<Tensor> outputs) {
    outputs[0] = td::ones({5});
  };
  check_throws<td::ValueError>(run, {"twice", "[5]", "infer"});
  twice.definition = nullptr;
  check_throws<td::ValueError>(run, {"twice", "needs a definition"});
}

TEST_CASE("attributes compare, hash and print by their fields") {
  const Power a{2, {4, 5}};
  const Power same{2, {4, 5}};
  const Power other{2, {4, 6}};
  CHECK(Attributes(a) == Attributes(same));
  CHECK(Attributes(a).hash() == Attributes(same).hash());
  CHECK(Attributes(a) != Attributes(other));
  CHECK(Attributes(a).hash() != Attributes(other).hash());
  CHECK(Attributes(a) != Attributes());
  CHECK(Attributes(a).to_string() == "exponent=2, unused=[4, 5]");
  check_throws<td::ValueError>([&] { return Attributes(a).as<ConcatAttributes>(); },
                               {"attributes"});
}
