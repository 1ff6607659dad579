#include <functional>

#include <tendril/core.hpp>
#include <tendril/metrics.hpp>
#include <tendril/state.hpp>
#include <tendril/transforms.hpp>

#include "support/catch.hpp"
#include "support/expect.hpp"

namespace tendril::testing {
namespace {

using Unary = std::function<Tensor(const Tensor&)>;

Tensor wave(const Tensor& x) { return sin(x * x) * exp(x); }

Unary summed(const Unary& f) {
  return [f](const Tensor& x) { return sum(f(x)); };
}

std::int64_t peak_of(const Unary& f, const Tensor& x) {
  const metrics::PeakMemory peak;
  CHECK(f(x).size() == x.size());
  return peak.bytes();
}

}  // namespace

TEST_CASE("remat gives the same derivatives under every transform") {
  const Tensor x = tensor({0.3, -0.7});
  const Tensor batch = stack({x, 2 * x}, 0);
  const Unary plain = summed(wave);
  for (const Unary& f :
       {summed(remat(wave)), Unary(remat(summed(remat(wave)))), summed(jit(remat(wave))),
        summed(remat(jit(wave))), summed(vmap(remat(wave))), summed(remat(vmap(wave)))}) {
    expect_close(f(x), plain(x));
    expect_close(grad(f)(x), grad(plain)(x));
    expect_close(jvp(f, x, x).second, jvp(plain, x, x).second);
    expect_close(hessian(f)(x), hessian(plain)(x));
    expect_close(jacrev(grad(f))(x), hessian(plain)(x));
    expect_close(vmap(grad(f))(batch), vmap(grad(plain))(batch));
    expect_close(jit(grad(f))(x), grad(plain)(x));
  }
}

TEST_CASE("remat differentiates what its function captures, and runs that function once") {
  int runs = 0;
  const auto loss = [&](const Tensor& w, const Tensor& x) {
    const auto [y, same, index] = remat([&](const Tensor& given) {
      ++runs;
      return std::tuple(w * w * given, given, argmax(given));
    })(x);
    return y * same + index;
  };
  const auto [by_w, by_x] = grad<0, 1>(loss)(tensor(3.), tensor(5.));
  expect_values(by_w, {}, {150});
  expect_values(by_x, {}, {90});
  CHECK(runs == 1);
}

TEST_CASE("values are real inside remat, but may not be kept") {
  const auto f = remat([](const Tensor& x) { return sum(x) > 0 ? x(x > 1) * x[0] : x; });
  expect_values(grad(summed(f))(tensor({1., 2., 3.})), {3}, {5, 1, 1});
  const auto keeps = [](const Tensor& x) {
    Tensor kept;
    const Tensor y = remat([&](const Tensor& t) { return kept = sin(t); })(x);
    return y + kept;
  };
  check_throws<TransformError>([&] { return grad(keeps)(tensor(1.)); }, {"remat", "return it"});
}

TEST_CASE("remat keeps one tensor for each block of a deep chain, under jit too") {
  const auto chain = [](const Unary& link, int length) {
    return [=](const Tensor& x) {
      Tensor y = x;
      for (int i = 0; i < length; ++i) {
        y = link(y);
      }
      return y;
    };
  };
  const Unary block = chain([](const Tensor& x) { return softmax(x, -1); }, 8);
  const Unary plain = grad(summed(chain(block, 8)));
  const Unary thrifty = grad(summed(chain(remat(block), 8)));
  const Tensor x = ones({64, 256});
  const std::int64_t bytes = x.size() * 4;
  CHECK(peak_of(plain, x) >= 64 * bytes);
  // The input of each block, the values inside one, and room for a rule to work in.
  CHECK(peak_of(thrifty, x) <= (8 + 8 + 8) * bytes);
  CHECK(peak_of(jit(thrifty), x) <= (8 + 8 + 8) * bytes);
}

TEST_CASE("what remat computes or is given without a use puts no NaN into a derivative") {
  const auto both = [](const Tensor& x, const Tensor& y) { return std::pair(2 * x, sqrt(x) + y); };
  const Unary unused_result = [&](const Tensor& x) { return remat(both)(x, sqrt(x)).first; };
  const Tensor x = zeros({});
  const Tensor batch = zeros({2});
  expect_values(grad(unused_result)(x), {}, {2});
  expect_values(jit(grad(unused_result))(x), {}, {2});
  expect_values(vmap(grad(unused_result))(batch), {2}, {2, 2});
  expect_values(grad(summed(vmap(unused_result)))(batch), {2}, {2, 2});

  const Unary constant_input = [&](const Tensor& fixed) {
    const Unary f = [&](const Tensor& y) { return remat(both)(fixed, y).second; };
    return jvp(f, x, ones({})).second;
  };
  expect_values(jit(constant_input)(x), {}, {1});
  expect_values(vmap(constant_input)(batch), {2}, {1, 1});
}

TEST_CASE("a result of remat that all examples share stays shared, with its derivative") {
  const auto loss = [](const Tensor& w, const Tensor& xs) {
    const auto both = remat([&](const Tensor& x) { return std::pair(w * x, w * w); });
    const auto [ys, shared] = vmap(both, out_axes(0, none))(xs);
    return sum(ys) + shared;
  };
  const Tensor xs = tensor({1.f, 2.f});
  expect_values(grad(loss)(tensor(5.f), xs), {}, {13});
  expect_values(jit(grad(loss))(tensor(5.f), xs), {}, {13});
  expect_values(grad(jit(loss))(tensor(5.f), xs), {}, {13});
  const Unary by_w = [&](const Tensor& w) { return loss(w, xs); };
  expect_values(jvp(by_w, tensor(5.f), ones({})).second, {}, {13});
  expect_values(grad(loss)(tensor(5.f), zeros({0})), {}, {10});

  const BatchStat calls{zeros({})};
  const Unary counting = remat([&](const Tensor& x) { return calls.set(calls.value() + 1), -x; });
  expect_values(jit(vmap(counting))(xs), {2}, {-1, -2});
  expect_values(calls.value(), {}, {1});
}

}  // namespace tendril::testing
