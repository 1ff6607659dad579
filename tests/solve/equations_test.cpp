// `root`, `fixed_point`, `cg` and `gmres`.

#include "problems.hpp"

namespace tendril::testing {
namespace {

struct Point {
  Tensor x, y;
};

Tensor matrix(int seed, std::int64_t size) {
  return random::normal(random::key(seed), {size, size}, float64) / std::sqrt(size);
}

}  // namespace

TEST_CASE("Newton's method solves for a struct, and its line search keeps it from diverging") {
  const auto crossing = [](const Point& p) {
    return Point{square(p.x) + square(p.y) - 25, p.y - p.x - 1};
  };
  const auto run = [&](const Point& start) { return ravel(solve::root(crossing, start).x).first; };
  expect_values(run({number(1), number(9)}), {2}, {3, 4}, 1e-10);
  expect_values(jit(run)(Point{number(1), number(9)}), {2}, {3, 4}, 1e-10);
  expect_values(solve::root([](T x) { return atan(x - 1); }, number(30)).x, {}, {1}, 1e-10);
  expect_values(solve::root([](T x) { return log(x); }, number(30)).x, {}, {1}, 1e-10);
  expect_values(solve::root([](T x) { return x > 0 ? x - 2 : 3 * x - 2; }, number(-5)).x, {}, {2},
                1e-10);
}

TEST_CASE("each unknown has its own tolerance, and integers beside them are refused") {
  const auto f = [](T x) { return stack({x[0] - 1e9, square(1e9 * x[1]) - 4}); };
  expect_values(1e9 * solve::root(f, numbers({1e9, 1e-7})).x[1], {}, {2}, 1e-7);
  check_throws<DTypeError>(
      [] { return solve::root([](const Point& p) { return p; }, Point{number(1), tensor(3)}); },
      {"Static"});
}

TEST_CASE("a root that is not found says why") {
  const auto fails = [](const std::function<Tensor(T)>& f, T start, std::string_view cause) {
    check_throws<SolveError>([&] { return solve::root(f, start); },
                             {"solve::root", cause, "residual is"});
  };
  fails([](T x) { return square(x) + 1; }, number(0), "singular");
  fails([](T x) { return square(x) + 1; }, number(0.7), "singular");
  fails([](T x) { return stack({sum(x), sum(x) - 1}); }, numbers({1, 2}), "singular");
  fails([](T x) { return exp(x); }, number(1), "singular");
  fails([](T x) { return sqrt(x); }, number(-1), "at the start");
  fails([](T x) { return sqrt(x) + 1; }, number(1), "NaN");
  check_throws<ShapeError>([] { return solve::root([](T x) { return sum(x); }, numbers({1, 2})); },
                           {"1 equations for 2 unknowns"});
}

TEST_CASE("a bracket finds a root without derivatives, and tells a pole from one") {
  const auto cube_root = [](T a) {
    return solve::root([&](T x) { return pow(x, 3) - a; }, solve::bracket(number(10), -10)).x;
  };
  expect_values(cube_root(number(8)), {}, {2}, 1e-10);
  expect_values(jit(vmap(cube_root))(numbers({-27, 0, 1000})), {3}, {-3, 0, 10}, 1e-8);
  expect_values(1e25 * solve::root([](T x) { return log(1e25 * x); }, solve::bracket(1e-40, 1.0)).x,
                {}, {1}, 1e-12);
  const auto steep = [](T x) { return tanh(1e6 * (x - 0.3)); };
  expect_values(solve::root(steep, solve::bracket(0.0, 1.0), {.atol = 0.01}).x, {}, {0.3}, 0.01);
  check_throws<SolveError>(
      [] { return solve::root([](T x) { return floor(x) - 2.5; }, solve::bracket(0.0, 10.0)); },
      {"jump"});
  check_throws<SolveError>([&] { return cube_root(number(2000)); }, {"same sign"});
  check_throws<SolveError>(
      [] { return solve::root([](T x) { return tan(x); }, solve::bracket(number(1), 2)); },
      {"pole"});
}

TEST_CASE("a fixed point is within the tolerance even if its steps shrink slowly") {
  expect_values(solve::fixed_point([](T x) { return cos(x); }, number(0)).x, {},
                {0.7390851332151607}, 1e-9);
  expect_values(solve::fixed_point([](T x) { return 0.999 * x + 0.001; }, number(0)).x, {}, {1},
                1e-9);
  check_throws<SolveError>([] { return solve::fixed_point([](T x) { return 2 * x; }, number(1)); },
                           {"solve::fixed_point"});
}

TEST_CASE("a part that shrinks fast does not hide a slow one") {
  const auto f = [](T x) { return 1 + (x - 1) * numbers({0.1, 0.999}); };
  expect_values(solve::fixed_point(f, numbers({0, 0.99}), {.rtol = 1e-4}).x, {2}, {1, 1}, 2e-4);
  const Tensor slowly =
      solve::fixed_point([](T x) { return 1 + (x - 1) * 0.9999; }, tensor(0.95F)).x;
  expect_values(slowly, {}, {1}, 1e-3);
}

TEST_CASE("cg and gmres agree with a dense solve") {
  const std::int64_t size = GENERATE(1, 4, 120);
  const Tensor general = matrix(0, size) + 1.5 * eye(size, float64);
  const Tensor definite = matmul(general, transpose(general));
  const Tensor b = matrix(1, size)[0];
  const auto both = [&](T right) {
    return stack({solve::cg([&](T x) { return matmul(definite, x); }, right).x,
                  solve::gmres([&](T x) { return matmul(general, x); }, right).x});
  };
  const Tensor expected = stack({linalg::solve(definite, b), linalg::solve(general, b)});
  expect_close(both(b), expected, 1e-8);
  expect_close(jit(vmap(both))(stack({b, 0 * b})), stack({expected, 0 * expected}), 1e-8);
}

TEST_CASE("a preconditioner saves steps, on a tree") {
  const Tensor scale = pow(10.0, linspace(0, 3, 40, float64));
  const auto apply = [&](const Point& p) { return Point{scale * p.x, 2 * p.y}; };
  const auto undo = solve::preconditioner([&](const Point& p) { return Point{p.x / scale, p.y}; });
  const Point b{scale, number(1)};
  for (const auto& found : {solve::cg(apply, b, undo), solve::gmres(apply, b, undo)}) {
    expect_close(found.x.x, ones_like(scale), 1e-9);
    CHECK(found.steps.item<int>() <= 3);
  }
  CHECK(solve::cg(apply, b).steps.item<int>() > 20);
}

TEST_CASE("a linear system with no solution is an error") {
  const Tensor b = numbers({1, 1});
  check_throws<SolveError>([&] { return solve::cg([](T x) { return numbers({1, -3}) * x; }, b); },
                           {"positive definite"});
  check_throws<SolveError>([&] { return solve::gmres([](T x) { return numbers({1, 0}) * x; }, b); },
                           {"solve::gmres"});
  check_throws<SolveError>([&] { return solve::cg([](T x) { return x; }, b * NAN); },
                           {"at the start"});
}

}  // namespace tendril::testing
