// `minimize` and `least_squares`.

#include <numbers>

#include "problems.hpp"

namespace tendril::testing {
namespace {

struct Problem {
  std::string name;
  std::function<Tensor(T)> residuals;
  std::vector<double> start;
  /// The sum of squares at the minimum that is usually found.
  double least;
};

/// From Moré, Garbow and Hillstrom, "Testing unconstrained optimization software" (1981).
std::vector<Problem> published_problems() {
  const auto up_to = [](int count) { return linspace(1, count, count, float64); };
  return {
      {"Rosenbrock", rosenbrock_residuals, {-1.2, 1}, 0},
      {"Freudenstein and Roth",
       [](T x) {
         return x[0] +
                stack({((5 - x[1]) * x[1] - 2) * x[1] - 13, ((x[1] + 1) * x[1] - 14) * x[1] - 29});
       },
       {0.5, -2},
       48.9842},
      {"Powell badly scaled",
       [](T x) { return stack({1e4 * prod(x) - 1, sum(exp(-x)) - 1.0001}); },
       {0, 1},
       0},
      {"Brown badly scaled",
       [](T x) { return stack({x[0] - 1e6, x[1] - 2e-6, x[0] * x[1] - 2}); },
       {1, 1},
       0},
      {"Beale",
       [](T x) {
         return numbers({1.5, 2.25, 2.625}) -
                x[0] * (1 - stack({x[1], square(x[1]), pow(x[1], 3)}));
       },
       {1, 1},
       0},
      {"Jennrich and Sampson",
       [i = up_to(10)](T x) { return 2 + 2 * i - exp(i * x[0]) - exp(i * x[1]); },
       {0.3, 0.4},
       124.362},
      {"helical valley",
       [](T x) {
         const Tensor turn =
             atan(x[1] / x[0]) / (2 * std::numbers::pi) + where(x[0] < 0, number(0.5), 0);
         return stack({10 * (x[2] - 10 * turn), 10 * (hypot(x[0], x[1]) - 1), x[2]});
       },
       {-1, 0, 0},
       0},
      {"Box",
       [t = up_to(10) / 10](T x) {
         return exp(-t * x[0]) - exp(-t * x[1]) - x[2] * (exp(-t) - exp(-10 * t));
       },
       {0, 10, 20},
       0},
      {"Powell singular",
       [](T x) {
         return stack({x[0] + 10 * x[1], std::sqrt(5) * (x[2] - x[3]), square(x[1] - 2 * x[2]),
                       std::sqrt(10) * square(x[0] - x[3])});
       },
       {3, -1, 0, 1},
       0},
      {"Wood",
       [](T x) {
         return stack({10 * (x[1] - square(x[0])), 1 - x[0], std::sqrt(90) * (x[3] - square(x[2])),
                       1 - x[2], std::sqrt(10) * (x[1] + x[3] - 2), (x[1] - x[3]) / std::sqrt(10)});
       },
       {-3, -1, -3, -1},
       0},
      {"Brown and Dennis",
       [t = up_to(20) / 5](T x) {
         return square(x[0] + t * x[1] - exp(t)) + square(x[2] + x[3] * sin(t) - cos(t));
       },
       {25, 5, -5, -1},
       85822.2},
      {"penalty I",
       [](T x) { return concat({std::sqrt(1e-5) * (x - 1), stack({dot(x, x) - 0.25})}); },
       {1, 2, 3, 4},
       2.24997e-5},
      {"variably dimensioned",
       [i = up_to(6)](T x) {
         return concat({x - 1, stack({dot(i, x - 1), square(dot(i, x - 1))})});
       },
       {5. / 6, 4. / 6, 3. / 6, 2. / 6, 1. / 6, 0},
       0},
      {"linear of rank 1",
       [=](T x) { return up_to(10) * dot(up_to(5), x) - 1; },
       {1, 1, 1, 1, 1},
       90. / 42},
  };
}

using Optimiser = std::function<Tensor(const std::function<Tensor(T)>& residuals, T start)>;

Tensor by_minimize(const std::function<Tensor(T)>& residuals, T start) {
  return solve::minimize([&](T x) { return sum(square(residuals(x))); }, start).x;
}

Tensor by_fit(const std::function<Tensor(T)>& residuals, T start) {
  return solve::least_squares(residuals, start).x;
}

struct Line {
  Tensor slope, offset;
};

}  // namespace

TEST_CASE("both optimisers find the published minima") {
  for (const Problem& problem : published_problems()) {
    for (const auto optimiser : {by_minimize, by_fit}) {
      INFO(problem.name << (optimiser == by_fit ? " by least_squares" : " by minimize"));
      Tensor x = numbers(problem.start);
      CHECK_NOTHROW(x = optimiser(problem.residuals, x));
      CHECK(sum(square(problem.residuals(x))).item<double>() <= problem.least * (1 + 1e-5) + 1e-15);
    }
  }
}

TEST_CASE("a minimum is right to 1e-8, eagerly, under jit and under vmap") {
  const auto optimiser = GENERATE(by_minimize, by_fit);
  const auto run = [&](T start) { return optimiser(rosenbrock_residuals, start); };
  const Tensor starts = 0.5 + 0.4 * random::uniform(random::key(0), {5, 6}, float64);
  expect_close(run(starts[0]), ones_like(starts[0]), 1e-8);
  expect_close(jit(run)(starts[0]), ones_like(starts[0]), 1e-8);
  expect_close(jit(vmap(run))(starts), ones_like(starts), 1e-8);
  expect_close(run(starts[0].astype(float32)), ones({6}, float32), 1e-3);
}

TEST_CASE("awkward starts reach the minimum") {
  const auto optimiser = GENERATE(by_minimize, by_fit);
  const auto shifted = [](T x) { return x - 3; };
  expect_values(optimiser(shifted, number(3)), {}, {3}, 0);
  expect_values(optimiser(shifted, number(1e-12)), {}, {3}, 1e-8);
  expect_values(optimiser(shifted, number(1e12)), {}, {3}, 1e-8);
  expect_values(optimiser([](T x) { return 1e-12 * (x - 3); }, number(0)), {}, {3}, 1e-8);
  expect_values(optimiser([](T x) { return 1e100 * (x - 3); }, number(0)), {}, {3}, 1e-8);
  expect_values(optimiser([](T x) { return sinh(x - 3); }, number(60)), {}, {3}, 1e-8);
  expect_values(optimiser([](T x) { return x; }, number(1)), {}, {0}, 1e-8);
  // The first full step leaves the domain of the logarithm.
  expect_values(optimiser([](T x) { return log(x) + 7; }, number(0.5)) * std::exp(7), {}, {1},
                1e-8);
}

TEST_CASE("a NaN never counts as converged") {
  const auto optimiser = GENERATE(by_minimize, by_fit);
  check_throws<SolveError>([&] { return optimiser([](T x) { return log(x); }, number(-1)); },
                           {"at the start"});
  const auto cliff = [](T x) { return where(x > 1, x, NAN); };
  check_throws<SolveError>([&] { return optimiser(cliff, number(2)); }, {"became NaN"});
  check_throws<SolveError>([] { return solve::minimize([](T x) { return x; }, number(0)); },
                           {"solve::minimize"});
  const auto cut_short = solve::minimize(rosenbrock, numbers({-1.2, 1}),
                                         {.max_steps = 3, .on_failure = solve::report});
  CHECK_FALSE(cut_short.ok.item<bool>());
  CHECK(cut_short.steps.item<int>() == 3);
}

TEST_CASE("bounds hold, and crossed ones are refused") {
  const auto box = solve::bounds(-INFINITY, numbers({0.5, 2}));
  const auto inside = [](T x) {
    CHECK((!is_readable(x) || x[0].item<double>() <= 0.5));
    return rosenbrock_residuals(x);
  };
  const Tensor start = numbers({-1.2, 1});
  expect_values(solve::minimize([&](T x) { return sum(square(inside(x))); }, start, box).x, {2},
                {0.5, 0.25}, 1e-8);
  const auto fit = solve::least_squares(inside, start, box);
  expect_values(fit.x, {2}, {0.5, 0.25}, 1e-8);
  CHECK(fit.standard_errors()[0].item<double>() == 0);
  check_throws<SolveError>([&] { return solve::minimize(rosenbrock, start, solve::bounds(1, 0)); },
                           {"bounds cross"});
  check_throws<SolveError>(
      [&] { return solve::least_squares(inside, start, solve::bounds(0.2, 0)); }, {"bounds cross"});
}

TEST_CASE("a fitted line has the textbook's covariance") {
  const Tensor x = linspace(0, 1, 20, float64);
  const Tensor y = 2 * x + 1 + 0.1 * random::normal(random::key(0), {20}, float64);
  const auto fit =
      solve::least_squares([&](const Line& line) { return line.slope * x + line.offset - y; },
                           Line{number(0), number(0)});
  const Tensor design = stack({x, ones_like(x)}, 1);
  const Tensor inverse = linalg::inv(matmul(transpose(design), design));
  const Tensor best = matmul(inverse, matmul(y, design));
  const Tensor squares = sum(square(matmul(design, best) - y));
  expect_close(ravel(fit.x).first, best, 1e-9);
  expect_close(fit.cost, squares / 2, 1e-12);
  expect_close(fit.covariance(), squares / 18 * inverse, 1e-12);
  expect_close(fit.standard_errors().offset, sqrt(squares / 18 * inverse(1, 1)), 1e-12);
}

TEST_CASE("a rank-deficient Jacobian gives a fit, and no plausible uncertainty") {
  const Tensor y = numbers({1, 2, 6});
  const auto fit = solve::least_squares([&](T p) { return p[0] + p[1] - y; }, numbers({0, 0, 5}));
  expect_values(fit.x[0] + fit.x[1], {}, {3}, 1e-8);
  CHECK(fit.x[2].item<double>() == 5);
  const auto tall = solve::least_squares([&](T p) { return p[0] + p[1] - y; }, numbers({0, 0}));
  CHECK_FALSE(any(tall.standard_errors() < 1e6).item<bool>());
}

TEST_CASE("robust losses minimise what they say") {
  using solve::Loss;
  const Tensor y = numbers({0.9, 1, 1.1, 1.05, 50});
  const std::vector<std::pair<Loss, std::function<Tensor(T)>>> losses{
      {Loss::huber, [](T z) { return where(z <= 1, z, 2 * sqrt(z) - 1); }},
      {Loss::soft_l1, [](T z) { return 2 * sqrt(1 + z) - 2; }},
      {Loss::cauchy, [](T z) { return log1p(z); }}};
  for (const auto& loss : losses) {
    const auto fit = solve::least_squares([&](T x) { return x - y; }, number(0),
                                          {.loss = loss.first, .loss_scale = 0.5});
    const auto [cost, slope] =
        value_and_grad([&](T x) { return sum(loss.second(square((x - y) / 0.5))) / 8; })(fit.x);
    expect_close(fit.cost, cost, 1e-12);
    expect_values(slope, {}, {0}, 1e-7);
  }
}

TEST_CASE("large problems hold no matrix") {
  const Tensor target = 2 + sin(linspace(0, 50, 5000, float64));
  const auto residuals = [&](T x) {
    return square(x) + 0.3 * roll(x - target, 1) - square(target);
  };
  const auto fit = solve::least_squares(residuals, ones_like(target));
  expect_close(fit.x, target, 1e-8);
  check_throws<ValueError>([&] { return fit.covariance(); }, {"matrix-free"});
  expect_close(by_minimize(residuals, ones_like(target)), target, 1e-8);
}

TEST_CASE("a model's parameters are fitted, and the start stays as it was") {
  struct Model {
    Param weight, bias;
  };
  const Model start{Param(number(1)), Param(number(0))};
  const Tensor x = numbers({0, 1, 2});
  const auto fit = solve::least_squares(
      [&](const Model& m) { return m.weight.value() * x + m.bias.value() - (3 * x - 1); }, start);
  expect_values(fit.x.weight.value(), {}, {3}, 1e-8);
  expect_values(start.weight.value(), {}, {1}, 0);
}

}  // namespace tendril::testing
