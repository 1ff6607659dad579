#include "problems.hpp"
#include "support/exported.hpp"

namespace tendril::testing {
namespace {

/// Heron's square root.
struct Heron {
  struct State {
    Tensor x, steps;
  };

  State start() const { return {a, zeros({}, int64)}; }
  State step(const State& s) const { return {(s.x + a / s.x) / 2, s.steps + 1}; }

  solve::Progress progress(const State& s) const {
    const Tensor error = abs(square(s.x) - a);
    return {solve::end_if(solve::running(), error < 1e-12, Status::converged), s.steps, error, s.x};
  }

  Tensor a;
};

}  // namespace

TEST_CASE("the driver runs a user's solver under every transform") {
  const auto root_of = [](T a) {
    return solve::iterate(Heron{a}, {.name = "heron", .max_steps = 30}).x.x;
  };
  expect_values(root_of(number(9)), {}, {3}, 1e-12);
  expect_values(jit(vmap(grad(root_of)))(numbers({4, 16})), {2}, {0.25, 0.125}, 1e-9);
  check_throws<SolveError>([&] { return root_of(number(-2)); }, {"heron", "After 30 steps"});
}

TEST_CASE("a watch sees each step once and can stop the solver, under jit too") {
  std::vector<int> seen;
  const solve::Watch watch = [&](const solve::Progress& progress) {
    seen.push_back(progress.steps.item<int>());
    return seen.size() < 3;
  };
  const auto minimise = [&](T x) {
    return solve::minimize(rosenbrock, x, {.watch = watch}).status;
  };
  const auto integrate = [&](T x) {
    return solve::ode([](T, T y) { return -y; }, x, linspace(0, 50, 2000, float64),
                      {.watch = watch})
        .status;
  };
  using Run = std::function<Tensor(T)>;
  for (const Run& run : {Run(minimise), Run(jit(minimise)), Run(integrate), Run(jit(integrate))}) {
    seen.clear();
    CHECK((run(numbers({-1.2, 1})) == Status::stopped).item<bool>());
    CHECK(seen == std::vector{1, 2, 3});
  }
}

TEST_CASE("a long solve outside jit is compiled on the way") {
  int calls = 0;
  const auto swing = [&](T, T y) {
    ++calls;
    return stack({y[1], -y[0]});
  };
  const auto path = solve::ode(swing, numbers({1, 0}), numbers({0, 3000}), {.rtol = 1e-8});
  expect_values(path.end[0], {}, {std::cos(3000)}, 1e-4);
  CHECK(calls < path.steps.item<int>() / 4);
}

TEST_CASE("solvers and their derivatives are exported as C, where a failure returns 1") {
  const auto simulate = [](solve::Ode method) {
    return [=](T y, T rate) {
      return solve::ode([&](T, T x) { return -rate * sin(x); }, y, numbers({0, 1, 2}),
                        {.method = method, .max_steps = 300})
          .ys;
    };
  };
  const auto residuals = [](T x, T a) { return stack({x[0] * x[1] - a, x[0] - 2 * x[1]}); };
  const std::vector<Binary> functions{
      simulate(solve::Ode::nonstiff),
      simulate(solve::Ode::stiff),
      [&](T y, T rate) {
        return grad([&](T r) { return sum(simulate(solve::Ode::nonstiff)(y, r)); })(rate);
      },
      [&](T start, T a) { return solve::root([&](T x) { return residuals(x, a); }, start).x; },
      [&](T start, T a) {
        return solve::least_squares([&](T x) { return residuals(x, a); }, start).x;
      },
      [&](T start, T a) {
        return solve::minimize([&](T x) { return sum(square(residuals(x, a))); }, start).x;
      },
      [](T b, T a) { return solve::cg([&](T x) { return a * x + flip(x); }, b).x; },
      [](T b, T a) { return solve::gmres([&](T x) { return a * x + flip(x); }, b).x; }};
  const Tensor start = numbers({1, 2});
  for (std::size_t i = 0; i < functions.size(); ++i) {
    INFO("function " << i);
    const Exported exported(functions[i], start, number(3));
    expect_close(exported(start, number(3)), functions[i](start, number(3)), 1e-8);
    const std::array<double, 2> bad{NAN, 1};
    std::array<double, 6> result{};
    CHECK(exported.call(bad.data(), &bad[1], result.data()) == 1);
  }
}

}  // namespace tendril::testing
