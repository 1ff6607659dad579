#include <tendril/stats.hpp>

#include "fixture.hpp"

namespace tendril::testing {
namespace {

constexpr int kDraws = 20'000;

Tensor n(double value) { return tensor(value); }

/// Kolmogorov's distance at some points, which chance exceeds once in thousands.
void expect_distributed(T draws, const Function& cdf) {
  const Tensor points = draws[slice(0, 50)].astype(float64);
  const Tensor shares = mean((expand_dims(draws, 1) <= points).astype(float64), 0);
  CHECK(max(abs(shares - cdf(points))).item<double>() < 2.1 / std::sqrt(kDraws));
}

void expect_same(T actual, T expected) {
  INFO(actual << " should be " << expected);
  CHECK(allclose(actual, expected, {.rtol = 1e-12, .atol = 0, .equal_nan = true}));
}

template <class Distribution>
void check_scalar(const std::string& name, const Distribution& d, const Distribution& invalid) {
  INFO(name);
  const Tensor table = fixture("stats " + name);
  const auto [x, log_prob, cdf] = split<3>(transpose(table[slice(0, -1)]));
  expect_same(d.log_prob(x), log_prob);
  expect_same(jit([](const Distribution& own, T at) { return own.cdf(at); })(d, x), cdf);
  expect_same(stack({d.mean(), d.variance()}), table(-1, slice(0, 2)));
  expect_distributed(d.sample(random::key(1), {kDraws}), [&](T at) { return d.cdf(at); });
  CHECK(all(isnan(concat({invalid.log_prob(x), invalid.cdf(x), invalid.mean(), invalid.variance(),
                          d.log_prob(NAN)},
                         none)))
            .template item<bool>());
  if constexpr (!std::same_as<Distribution, stats::Categorical>) {
    CHECK(all(isnan(invalid.sample(random::key(0), {9}))).template item<bool>());
  }
}

/// A draw that keeps its quantile moves as the distribution function says.
template <class Distribution>
void check_reparameterised(const Distribution& d) {
  const auto quantile_of_draw = [](const Distribution& at) {
    return sum(at.cdf(at.sample(random::key(2), {20})));
  };
  CHECK(max(abs(ravel(grad(quantile_of_draw)(d)).first)).template item<double>() < 1e-9);
}

}  // namespace

TEST_CASE("scalar distributions agree with SciPy, draw accordingly, and are NaN if invalid") {
  using namespace stats;
  check_scalar<Normal>("Normal", {n(0.5), n(2)}, {n(0), n(-1)});
  check_scalar<LogNormal>("LogNormal", {n(0.5), n(0.7)}, {n(0), n(0)});
  check_scalar<Uniform>("Uniform", {n(0.5), n(2)}, {n(2), n(1)});
  check_scalar<Exponential>("Exponential", {n(2)}, {n(-2)});
  check_scalar<Laplace>("Laplace", {n(0.5), n(2)}, {n(nan), n(1)});
  check_scalar<Cauchy>("Cauchy", {n(0.5), n(2)}, {n(0), n(-1)});
  check_scalar<StudentT>("StudentT", {n(5), n(0.5), n(2)}, {n(-1), n(0), n(1)});
  check_scalar<Gamma>("Gamma", {n(0.7), n(2)}, {n(-0.5), n(1)});
  check_scalar<Beta>("Beta", {n(0.7), n(2)}, {n(1), n(-0.5)});
  check_scalar<Bernoulli>("Bernoulli", {n(0.7)}, {n(1.5)});
  check_scalar<Binomial>("Binomial", {n(50), n(0.7)}, {n(2.5), n(0.5)});
  check_scalar<Poisson>("Poisson", {n(40)}, {n(-1)});
  check_scalar<Categorical>("Categorical", {log(tensor({2.0, 5.0, 3.0}))}, {tensor({0.0, inf})});
}

TEST_CASE("draws follow extreme parameters") {
  const auto check = [](const auto& d) {
    expect_distributed(d.sample(random::key(3), {kDraws}), [&](T at) { return d.cdf(at); });
  };
  check(stats::Gamma{n(0.02), n(1)});
  check(stats::Gamma{n(1e6), n(1)});
  check(stats::Poisson{n(0.3)});
  check(stats::Poisson{n(1e7)});
  check(stats::Binomial{n(1e6), n(1e-5)});
  const stats::Beta edges{tensor(0.01F), tensor(0.01F)};
  CHECK(all(isfinite(edges.log_prob(edges.sample(random::key(0), {kDraws})))).item<bool>());
}

TEST_CASE("huge parameters give the limiting distribution, or NaN") {
  const double peak = -std::log(2 * pi * 1e15) / 2;
  expect_values(stats::Poisson{n(1e15)}.log_prob(1e15), {}, {peak}, 1e-12);
  expect_values(stats::Gamma{n(1e15), n(1)}.log_prob(1e15), {}, {peak}, 1e-12);
  expect_values(stats::Binomial{n(4e15), n(0.5)}.log_prob(2e15), {}, {peak}, 1e-12);
  expect_close(stats::StudentT{n(1e18), n(0), n(1)}.cdf(-2), ndtr(n(-2)), 1e-12);
  CHECK(isnan(stats::Binomial{n(1e18), n(1e-18)}.cdf(1)).item<bool>());
}

TEST_CASE("the ends of the support add nothing to the gradient of a cdf") {
  const auto mass = [](T a) {
    return sum(stats::Normal{a, a}.cdf(tensor({-inf, inf})) +
               stats::Gamma{n(0.5), a}.cdf(tensor({0.0, inf})));
  };
  expect_values(grad(mass)(n(2)), {}, {0}, 0);
}

TEST_CASE("continuous draws have derivatives by their parameters") {
  using namespace stats;
  check_reparameterised(Normal{n(0.5), n(2)});
  check_reparameterised(LogNormal{n(0.5), n(2)});
  check_reparameterised(Uniform{n(0.5), n(2)});
  check_reparameterised(Exponential{n(2)});
  check_reparameterised(Laplace{n(0.5), n(2)});
  check_reparameterised(Cauchy{n(0.5), n(2)});
  check_reparameterised(Gamma{tensor({0.1, 1.0, 30.0}), n(2)});
  const auto average = [](T a) { return mean(Beta{a, n(3)}.sample(random::key(0), {kDraws})); };
  expect_values(jit(grad(average))(n(2)), {}, {3. / 25}, 2e-3);
  expect_values(hessian(average)(n(2)), {}, {-6. / 125}, 2e-3);
  const auto spread = [](T df) {
    return mean(square(StudentT{df, n(0), n(1)}.sample(random::key(0), {kDraws})));
  };
  expect_values(grad(spread)(n(12)), {}, {-0.02}, 2e-3);
}

TEST_CASE("distributions of vectors have their densities and moments") {
  const stats::MultivariateNormal normal{tensor({1.0, -1.0}), tensor({{2.0, 1.0}, {1.0, 1.0}})};
  expect_values(normal.log_prob(tensor({{1.0, -1.0}, {2.0, 0.0}})) + std::log(2 * pi), {2},
                {0, -0.5}, 1e-14);
  const Tensor points = normal.sample(random::key(0), {kDraws});
  expect_close(mean(points, 0), normal.mean(), 0.03);
  expect_close(cov(points, {.rowvar = false}), normal.covariance, 0.03);
  CHECK(all(isnan(stats::MultivariateNormal{normal.location, -normal.covariance}.mean()))
            .item<bool>());

  const stats::Dirichlet shares{tensor({1.0, 2.0, 3.0})};
  expect_same(shares.log_prob(tensor({{0.2, 0.3, 0.5}, {0.2, 0.3, 0.6}})),
              tensor({std::log(60 * 0.3 * 0.25), -inf}));
  const Tensor draws = shares.sample(random::key(0), {kDraws});
  expect_distributed(draws(slice(), 1), [](T at) { return betainc(2, 4, at); });
  expect_close(var(draws, 0), shares.variance(), 1e-3);
}

TEST_CASE("under vmap each key draws what it would alone") {
  const auto draw = [](T key, T rate) {
    return stats::Poisson{rate}.sample(key, {3}) + stats::Gamma{rate, rate}.sample(key, {3});
  };
  const Tensor keys = random::split(random::key(0));
  expect_close(jit(vmap(draw))(keys, tensor({1.0, 50.0}))[1], draw(keys[1], n(50)), 1e-13);
}

TEST_CASE("gumbel and choice draw as they should") {
  const Tensor key = random::key(0);
  expect_distributed(random::gumbel(key, {kDraws}), [](T at) { return exp(-exp(-at)); });
  const Tensor p = tensor({0.0, 1.0, 3.0, 0.0});
  expect_values(bincount(random::choice(key, 4, {kDraws}, {.p = p}), {.length = 4}) / kDraws, {4},
                {0, 0.25, 0.75, 0}, 0.01);
  expect_values(sort(random::choice(key, 4, {2}, {.replace = false, .p = p})), {2}, {1, 2});
  expect_close(sort(random::choice(key, p, {4}, {.replace = false})), sort(p));
  check_throws<IndexError>([&] { return random::choice(key, 4, {3}, {.replace = false, .p = p}); },
                           {"weights"});
  check_throws<ValueError>([&] { return random::choice(key, 4, {5}, {.replace = false}); },
                           {"5 of 4"});
}

}  // namespace tendril::testing
