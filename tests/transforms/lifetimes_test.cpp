#include <functional>
#include <memory>
#include <vector>

#include <tendril/tendril.hpp>

#include "support/catch.hpp"
#include "support/expect.hpp"

namespace tendril::testing {
namespace {

/// Tells a callback whether the object that it points into still exists, without touching it.
struct Life {
  Life() = default;
  Life(const Life& /*other*/) {}
  Life& operator=(const Life&) = delete;
  ~Life() { *alive = false; }

  std::shared_ptr<bool> alive = std::make_shared<bool>(true);
};

}  // namespace
}  // namespace tendril::testing

template <>
struct tendril::tree::Node<tendril::testing::Life> {
  static constexpr bool is_static = true;
  static bool equal(const testing::Life& /*a*/, const testing::Life& /*b*/) { return true; }
};

namespace tendril::testing {
namespace {

using Function = std::function<Tensor(const Tensor&)>;

std::pair<Tensor, None> saving_nothing(const Tensor& x) { return {x, none}; }

struct Scaled {
  Param w{ones({2})};
  Static<double> factor = 3.0;
  Life life{};

  Tensor with_vjp() const {
    return sum(custom_vjp(saving_nothing, [this, alive = life.alive](None, const Tensor& d) {
      REQUIRE(*alive);
      return d * factor;
    })(w.value()));
  }

  Tensor reading_its_weight() const {
    return sum(custom_vjp(saving_nothing,
                          [this](None, const Tensor& d) { return d * w.value(); })(w.value()));
  }
};

/// The identity, with a rule that triples the derivative by way of a local variable.
Tensor tripled(const Tensor& x) {
  const Tensor factor = tensor(3.f);
  const Life life;
  const auto rule = [&factor, alive = life.alive](const Tensor& at, const Tensor& dx) {
    REQUIRE(*alive);
    return std::pair(at, dx * factor);
  };
  return sum(custom_jvp([](const Tensor& at) { return at; }, rule)(x));
}

}  // namespace

TEST_CASE("a backward rule may refer to an argument of any enclosing transform") {
  const auto loss = [](const Scaled& model) { return model.with_vjp(); };
  expect_values(grad(loss)(Scaled()).w.value(), {2}, {3, 3});
  expect_values(grad(remat(loss))(Scaled()).w.value(), {2}, {3, 3});
  expect_values(grad(jit(loss))(Scaled()).w.value(), {2}, {3, 3});
  const auto pullback = vjp(loss, Scaled()).second;
  expect_values(pullback(1).w.value(), {2}, {3, 3});

  const auto jitted = jit(grad(loss));
  const std::vector<Scaled> models(2);
  for (const Scaled& model : models) {
    expect_values(jitted(model).w.value(), {2}, {3, 3});
  }
  CHECK(jitted.cache_size() == 1);
}

TEST_CASE("a gradient hook may refer to an argument") {
  Tensor seen;
  const auto loss = [&](const Scaled& model) {
    return sum(hook_grad(model.w.value(), [&, alive = model.life.alive](const Tensor& d) {
      REQUIRE(*alive);
      seen = d * model.factor;
    }));
  };
  static_cast<void>(grad(loss)(Scaled()));
  expect_values(seen, {2}, {3, 3});
  seen = Tensor();
  static_cast<void>(jit(grad(loss))(Scaled()));
  expect_values(seen, {2}, {3, 3});
}

TEST_CASE("a rule that outlives a recording cannot read the Variables of its first call") {
  const auto loss = [](const Scaled& model) { return model.reading_its_weight(); };
  expect_values(grad(loss)(Scaled{tensor({2.f, 5.f})}).w.value(), {2}, {2, 5});
  check_throws<TransformError>([&] { return grad(jit(loss))(Scaled()); },
                               {"Param", "jit", "has ended"});
}

TEST_CASE("the rule of a custom_jvp may refer to local variables") {
  for (const Function& gradient : {Function(grad(tripled)), Function(jacfwd(tripled)),
                                   Function(grad(jit(tripled))), Function(jacfwd(jit(tripled))),
                                   Function(jit(grad(tripled))), Function(grad(remat(tripled)))}) {
    expect_values(gradient(ones({2})), {2}, {3, 3});
  }
}

TEST_CASE("the rule of a custom_jvp may capture a value that vmap traces") {
  const auto scaled = [](const Tensor& c, const Tensor& x) {
    return custom_jvp(
        [c](const Tensor& y) { return c * y; },
        [c](const Tensor& y, const Tensor& dy) { return std::pair(c * y, c * dy); })(x);
  };
  const auto loss = [&](const Tensor& x) { return sum(vmap(scaled)(tensor({2.f, 3.f}), x)); };
  for (const Function& gradient :
       {Function(grad(loss)), Function(jacfwd(loss)), Function(grad(jit(loss)))}) {
    expect_values(gradient(ones({2})), {2}, {2, 3});
  }
}

}  // namespace tendril::testing
