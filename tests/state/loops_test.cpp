// Variables in the carry and the outputs of loops.

#include <functional>

#include <tendril/transforms.hpp>

#include "state/models.hpp"
#include "support/catch.hpp"
#include "support/expect.hpp"

namespace tendril::testing {
namespace {

using Unary = std::function<Tensor(const Tensor&)>;

struct Layer {
  Param w;
  Cache kept{};
};

}  // namespace

TEST_CASE("a capture of the first carry keeps its value when the body replaces the Variables") {
  const Unary scanned = [](const Tensor& x) {
    const Layer first{x};
    const auto step = [&](const Layer& now) {
      return std::pair(Layer{now.w.value() + first.w.value()}, none);
    };
    return scan(step, first, length(4)).first.w.value();
  };
  const Unary looped = [](const Tensor& x) {
    const Layer first{x};
    return while_loop([&](const Layer& now) { return now.w.value() < 4.5 * first.w.value(); },
                      [&](const Layer& now) { return Layer{now.w.value() + first.w.value()}; },
                      first)
        .w.value();
  };
  for (const Unary& f : {scanned, looped, Unary(jit(scanned)), Unary(jit(looped))}) {
    expect_values(f(tensor(2.f)), {}, {10});
    expect_values(grad(f)(tensor(2.f)), {}, {5});
    expect_values(vmap(f)(tensor({1.f, 2.f})), {2}, {5, 10});
  }
}

TEST_CASE("a carry that replaces tied Variables keeps them tied") {
  const Unary f = [](const Tensor& x) {
    const Param w{x};
    const auto step = [&](const std::pair<Param, Param>& now) {
      CHECK(now.first.is_same(now.second));
      const Param next{now.second.value() + w.value()};
      return std::pair(std::pair(next, tied(next)), none);
    };
    const auto [a, b] = scan(step, std::pair(w, tied(w)), length(3)).first;
    CHECK(a.is_same(b));
    return a.value();
  };
  expect_values(f(tensor(1.f)), {}, {4});
  expect_values(jit(f)(tensor(1.f)), {}, {4});
}

TEST_CASE("scan stacks the Variables of a carry that is also its output") {
  const auto history_of = [](const auto& step) -> Unary {
    return [step](const Tensor& x) {
      const auto [last, all] = scan(step, Layer{x}, length(3));
      CHECK(last.w.value().ndim() == 0);
      CHECK_FALSE(all.kept.has_value());
      return all.w.value();
    };
  };
  const Unary replaced = history_of([](const Layer& now) {
    const Layer next{2 * now.w.value()};
    return std::pair(next, next);
  });
  const Unary written = history_of([](const Layer& now) {
    now.w.set(2 * now.w.value());
    return std::pair(now, now);
  });
  const Unary before =
      history_of([](const Layer& now) { return std::pair(Layer{2 * now.w.value()}, now); });
  for (const Unary& f : {replaced, written, Unary(jit(replaced)), Unary(jit(written))}) {
    expect_values(f(tensor(1.f)), {3}, {2, 4, 8});
  }
  expect_values(before(tensor(1.f)), {3}, {1, 2, 4});
  expect_values(jit(before)(tensor(1.f)), {3}, {1, 2, 4});
}

TEST_CASE("scan gives a Variable of xs as itself") {
  const Layer layers{tensor({1.f, 2.f})};
  const auto step = [](None, const Layer& layer) { return std::pair(none, layer); };
  CHECK(scan(step, none, layers).second.w.is_same(layers.w));
}

TEST_CASE("a recorded scan gives a first value to a captured Variable that it only writes") {
  const Intermediate seen;
  const Unary f = jit([&](const Tensor& x) {
    const auto step = [&](const Tensor& now) { return seen.set(now), std::pair(now + 1, none); };
    return scan(step, x, length(3)).first;
  });
  expect_values(f(tensor(1.f)), {}, {4});
  expect_values(seen.value(), {}, {3});

  seen.reset();
  const auto maybe = [&](const Tensor& x) { cond(x > 0, [&] { seen.set(x); }, [] {}); };
  check_throws<ShapeError>([&] { jit(maybe)(tensor(1.f)); },
                           {"a captured Intermediate is without a value"});
}

TEST_CASE("a Variable without a value stays so through a branch or loop under vmap") {
  const auto make = [](const Tensor& x) { return Layer{x}; };
  const auto doubled = [](const Layer& now) { return Layer{2 * now.w.value()}; };
  const Layer found = vmap([&](const Tensor& x) {
    return while_loop([](const Layer& now) { return now.w.value() < 4; }, doubled,
                      cond(x > 2, make, make, x));
  })(tensor({1.f, 3.f}));
  expect_values(found.w.value(), {2}, {4, 6});
  CHECK_FALSE(found.kept.has_value());
}

TEST_CASE("cond takes a Flag, which jit watches") {
  Flag negate = false;
  const Unary f = jit([&](const Tensor& x) { return cond(negate, negative, square, x); });
  expect_values(f(tensor(3.f)), {}, {9});
  negate = true;
  expect_values(f(tensor(3.f)), {}, {-3});
}

}  // namespace tendril::testing
