#include <cmath>
#include <functional>
#include <optional>

#include <tendril/core.hpp>
#include <tendril/metrics.hpp>
#include <tendril/transforms.hpp>

#include "support/catch.hpp"
#include "support/expect.hpp"

namespace tendril::testing {
namespace {

using Unary = std::function<Tensor(const Tensor&)>;
using Reference = std::function<double(double)>;

struct Walker {
  Tensor position;
  std::optional<Tensor> speed{};
  int tag = 0;
};

const std::vector<double> kPoints{-1.5, 0.5, 2.0, 7.0};

Tensor tangent_of(const Unary& f, const Tensor& x) { return jvp(f, x, ones_like(x)).second; }

/// Checks a scalar function at each point, alone, under jit and vmap, and under both either way.
void check_everywhere(const Unary& f, const Reference& reference) {
  std::vector<double> expected;
  const Unary jitted = jit(f);
  for (const double x : kPoints) {
    expected.push_back(reference(x));
    expect_values(f(tensor(x)), {}, {expected.back()});
    expect_values(jitted(tensor(x)), {}, {expected.back()});
  }
  const Tensor xs = tensor(kPoints);
  expect_values(vmap(f)(xs), {4}, expected);
  expect_values(vmap(jitted)(xs), {4}, expected);
  expect_values(jit(vmap(f))(xs), {4}, expected);
  expect_values(vmap(vmap(f))(reshape(xs, {2, 2})), {2, 2}, expected);
  CHECK(vmap(f)(zeros({0}, float64)).size() == 0);
}

void check_forward(const Unary& f, const Reference& value, const Reference& slope) {
  check_everywhere(f, value);
  check_everywhere([&](const Tensor& x) { return tangent_of(f, x); }, slope);
  check_everywhere([g = Unary(jit(f))](const Tensor& x) { return tangent_of(g, x); }, slope);
}

void check_reverse(const Unary& f, const Reference& slope, const Reference& curvature) {
  check_everywhere(grad(f), slope);
  check_everywhere(grad(Unary(jit(f))), slope);
  check_everywhere(grad(Unary(remat(f))), slope);
  check_everywhere(grad(Unary(grad(f))), curvature);
  std::vector<double> slopes;
  slopes.reserve(kPoints.size());
  for (const double x : kPoints) {
    slopes.push_back(slope(x));
  }
  expect_values(grad([&](const Tensor& xs) { return sum(vmap(f)(xs)); })(tensor(kPoints)), {4},
                slopes);
}

/// Doubles a number until its size is at least 6.
Tensor grow(const Tensor& x) {
  return while_loop([](const Tensor& y) { return abs(y) < 6; },
                    [](const Tensor& y) { return y * 2; }, x);
}

double growth(double x) { return std::exp2(std::max(0.0, std::ceil(std::log2(6 / std::abs(x))))); }

}  // namespace

TEST_CASE("cond works under every transform, and a side not taken spoils no gradient") {
  const Unary f = [](const Tensor& x) {
    return cond(
        x > 0, [](const Tensor& y) { return sqrt(y); }, [&](const Tensor& y) { return x * y * y; },
        x);
  };
  const Reference slope = [](double x) { return x > 0 ? 0.5 / std::sqrt(x) : 3 * x * x; };
  check_forward(f, [](double x) { return x > 0 ? std::sqrt(x) : x * x * x; }, slope);
  check_reverse(f, slope, [](double x) { return x > 0 ? -0.25 * std::pow(x, -1.5) : 6 * x; });
}

TEST_CASE("scan works under every transform") {
  const Unary f = [](const Tensor& x) {
    const auto step = [&](const Tensor& total, const Tensor& c) {
      return std::pair(total * x + c, total);
    };
    const auto [last, totals] = scan(step, 0.0, tensor({1., 2., 3.}));
    return last + totals[2];
  };
  const Reference slope = [](double x) { return 2 * x + 3; };
  check_forward(f, [](double x) { return x * x + 3 * x + 5; }, slope);
  check_reverse(f, slope, [](double /*x*/) { return 2; });
}

TEST_CASE("while_loop works under every transform") {
  check_forward(grow, [](double x) { return x * growth(x); }, growth);
  check_reverse(grow, growth, [](double /*x*/) { return 0; });

  // x^(k + 1), where k is the least count that is not below |x|.
  const Unary power = [](const Tensor& x) {
    using State = std::pair<Tensor, Tensor>;
    return while_loop([&](const State& s) { return s.first < abs(x); },
                      [&](const State& s) { return State(s.first + 1, s.second * x); },
                      State(tensor(0), x))
        .second;
  };
  const auto k = [](double x) { return std::ceil(std::abs(x)); };
  check_reverse(
      power, [&](double x) { return (k(x) + 1) * std::pow(x, k(x)); },
      [&](double x) { return (k(x) + 1) * k(x) * std::pow(x, k(x) - 1); });
}

TEST_CASE("a while_loop that goes past max_steps is an error") {
  const auto count_to = [](const Tensor& end) {
    return while_loop([&](const Tensor& n) { return n < end; },
                      [](const Tensor& n) { return n + 1; }, zeros_like(end), {.max_steps = 3});
  };
  for (const Unary& f : {Unary(count_to), Unary(jit(count_to))}) {
    expect_values(f(tensor(3)), {}, {3});
    check_throws<IndexError>([&] { return f(tensor(4)); }, {"while_loop", "max_steps"});
    expect_values(vmap(f)(tensor({0, 3, 2})), {3}, {0, 3, 2});
    check_throws<IndexError>([&] { return vmap(f)(tensor({0, 4})); }, {"max_steps"});
  }
}

TEST_CASE("fori_loop takes numbers or tensors as its bounds") {
  const auto add_multiples = [](const Tensor& x) {
    return [x](const Tensor& i, const Tensor& total) { return total + i * x * x; };
  };
  const Unary fixed = [&](const Tensor& x) { return fori_loop(2, 5, add_multiples(x), x); };
  check_forward(fixed, [](double x) { return x + 9 * x * x; }, [](double x) { return 1 + 18 * x; });
  check_reverse(fixed, [](double x) { return 1 + 18 * x; }, [](double /*x*/) { return 18; });

  const Unary open = [&](const Tensor& x) {
    return fori_loop(0, ceil(x).astype(int32), add_multiples(x), x);
  };
  const auto total = [](double x) { return x > 0 ? std::ceil(x) * (std::ceil(x) - 1) / 2 : 0; };
  check_reverse(
      open, [&](double x) { return 1 + 2 * total(x) * x; }, [&](double x) { return 2 * total(x); });
  expect_values(fori_loop(3, 1, add_multiples(tensor(1.0)), 7.0), {}, {7});
  check_throws<DTypeError>([&] { return fori_loop(0, 2.5, add_multiples(tensor(1.0)), 7.0); },
                           {"fori_loop", "integers"});
}

TEST_CASE("switch_ works under every transform, and refuses an index that has no branch") {
  const auto choose = [](const Tensor& index, const Tensor& x) {
    return switch_(
        index,
        branches([](const Tensor& y) { return y * y; }, [](const Tensor& y) { return sqrt(y); },
                 [&](const Tensor&) { return -x; }),
        x);
  };
  const Unary f = [&](const Tensor& x) {
    return choose((x > 0).astype(int32) + (x > 5).astype(int32), x);
  };
  const Reference slope = [](double x) { return x > 5 ? -1 : x > 0 ? 0.5 / std::sqrt(x) : 2 * x; };
  check_forward(f, [](double x) { return x > 5 ? -x : x > 0 ? std::sqrt(x) : x * x; }, slope);
  check_reverse(f, slope, [](double x) {
    return x > 5 ? 0 : x > 0 ? -0.25 * std::pow(x, -1.5) : 2;
  });
  for (const int index : {-1, 3}) {
    check_throws<IndexError>([&] { return choose(tensor(index), tensor(1.0)); }, {"switch_"});
    check_throws<IndexError>([&] { return jit(choose)(tensor(index), tensor(1.0)); }, {"switch_"});
    check_throws<IndexError>([&] { return vmap(choose)(tensor({0, index}), ones({2})); },
                             {"switch_"});
  }
}

TEST_CASE("the constructs nest") {
  const Unary collatz = [](const Tensor& x) {
    using State = std::pair<Tensor, Tensor>;
    const auto step = [](const State& s) {
      return State(cond(
                       remainder(s.first, 2) == 0, [&] { return s.first / 2; },
                       [&] { return 3 * s.first + 1; }),
                   s.second + 1);
    };
    const auto steps_from = [&](const Tensor& total, const Tensor& offset) {
      const State first(ceil(abs(x)) + offset, total);
      return std::pair(while_loop([](const State& s) { return s.first > 1; }, step, first).second,
                       none);
    };
    return scan(steps_from, 0.0, tensor({0., 1.})).first;
  };
  // From 1, 2, 3, 7 and 8 it takes 0, 1, 7, 16 and 3 steps.
  check_everywhere(collatz, [](double x) { return x == 0.5 ? 1 : x == 7 ? 19 : 8; });
}

TEST_CASE("scan carries and stacks trees, in either direction and along any axis") {
  const auto step = [](const Walker& w, const Tensor& push) {
    const Walker next{w.position + push, std::nullopt, w.tag};
    return std::pair(next, Walker{next.position, push, 5});
  };
  const auto run = [&](const Tensor& pushes, bool reverse, int axis) {
    return scan(step, Walker{zeros({2}, int32)}, pushes, {.reverse = reverse, .axes = axis});
  };
  const auto check = [](const auto& f) {
    const Tensor pushes = tensor({{1, 10}, {2, 20}, {3, 30}});
    const auto [last, path] = f(pushes, false, 0);
    expect_values(last.position, {2}, {6, 60});
    expect_values(path.position, {3, 2}, {1, 10, 3, 30, 6, 60});
    CHECK(path.tag == 5);
    expect_values(f(transpose(pushes), true, -1).second.position, {3, 2}, {6, 60, 5, 50, 3, 30});
    const auto [first, nothing] = f(zeros({0, 2}, int32), false, 0);
    expect_values(first.position, {2}, {0, 0});
    expect_values(nothing.position, {0, 2}, {});
  };
  check(run);
  check(jit(run));
}

TEST_CASE("a scan of a length needs no xs, and jit does not unroll it") {
  int runs = 0;
  const auto count = [&](const Tensor& from) {
    return scan([&](const Tensor& n) { return ++runs, std::pair(n + 1, n); }, from, length(1000));
  };
  const auto f = jit(count);
  expect_values(f(tensor(5)).second[-1], {}, {1004});
  CHECK(runs == 1);
  CHECK(f.program(tensor(5)).size() < 500);
  const auto twice = [](const auto& n, auto /*x*/) { return std::pair(2 * n, none); };
  expect_values(scan(twice, 1, length(4)).first, {}, {16});
  expect_values(scan(twice, 1, 4).first, {}, {16});
  check_throws<ValueError>([&] { return scan(twice, 1, length(-1)); }, {"length", "-1"});
}

TEST_CASE("the gradient of a loop over slices copies in proportion to its length, under vmap too") {
  const Unary sliced = [](const Tensor& xs) {
    const auto step = [](const Tensor& c, const Tensor& x) { return std::pair(c * x, none); };
    return sum(scan(step, ones({64}), xs).first);
  };
  const Unary gathered = [](const Tensor& xs) {
    const auto step = [&](const Tensor& c, const Tensor& i) { return std::pair(c * xs(i), none); };
    return sum(scan(step, ones({64}), arange(xs.shape()[0])).first);
  };
  for (const Unary& f : {Unary(vmap(grad(sliced))), Unary(vmap(grad(gathered)))}) {
    const auto bytes_for = [&](int steps) {
      const Tensor xs = ones({2, steps, 64});
      const metrics::PeakMemory meter;
      const Tensor gradient = f(xs);
      const std::int64_t bytes = meter.allocated_bytes();
      expect_close(gradient, xs);
      return bytes;
    };
    CHECK(bytes_for(400) < 15 * bytes_for(40));
  }
}

TEST_CASE("only the branch taken runs, and examples that do not take it raise no index error") {
  const Tensor table = tensor({10, 20});
  const Unary f = [&](const Tensor& i) {
    return cond(i < 2, [&] { return table(i); }, [] { return tensor(-1); });
  };
  expect_values(jit(f)(tensor(9)), {}, {-1});
  for (const Unary& g : {Unary(vmap(f)), Unary(jit(vmap(f)))}) {
    expect_values(g(tensor({9, 1, 0})), {3}, {-1, 20, 10});
    expect_values(g(tensor({9, 8, 7})), {3}, {-1, -1, -1});
    CHECK_THROWS_AS(g(tensor({9, -5, 0})), IndexError);
  }
  const Unary sum_from = [&](const Tensor& first) {
    using State = std::pair<Tensor, Tensor>;
    return while_loop([](const State& s) { return s.first < 2; },
                      [&](const State& s) { return State(s.first + 1, s.second + table(s.first)); },
                      State(first, tensor(0)))
        .second;
  };
  expect_values(vmap(sum_from)(tensor({0, 1, 5})), {3}, {30, 20, 0});
}

TEST_CASE("with values that can be read, they are plain branches and loops") {
  int runs = 0;
  const auto never = [&] { return ++runs, ones({3}); };
  expect_values(cond(true, [] { return ones({}); }, never), {}, {1});
  expect_values(cond(tensor({0}), never, [] { return ones({}); }), {}, {1});
  CHECK(runs == 0);
  expect_values(while_loop([](const Tensor& n) { return n.item<int>() < 3; },
                           [](const Tensor& n) { return n + 1; }, 0),
                {}, {3});
  check_throws<ShapeError>([&] { return cond(ones({2}), never, never); }, {"cond", "[2]", "where"});
}

TEST_CASE("branches and carries that differ are errors naming the path") {
  Walker base{ones({2}), ones({2})};
  const auto both = [&](const Walker& other, auto expect) {
    expect([&] {
      return jit([&](const Tensor& p) {
        return cond(p, [&] { return base; }, [&] { return other; });
      })(tensor(true));
    });
    const auto scanned = [&] {
      return scan([&](const Walker& /*w*/) { return std::pair(other, none); }, base, length(2));
    };
    expect(scanned);
    expect(jit(scanned));
    const auto looped = [&](const Tensor& p) {
      return while_loop([&](const Walker& /*w*/) { return p; },
                        [&](const Walker& /*w*/) { return other; }, base);
    };
    expect([&] { return looped(tensor(true)); });
    expect([&] { return jit(looped)(tensor(true)); });
  };
  both({ones({2}), ones({3})},
       [](const auto& f) { check_throws<ShapeError>(f, {"speed", "[2]", "[3]"}); });
  both({ones({2}, int32), ones({2})},
       [](const auto& f) { check_throws<DTypeError>(f, {"position", "int32"}); });
  both({ones({2})}, [](const auto& f) { check_throws<TreeError>(f, {"speed"}); });
  both({ones({2}), ones({2}), 1},
       [](const auto& f) { check_throws<TreeError>(f, {"tag", "static"}); });

  const auto step = [](const Tensor& c, const Walker& /*x*/) { return std::pair(c, none); };
  check_throws<ShapeError>([&] { return scan(step, 0, Walker{ones({2}), ones({3})}); },
                           {"lengths differ", "xs at position", "xs at speed"});
}

}  // namespace tendril::testing
