#include "problems.hpp"

namespace tendril::testing {
namespace {

using Function = std::function<Tensor(T)>;

/// Compares the value and two derivatives at `x`, in both modes, eagerly and compiled.
void check_derivatives(const Function& f, const Function& exact, double x, double tolerance) {
  const auto forward = [](const Function& g) {
    return [g](T a) { return jvp(g, a, ones_like(a)).second; };
  };
  const auto all = [&](const Function& g) {
    return [=](T a) {
      return stack({g(a), grad(g)(a), forward(g)(a), forward(grad(g))(a), grad(grad(g))(a)});
    };
  };
  const Tensor expected = all(exact)(number(x));
  expect_close(all(f)(number(x)), expected, tolerance);
  expect_close(jit(all(f))(number(x)), expected, tolerance);
  expect_close(grad(jit(f))(number(x)), expected[1], tolerance);
  const Tensor batch = numbers({x, 1.25 * x});
  expect_close(jit(vmap(grad(f)))(batch), vmap(grad(exact))(batch), tolerance);
}

}  // namespace

TEST_CASE("an unused parameter does not spoil the derivatives of the others, or of the minimum") {
  const auto minimum = [](T a) {
    return solve::minimize([&](T x) { return square(x[0] - a) + a * square(x[0]); },
                           numbers({1, 1}));
  };
  const auto fit = [](T a) {
    return solve::least_squares([&](T x) { return stack({x[0] - a, x[0] - a * a}); },
                                numbers({1, 1}));
  };
  check_derivatives([&](T a) { return minimum(a).x[0]; }, [](T a) { return a / (1 + a); }, 2, 1e-6);
  check_derivatives([&](T a) { return minimum(a).value; }, [](T a) { return a * a * a / (1 + a); },
                    2, 1e-6);
  check_derivatives([&](T a) { return fit(a).x[0]; }, [](T a) { return (a + a * a) / 2; }, 2, 1e-6);
}

TEST_CASE("a minimum that is only flat at its solution gets no plausible derivative") {
  const auto place = [](T a) {
    return solve::minimize([&](T x) { return square(square(x - a)); }, number(2)).x;
  };
  CHECK(isnan(grad(place)(number(2))).item<bool>());
  CHECK(isnan(jvp(place, number(2), number(1)).second).item<bool>());
}

TEST_CASE("a solution has two right derivatives by a captured value, even from an exact start") {
  const double start = GENERATE(1, 2);
  const std::vector<Function> square_roots{
      [=](T a) { return solve::root([&](T x) { return x * x - a; }, number(start)).x; },
      [=](T a) {
        return solve::root([&](T x) { return x * x - a; }, solve::bracket(number(start), 9)).x;
      },
      [=](T a) {
        return solve::fixed_point([&](T x) { return (x + a / x) / 2; }, number(start)).x;
      },
      [=](T a) {
        return solve::minimize([&](T x) { return x * x * x / 3 - a * x; }, number(start)).x;
      },
      [=](T a) {
        // The residuals are not 0 at the minimum, so the Hessian is more than JᵀJ.
        return solve::least_squares([&](T x) { return stack({x, a / x}); }, number(start)).x;
      },
      [](T a) { return solve::cg([&](T x) { return sqrt(a) * x; }, a).x; },
      [](T a) { return solve::gmres([&](T x) { return sqrt(a) * x; }, a).x; }};
  for (std::size_t i = 0; i < square_roots.size(); ++i) {
    INFO("solver " << i);
    check_derivatives(square_roots[i], [](T a) { return sqrt(a); }, 4, 1e-8);
  }
}

TEST_CASE("the derivative of a system that is not symmetric uses the transpose") {
  const std::int64_t size = GENERATE(3, 1200);
  const Tensor b = cos(linspace(0, 9, size, float64));
  const auto apply = [](T x) { return 3 * x + roll(x, 1); };
  const auto by_gmres = [&](T right) { return solve::gmres(apply, right).x[1]; };
  const auto by_repeating = [&](T right) {
    return solve::fixed_point([&](T x) { return (right - roll(x, 1)) / 3; }, b).x[1];
  };
  for (const Tensor& gradient : {grad(by_gmres)(b), grad(by_repeating)(b)}) {
    expect_close(3 * gradient + roll(gradient, -1), (arange(size) == 1).astype(float64), 1e-8);
  }
}

TEST_CASE("a solution at a bound follows the bound") {
  const auto clipped = [](T a) {
    return solve::minimize([&](T x) { return square(x[0] - 5 * a) + square(x[1] - x[0] * a); },
                           numbers({0, 0}), solve::bounds(-9, stack({a, 9.0})))
        .x[1];
  };
  check_derivatives(clipped, [](T a) { return a * a; }, 1.5, 1e-7);
}

TEST_CASE("an ODE has derivatives by captures, the state and the times") {
  const solve::OdeOptions options{.method = GENERATE(solve::Ode::nonstiff, solve::Ode::stiff),
                                  .rtol = 1e-8};
  const auto f = [&](T a) {
    return sum(
        solve::ode([&](T, T y) { return -a * y; }, sin(a), stack({0.0, 0.3, a}), options).ys);
  };
  check_derivatives(f, [](T a) { return sin(a) * (1 + exp(-0.3 * a) + exp(-a * a)); }, 1.2, 1e-5);
}

TEST_CASE("the derivative of a state at rest is within the tolerance") {
  const auto by_state = [](T y0) {
    return solve::ode([](T, T y) { return stack({y[1], -y[0]}); }, stack({y0, 0.0}),
                      numbers({0, 20}))
        .end[0];
  };
  const auto by_force = [](T force) {
    return solve::ode([&](T, T y) { return stack({y[1], force - y[0]}); }, numbers({0, 0}),
                      numbers({0, 20}))
        .end[0];
  };
  const Tensor zero = number(0);
  expect_values(grad(by_state)(zero), {}, {std::cos(20)}, 2e-5);
  expect_values(jit(grad(by_force))(zero), {}, {1 - std::cos(20)}, 2e-5);
  expect_values(grad(jit(by_force))(zero), {}, {1 - std::cos(20)}, 2e-5);
  expect_values(jvp(by_force, zero, number(1)).second, {}, {1 - std::cos(20)}, 2e-5);
}

TEST_CASE("an infinite slope elsewhere leaves the derivative of a state at rest right") {
  const auto f = [](T force, T level) {
    const auto change = [&](T, T y) {
      return stack({y[1], force + sqrt(level) - 100 * y[0], -sqrt(y[2])});
    };
    return solve::ode(change, numbers({0, 0, 0}), numbers({0, 10})).end[0];
  };
  for (const Tensor& slope : {grad(f)(number(0), number(0)), jit(grad(f))(number(0), number(0))}) {
    expect_values(slope, {}, {(1 - std::cos(100)) / 100}, 1e-5);
  }
}

TEST_CASE("a second derivative is right where the state and its first derivative are at rest") {
  const auto f = [](T k) {
    return solve::ode([&](T t, T) { return k * k * cos(10 * t); }, number(0), numbers({0, 10})).end;
  };
  const Tensor zero = number(0);
  for (const Tensor& found : {hessian(f)(zero), jit(hessian(f))(zero), grad(grad(jit(f)))(zero)}) {
    expect_values(found, {}, {std::sin(100) / 5}, 1e-4);
  }
}

TEST_CASE("a rejected trial that gives NaN leaves the gradient alone") {
  const auto f = [](T a) {
    return solve::ode([&](T, T y) { return stack({-a * exp(log(y[0])), y[0]}); }, numbers({1, 0}),
                      numbers({0, 60}), {.atol = 1e-4})
        .end[1];
  };
  expect_values(grad(f)(number(1)), {}, {-1}, 1e-3);
  expect_values(jit(grad(f))(number(1)), {}, {-1}, 1e-3);
}

TEST_CASE("the time of an event has derivatives") {
  const auto landing = [](T gravity) {
    return solve::ode([&](T, T y) { return stack({y[1], -gravity}); }, numbers({20, 0}),
                      numbers({0, 9}), solve::until([](T, T y) { return y[0]; }))
        .end_time;
  };
  check_derivatives(landing, [](T gravity) { return sqrt(40 / gravity); }, 10, 1e-7);
}

TEST_CASE("a fit through an ODE runs under vmap under grad") {
  const Tensor times = linspace(0, 2, 5, float64);
  const auto fitted_rate = [&](T rate) {
    const auto residuals = [&](T guess) {
      return solve::ode([&](T, T y) { return -guess * y; }, number(1), times, {.rtol = 1e-8}).ys -
             exp(-square(rate) * times);
    };
    return solve::least_squares(residuals, number(1)).x;
  };
  const auto total = value_and_grad([&](T rates) { return sum(vmap(fitted_rate)(rates)); });
  const Tensor rates = numbers({0.7, 1.2});
  for (const auto& [value, gradient] : {total(rates), jit(total)(rates)}) {
    expect_close(value, sum(square(rates)), 1e-6);
    expect_close(gradient, 2 * rates, 1e-6);
  }
}

TEST_CASE("a failure is an error under grad too") {
  const auto f = [](T a) { return solve::root([&](T x) { return x * x + a; }, number(1)).x; };
  check_throws<SolveError>([&] { return grad(f)(number(2)); }, {"solve::root"});
  check_throws<SolveError>([&] { return jit(grad(f))(number(2)); }, {"solve::root"});
}

}  // namespace tendril::testing
