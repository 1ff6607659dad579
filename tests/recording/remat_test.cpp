#include <functional>

#include <tendril/core.hpp>
#include <tendril/metrics.hpp>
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

}  // namespace tendril::testing
