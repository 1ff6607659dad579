#include <numbers>

#include "problems.hpp"

namespace tendril::testing {
namespace {

using solve::Ode;

struct Spring {
  Tensor position, speed;
};

Spring swing(T, const Spring& s) { return {s.speed, -s.position}; }

Tensor decay(T, T y) { return -y; }

Tensor robertson(T, T y) {
  const Tensor slow = 0.04 * y[0] - 1e4 * y[1] * y[2];
  const Tensor fast = 3e7 * square(y[1]);
  return stack({-slow, slow - fast, fast});
}

void expect_relative(T actual, const std::vector<double>& expected, double tolerance) {
  expect_close(actual / numbers(expected), ones_like(actual), tolerance);
}

}  // namespace

TEST_CASE("a struct is integrated, and interpolated at the given times") {
  const Ode method = GENERATE(Ode::nonstiff, Ode::stiff);
  const Tensor times = linspace(0, 10, 301, float64);
  const auto run = [&](const Spring& start) {
    return solve::ode(swing, start, times, {.method = method, .rtol = 1e-8});
  };
  const Spring start{number(1), number(0)};
  for (const auto& path : {run(start), jit(run)(start)}) {
    CHECK(path.ok.item<bool>());
    expect_close(path.ys.position, cos(times), 5e-7);
    expect_close(path.ys.speed, -sin(times), 5e-7);
    expect_close(path.end.position, cos(times[-1]), 5e-7);
  }
}

TEST_CASE("the default tolerance follows the dtype and the size of the state") {
  const Tensor times = numbers({0, 3});
  expect_relative(solve::ode(decay, numbers({1e-20}), times).end, {1e-20 * std::exp(-3)}, 1e-5);
  const Tensor single = solve::ode(decay, ones({}, float32), times.astype(float32)).end;
  expect_close(single, full({}, std::exp(-3), float32), 1e-5);
}

TEST_CASE("a huge element does not loosen the tolerance of the others") {
  const auto f = [](T, T y) { return stack({y[1], -y[0], 0.0}); };
  for (const DType dtype : {float32, float64}) {
    const Tensor start = numbers({1, 0, 2.5e19}).astype(dtype);
    expect_values(solve::ode(f, start, numbers({0, 20}).astype(dtype)).end[0], {}, {std::cos(20)},
                  1e-4);
  }
}

TEST_CASE("the stiff method starts where a slope of the function is infinite") {
  const auto fill = [](T t, T y) { return stack({sqrt(t), 1 + sqrt(y[1])}); };
  // The second element is 1 at this time.
  const double last = 2 - std::log(4);
  const auto path = solve::ode(fill, numbers({0, 0}), numbers({0, last}), {.method = Ode::stiff});
  expect_values(path.end, {2}, {std::pow(last, 1.5) / 1.5, 1}, 1e-5);
}

TEST_CASE("fixed steps show the order of each method") {
  const auto error = [](Ode method, double step) {
    const auto f = [](T t, T y) { return cos(t) * y; };
    const auto path =
        solve::ode(f, number(1), numbers({0, 2}), {.method = method, .fixed_step = step});
    CHECK(path.steps.item<int>() == std::lround(2 / step));
    return std::abs(path.end.item<double>() - std::exp(std::sin(2)));
  };
  CHECK(std::log2(error(Ode::nonstiff, 0.1) / error(Ode::nonstiff, 0.05)) > 4.7);
  CHECK(std::log2(error(Ode::stiff, 0.05) / error(Ode::stiff, 0.025)) > 3.7);
}

TEST_CASE("the Arenstorf orbit closes") {
  const auto f = [](T, T y) {
    const double moon = 0.012277471;
    const Tensor a = (1 - moon) * pow(square(y[0] + moon) + square(y[1]), -1.5);
    const Tensor b = moon * pow(square(y[0] - 1 + moon) + square(y[1]), -1.5);
    return stack({y[2], y[3], y[0] + 2 * y[3] - a * (y[0] + moon) - b * (y[0] - 1 + moon),
                  y[1] - 2 * y[2] - (a + b) * y[1]});
  };
  const Tensor start = numbers({0.994, 0, 0, -2.00158510637908252});
  const Tensor period = numbers({0, 17.0652165601579626});
  expect_close(solve::ode(f, start, period, {.rtol = 1e-12, .atol = 1e-12}).end, start, 1e-7);
}

// The expected values are those of SciPy's Radau at a tolerance of 1e-12.
TEST_CASE("Robertson's reactions and HIRES agree with SciPy") {
  const auto path =
      solve::ode(robertson, numbers({1, 0, 0}), numbers({0, 0.4, 40, 1e5}), {.method = Ode::stiff});
  expect_relative(path.ys[1], {9.851721138610e-01, 3.386395378975e-05, 1.479402218522e-02}, 2e-5);
  expect_relative(path.ys[2], {7.158270687194e-01, 9.185534764559e-06, 2.841637457458e-01}, 2e-5);
  expect_relative(path.ys[3], {1.786592114213e-02, 7.274751468448e-08, 9.821340061104e-01}, 2e-5);
  CHECK(path.steps.item<int>() < 400);

  const auto hires = [](T, T y) {
    const Tensor binding = 280 * y[5] * y[7] - 1.81 * y[6];
    return stack({-1.71 * y[0] + 0.43 * y[1] + 8.32 * y[2] + 0.0007, 1.71 * y[0] - 8.75 * y[1],
                  -10.03 * y[2] + 0.43 * y[3] + 0.035 * y[4],
                  8.32 * y[1] + 1.71 * y[2] - 1.12 * y[3], -1.745 * y[4] + 0.43 * (y[5] + y[6]),
                  -280 * y[5] * y[7] + 0.69 * (y[3] + y[6]) + 1.71 * y[4] - 0.43 * y[5], binding,
                  -binding});
  };
  const Tensor start = numbers({1, 0, 0, 0, 0, 0, 0, 0.0057});
  expect_relative(solve::ode(hires, start, numbers({0, 321.8122}), {.method = Ode::stiff}).end,
                  {7.371312573326e-04, 1.442485726316e-04, 5.888729740967e-05, 1.175651343283e-03,
                   2.386356198831e-03, 6.238968252742e-03, 2.849998395186e-03, 2.850001604814e-03},
                  2e-5);
}

TEST_CASE("the stiff method takes a system that is too large to write out") {
  const Tensor rates = pow(10.0, linspace(-1, 6, 40, float64));
  const auto path = solve::ode([&](T, T y) { return rates * (1 - y); }, zeros_like(rates),
                               numbers({0, 1}), {.method = Ode::stiff});
  expect_close(path.end, -expm1(-rates), 1e-5);
}

TEST_CASE("time runs backwards with its own sign") {
  const Ode method = GENERATE(Ode::nonstiff, Ode::stiff);
  const Tensor times = numbers({2, 1, -1});
  const auto path =
      solve::ode([](T t, T y) { return t * y; }, number(std::exp(2)), times, {.method = method});
  expect_close(path.ys, exp(square(times) / 2), 2e-5);
  CHECK(path.end_time.item<double>() == -1);
}

TEST_CASE("an empty interval and a repeated time give the state there") {
  expect_values(solve::ode(decay, number(3), numbers({1})).ys, {1}, {3}, 0);
  expect_values(solve::ode(decay, number(3), numbers({1, 1, 1})).ys, {3}, {3, 3, 3}, 0);
  const Tensor times = numbers({0, 0, 1, 1, 2, 2});
  expect_close(solve::ode(decay, number(1), times).ys, exp(-times));
}

TEST_CASE("a slope of 0 at the start hides nothing") {
  expect_values(solve::ode([](T t, T) { return pow(t, 3); }, number(0), numbers({0, 2})).end, {},
                {4});
  const auto bump = [](T t, T) { return exp(-square(t - 5)); };
  expect_values(solve::ode(bump, number(0), numbers({0, 10})).end, {},
                {std::sqrt(std::numbers::pi)}, 1e-5);
  const auto rest = solve::ode(decay, number(0), numbers({0, 1e6}));
  CHECK(rest.end.item<double>() == 0);
  CHECK(rest.steps.item<int>() < 20);
}

TEST_CASE("a trial step that gives NaN is rejected") {
  int trials_outside = 0;
  const auto drain = [&](T, T y) {
    trials_outside += y < 0 ? 1 : 0;
    return -exp(log(y));
  };
  const auto path = solve::ode(drain, number(1), numbers({0, 60}), {.atol = 1e-3});
  CHECK(trials_outside > 0);
  expect_values(path.end, {}, {0}, 1e-3);
}

TEST_CASE("the function may read values, and is called only between the first and the last time") {
  const Ode method = GENERATE(Ode::nonstiff, Ode::stiff);
  const double last = GENERATE(1e-9, 0.3, 700.1, -0.7);
  double earliest = 0;
  double latest = 0;
  const auto f = [&](T t, const Spring& s) {
    earliest = std::min(earliest, t.item<double>());
    latest = std::max(latest, t.item<double>());
    return swing(t, s);
  };
  const auto path = solve::ode(f, Spring{number(1), number(0)}, numbers({0, last}),
                               {.method = method, .rtol = 1e-4});
  CHECK(earliest == std::min(last, 0.0));
  CHECK(latest == std::max(last, 0.0));
  expect_values(path.end.position, {}, {std::cos(last)}, 1e-4 * (1 + 2 * std::abs(last)));
}

TEST_CASE("no step crosses a jump") {
  const auto pulse = [](T t, T y) { return where((t >= 5) & (t < 5.001), 1000, zeros_like(y)); };
  const solve::OdeOptions options{.jumps = numbers({5, 5.001})};
  expect_values(solve::ode(pulse, number(0), numbers({0, 10}), options).end, {}, {1}, 1e-10);
  expect_values(solve::ode(pulse, number(0), numbers({10, 0}), options).end, {}, {-1}, 1e-10);
}

TEST_CASE("an event stops the solver, and later times are NaN") {
  const auto fall = [](T, const Spring& s) { return Spring{s.speed, number(-10)}; };
  const auto path = solve::ode(fall, Spring{number(20), number(0)}, numbers({0, 1, 3}),
                               solve::until([](T, const Spring& s) { return s.position; }));
  CHECK((path.ok & path.found_event).item<bool>());
  expect_values(path.end_time, {}, {2}, 1e-9);
  expect_values(path.end.speed, {}, {-20}, 1e-9);
  expect_values(path.ys.position[1], {}, {15}, 1e-9);
  CHECK(isnan(path.ys.position[2]).item<bool>());
}

TEST_CASE("each failure of an ODE has its own message, under jit too") {
  const auto fails = [](const solve::detail::Field& f, double y0, const std::vector<double>& times,
                        std::string_view cause) {
    const auto run = [&](T y, T ts) { return solve::ode(f, y, ts, {.max_steps = 5000}).ys; };
    check_throws<SolveError>([&] { return run(number(y0), numbers(times)); },
                             {"solve::ode", cause, "the time is"});
    check_throws<SolveError>([&] { return jit(run)(number(y0), numbers(times)); }, {cause});
  };
  fails(decay, NAN, {0, 1}, "at the start");
  fails(decay, 1, {0, 2, 1}, "not sorted");
  fails(decay, 1, {0, NAN}, "not sorted");
  fails([](T, T y) { return square(y); }, 1, {0, 2}, "underflowed");
  fails([](T t, T) { return sqrt(1 - t); }, 1, {0, 2}, "became NaN");
  fails([](T t, T y) { return 1e6 * (cos(t) - y); }, 0, {0, 10}, "Ode::stiff");
  fails([](T t, T) { return cos(t); }, 0, {0, 1e6}, "raise max_steps");
  check_throws<ShapeError>([] { return solve::ode(decay, number(1), number(1)); }, {"1-D"});
  check_throws<Error>(
      [] { return solve::ode([](T, T y) { return y[0]; }, ones({2}), numbers({0, 1})); },
      {"solve::ode", "shape"});
}

TEST_CASE("under vmap each example has its own steps, and a failure touches no other") {
  const auto run = [](solve::OnFailure on_failure) {
    return vmap([=](T y) {
      return solve::ode([](T, T x) { return square(x); }, y, numbers({0, 1}),
                        {.on_failure = on_failure});
    });
  };
  const Tensor starts = numbers({0.5, 2, -1, NAN, 0.9});
  for (const auto& path : {run(solve::report)(starts), jit(run(solve::report))(starts)}) {
    expect_values(path.ok, {5}, {1, 0, 1, 0, 1});
    expect_values(path.end[slice(0, 5, 2)], {3}, {1, -0.5, 9}, 2e-5);
    CHECK((path.status[1] == Status::step_underflow).item<bool>());
    CHECK(isnan(path.ys(1, 1)).item<bool>());
    CHECK(path.steps[0].item<int>() < path.steps[4].item<int>());
  }
  check_throws<SolveError>([&] { return jit(run(solve::OnFailure::raise))(starts); },
                           {"solve::ode"});
}

}  // namespace tendril::testing
