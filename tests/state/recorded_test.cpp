// Variables under jit, remat and control flow.

#include <functional>
#include <memory>

#include <tendril/transforms.hpp>

#include "state/models.hpp"
#include "support/catch.hpp"
#include "support/expect.hpp"

namespace tendril::testing {
namespace {

using Unary = std::function<Tensor(const Tensor&)>;

class Switched {
 public:
  Tensor operator()(const Tensor& x) const { return (negate ? -x : x) * gain.value(); }

  Flag negate = false;
  Param gain{tensor(2.f)};
  TENDRIL_FIELDS(negate, gain)
};

Tensor call(const Counting& model, const Tensor& x) { return model(x); }

/// Runs a check on a function and then on its jitted form.
void with_and_without_jit(const Unary& f, const std::function<void(const Unary&)>& check) {
  check(f);
  check(jit(f));
}

}  // namespace

TEST_CASE("jit writes to the Variables of whichever model it is given, once") {
  const auto f = jit(call);
  const Counting first;
  const Counting second{.w = tensor({5.f, 6.f})};
  expect_values(f(first, ones({2})), {2}, {2, 3});
  expect_values(f(second, ones({2})), {2}, {5, 6});
  expect_values(f(second, ones({2})), {2}, {5, 6});
  CHECK(f.cache_size() == 1);
  CHECK(first.count() == 1);
  CHECK(second.count() == 2);
}

TEST_CASE("a captured Variable is read afresh and written back on every call") {
  const Counting model;
  const auto step = jit([&](const Tensor& x) {
    model.w.set(model.w.value() - grad(counting_loss)(model, x).w.value());
  });
  step(ones({2}));
  model.w.set(model.w.value() * 10);
  step(ones({2}));
  expect_values(model.w.value(), {2}, {9, 19});
  CHECK(model.count() == 2);
  CHECK(step.cache_size() == 1);

  const auto f = jit([&](const Tensor& x) { return model(x); });
  const auto loss = [&](const Counting& /*same*/) { return sum(f(tensor({3.f, 4.f}))); };
  expect_values(grad(loss)(model).w.value(), {2}, {3, 4});
  model.w.set(tensor({{1.f}, {2.f}}));
  expect_values(f(ones({2})), {2, 2}, {1, 1, 2, 2});
}

TEST_CASE("reassigning a captured model or switching its Flag takes effect") {
  Switched model;
  auto owned = std::make_unique<Switched>();
  int runs = 0;
  const auto inner = jit([&](const Tensor& x) { return ++runs, Switched(model)(x) + (*owned)(x); });
  const auto outer = jit([&](const Tensor& x) { return inner(x); });
  const auto check = [&](double expected) {
    expect_values(inner(ones({})), {}, {expected});
    expect_values(outer(ones({})), {}, {expected});
  };
  check(4);
  model.negate = true;
  check(0);
  model.negate = false;
  check(4);
  CHECK(runs == 2);

  const Switched old = model;
  model = Switched();
  model.gain.set(tensor(5.f));
  check(7);
  owned = std::make_unique<Switched>();
  owned->gain.set(tensor(10.f));
  check(15);
  CHECK(inner.cache_size() == 1);
}

TEST_CASE("an assignment to a captured handle or Flag inside jit happens on every call") {
  Switched model;
  const auto f = jit([&] { model.negate = !model.negate; });
  for (const bool expected : {true, false, true}) {
    f();
    CHECK(model.negate == expected);
  }
}

TEST_CASE("a captured model that jit replaces with a new one gets its values on every call") {
  Param alone{tensor(1.f)};
  std::vector<Param> list{Param{tensor(1.f)}};
  const auto twice = [](const Tensor& w) { return 2 * w; };
  const auto assign = jit([&] { alone = tree::map(twice, alone); });
  const auto replace = jit([&] { list = tree::map(twice, list); });
  const auto nested = jit([&] { replace(); });
  for (int call = 0; call < 3; ++call) {
    assign();
    replace();
    nested();
  }
  expect_values(alone.value(), {}, {8});
  expect_values(list[0].value(), {}, {64});
}

TEST_CASE("how arguments and captures share cells is part of the signature") {
  const Switched target;
  const Switched other;
  other.gain.set(tensor(7.f));
  const auto gap = [&](const Switched& m) {
    m.gain.set(m.gain.value() + 1);
    return m(ones({})) - target(ones({}));
  };
  const auto f = jit(gap);
  expect_values(f(target), {}, {0});
  expect_values(f(other), {}, {5});
  expect_values(f(target), {}, {0});
  const auto g = jit(gap);
  expect_values(g(other), {}, {5});
  expect_values(g(target), {}, {0});
  expect_values(g(Switched()), {}, {-2});
  CHECK(g.cache_size() == 2);

  const auto h = jit([](const Cache& a, const Cache& b) { return a.set(ones({})), b.value(); });
  const Cache cache{zeros({})};
  expect_values(h(cache, Cache{zeros({})}), {}, {0});
  expect_values(h(cache, cache), {}, {1});
}

TEST_CASE("jit returns an argument's cell as itself and a new cell afresh") {
  const auto f = jit([](const Cache& c) { return std::pair(c, Cache{c.value() + 1}); });
  const Cache a{tensor(1)};
  const Cache b{tensor(5)};
  const auto first = f(a);
  const auto second = f(b);
  CHECK(first.first.is_same(a));
  CHECK(second.first.is_same(b));
  expect_values(first.second.value(), {}, {2});
  expect_values(second.second.value(), {}, {6});

  const Intermediate seen;
  const auto g = jit([&](const Tensor& x) { seen.set(seen.has_value() ? seen.value() + x : x); });
  g(tensor(2));
  g(tensor(3));
  expect_values(seen.value(), {}, {5});
}

TEST_CASE("a recorded call that throws writes nothing") {
  const Counting model;
  const Unary risky = [&](const Tensor& i) { return model(ones({2}))(i); };
  const auto step = [&](int /*carry*/, const Tensor& i) { return std::pair(0, risky(i)); };
  const std::vector<Unary> functions{
      remat(risky), [&](const Tensor& i) { return cond(i > 0, risky, risky, i); },
      [&](const Tensor& i) {
        return scan([&](None, const Tensor& j) { return std::pair(none, step(0, j).second); }, none,
                    stack({0 * i, i}, 0))
            .second;
      },
      [&](const Tensor& i) {
        return while_loop([&](const Tensor& j) { return risky(j) > 0; },
                          [](const Tensor& j) { return j + 1; }, 0 * i);
      }};
  for (const Unary& f : functions) {
    with_and_without_jit(f, [](const Unary& g) { CHECK_THROWS_AS(g(tensor(9)), IndexError); });
  }
  CHECK(model.count() == 0);
}

TEST_CASE("remat writes once, and the gradient flows through what it wrote") {
  const Counting model;
  const Unary f = grad([&](const Tensor& x) {
    model.total.set(zeros({2}));
    const Tensor y = remat(call)(model, x);
    return sum(y + model.total.value());
  });
  with_and_without_jit(f, [](const Unary& g) { expect_values(g(ones({2})), {2}, {3, 4}); });
  CHECK(model.count() == 2);
}

TEST_CASE("only the branch taken writes") {
  const Cache count{tensor(0)};
  const auto bump = [](const Cache& c, const Tensor& p) {
    cond(p, [&] { c.set(c.value() + 1); }, [] {});
  };
  const auto jitted = jit(bump);
  for (const bool taken : {true, false, true}) {
    bump(count, tensor(taken));
    jitted(count, tensor(taken));
  }
  expect_values(count.value(), {}, {4});

  const Cache each{tensor({0, 0, 0})};
  vmap(bump)(each, tensor({true, false, true}));
  expect_values(each.value(), {3}, {1, 0, 1});
  CHECK_THROWS_AS(vmap(bump, in_axes(none, 0))(count, tensor({true, false})), TransformError);

  const auto shared = [&](const Tensor& p, const Tensor& x) {
    return cond(p, [&] { return count.set(count.value() + 1), -x; }, [&] { return x; });
  };
  expect_values(jit(vmap(shared, in_axes(none, 0)))(tensor(true), ones({2})), {2}, {-1, -1});
  expect_values(count.value(), {}, {5});
  check_throws<ShapeError>(
      [&] {
        jit([&](const Tensor& p) { cond(p, [&] { count.set(ones({2})); }, [] {}); })(tensor(true));
      },
      {"cond", "captured Cache", "[2]"});
}

TEST_CASE("loops write once for each step, to captured and carried Variables alike") {
  const Counting model;
  const Unary scanned = [&](const Tensor& xs) {
    const auto step = [](const Counting& m, const Tensor& x) { return std::pair(m, m(x)); };
    const auto [same, ys] = scan(step, model, xs);
    CHECK(same.w.is_same(model.w));
    return ys;
  };
  const Unary captured = [&](const Tensor& xs) {
    return scan([&](None, const Tensor& x) { return std::pair(none, model(x)); }, none, xs).second;
  };
  const Unary looped = [&](const Tensor& xs) {
    const Tensor end = model.calls.value() + 3;
    while_loop([&](None) { return model.calls.value() < end; },
               [&](None) { return static_cast<void>(model(xs[0])), none; }, none);
    return xs * model.w.value();
  };
  for (const Unary& f : {scanned, captured, looped}) {
    with_and_without_jit(
        f, [](const Unary& g) { expect_values(g(ones({3, 2})), {3, 2}, {2, 3, 2, 3, 2, 3}); });
  }
  CHECK(model.count() == 18);
  expect_values(model.total.value(), {2}, {18, 18});
}

TEST_CASE("a carry may replace its Variables, which leaves the first ones as they were") {
  const Param w{tensor(1.f)};
  const Unary f = [&](const Tensor& x) {
    const auto step = [&](const Param& p) { return std::pair(Param{p.value() * x}, none); };
    return scan(step, w, length(3)).first.value();
  };
  with_and_without_jit(f, [](const Unary& g) { expect_values(g(tensor(2.f)), {}, {8}); });
  expect_values(w.value(), {}, {1});
  const auto both = [](const Param& p) {
    return p.set(ones({})), std::pair(Param{ones({})}, none);
  };
  check_throws<TransformError>([&] { return scan(both, w, length(1)); }, {"the carry", "both"});
}

TEST_CASE("a stack of layers runs under scan, with sliced, shared and carried state") {
  const Counting layers{.w = tensor({{1.f, 2.f}, {3.f, 4.f}}), .total = zeros({2, 2})};
  const auto step = [](const Tensor& x, const Counting& layer) {
    return std::pair(layer(x), none);
  };
  const auto run = [&](const Counting& stack, const Tensor& x, StateAxis for_calls) {
    const StateAxes axes{{at_path("calls"), for_calls}, {everything, 0}};
    return sum(scan(step, x, stack, axes).first);
  };
  const Unary f = [&](const Tensor& x) { return run(layers, x, carry); };
  with_and_without_jit(f, [](const Unary& g) { expect_values(g(ones({2})), {}, {11}); });
  with_and_without_jit([&](const Tensor& x) { return grad(run)(layers, x, carry).w.value(); },
                       [](const Unary& g) { expect_values(g(ones({2})), {2, 2}, {3, 4, 1, 2}); });
  CHECK(layers.count() == 8);
  expect_values(layers.total.value(), {2, 2}, {4, 4, 4, 8});
  check_throws<TransformError>([&] { return run(layers, ones({2}), none); },
                               {"xs at calls", "carry"});
}

}  // namespace tendril::testing
