#include <atomic>
#include <cmath>
#include <iostream>
#include <map>
#include <stdexcept>
#include <thread>

#include <tendril/core.hpp>
#include <tendril/metrics.hpp>
#include <tendril/state/flag.hpp>
#include <tendril/transforms.hpp>

#include "support/captured_stream.hpp"
#include "support/catch.hpp"
#include "support/deferred_device.hpp"
#include "support/expect.hpp"

namespace tendril::testing {
namespace {

struct Scaled {
  Tensor x;
  int factor;
};

Tensor cubic(const Tensor& x) { return sum(x * x * x); }

/// `jit` of a function of any arguments, which counts how often that function itself runs.
template <class F>
auto counted(int& runs, F function, const JitOptions& options = {}) {
  return jit(
      [&runs, function](const auto&... arguments) {
        ++runs;
        return function(arguments...);
      },
      options);
}

}  // namespace

TEST_CASE("jit records once for each signature") {
  int runs = 0;
  const auto f = counted(runs, [](const std::vector<Scaled>& parts) {
    return Scaled{parts.back().x * parts.back().factor + ones({}), static_cast<int>(parts.size())};
  });
  const auto call = [&](const Tensor& x, int factor, std::size_t count = 1) {
    return f(std::vector(count, Scaled{x, factor}));
  };
  expect_values(call(tensor({1.f, 2.f}), 3).x, {2}, {4, 7});
  expect_values(call(tensor({5.f, 6.f}), 3).x, {2}, {16, 19});
  CHECK(runs == 1);
  expect_values(call(tensor({5.f, 6.f}), 2).x, {2}, {11, 13});
  expect_values(call(tensor({5.f}), 2).x, {1}, {11});
  expect_values(call(tensor({5.}), 2).x, {1}, {11});
  CHECK(call(tensor({5.}), 2, 4).factor == 4);
  CHECK(runs == 5);
  {
    const DefaultDevice there(deferred_device());
    CHECK(call(tensor({5.f}), 2).x.device() == deferred_device());
  }
  {
    const DefaultDtype wide(float64);
    CHECK(call(tensor({5.f}), 2).x.dtype() == float64);
  }
  expect_values(call(tensor({0.f, 1.f}), 3).x, {2}, {1, 4});
  CHECK(runs == 7);
  CHECK(f.cache_size() == 7);
}

TEST_CASE("jit copies the text that it is given") {
  const auto f = jit([](const Tensor& x, const std::string& how) { return how == "neg" ? -x : x; });
  char text[] = "neg";
  expect_values(f(tensor(1.f), static_cast<const char*>(text)), {}, {-1});
  text[0] = 'p';
  expect_values(f(tensor(1.f), static_cast<const char*>(text)), {}, {1});
  expect_values(f(tensor(1.f), "neg"), {}, {-1});
  CHECK(f.cache_size() == 2);
}

TEST_CASE("the cache is bounded, and drops what has gone unused for longest") {
  int runs = 0;
  const auto f = counted(runs, [](const Tensor& x) { return x + 1; }, {.capacity = 2});
  for (const int size : {1, 2, 1, 3, 1}) {
    CHECK(f(ones({size})).size() == size);
  }
  CHECK(runs == 3);
  CHECK(f(ones({2})).size() == 2);
  CHECK(runs == 4);
  CHECK(f.cache_size() == 2);
  f.clear_cache();
  CHECK(f.cache_size() == 0);
  CHECK_THROWS_AS(jit(cubic, {.capacity = 0}), ValueError);
}

TEST_CASE("static data that forces eight recordings gets one warning, with its path") {
  const auto f = jit([](const Tensor& x, const std::map<std::string, Scaled>& by_name) {
    return x * by_name.at("a").factor;
  });
  const CapturedStream errors(std::cerr);
  const std::int64_t before = metrics::counter("jit::recordings");
  for (int factor = 0; factor < 20; ++factor) {
    CHECK(errors.text().empty() == (factor < 8));
    expect_values(f(ones({}), std::map<std::string, Scaled>{{"a", {ones({}), factor}}}), {},
                  {1.0 * factor});
  }
  CHECK(errors.text().find("argument 1 at a.factor") != std::string::npos);
  CHECK(std::ranges::count(errors.text(), '\n') == 1);
  CHECK(metrics::counter("jit::recordings") == before + 20);
  CHECK(metrics::metric("jit::recording_seconds").samples >= 20);
}

TEST_CASE("a function that must be recorded on every call gets one warning") {
  Flag training = true;
  const auto f = jit([&] { training = false; });
  const CapturedStream errors(std::cerr);
  for (int call = 0; call < 20; ++call) {
    CHECK(errors.text().empty() == (call < 8));
    f();
  }
  CHECK(errors.text().find("assigns to a Flag") != std::string::npos);
  CHECK(std::ranges::count(errors.text(), '\n') == 1);
}

TEST_CASE("jit nests with the other transforms in either order") {
  const Tensor x = tensor({1., 2.});
  const Tensor batch = tensor({{1., 2.}, {3., 4.}});
  int runs = 0;
  const auto f = counted(runs, cubic);
  for (int repeat = 0; repeat < 2; ++repeat) {
    expect_values(grad(f)(x), {2}, {3, 12});
    expect_values(jvp(f, x, x).second, {}, {27});
    expect_values(vmap(f)(batch), {2}, {9, 91});
    expect_values(hessian(f)(x), {2, 2}, {6, 0, 0, 12});
    expect_values(jit(f)(x), {}, {9});
    expect_values(jit(vmap(jit(grad(f))))(batch), {2, 2}, {3, 12, 27, 48});
    expect_values(grad(remat(f))(x), {2}, {3, 12});
  }
  CHECK(runs == 1);
  expect_values(jit([](const Tensor& at) { return jvp(cubic, at, at).second; })(x), {}, {27});
  expect_values(jit(jacrev(grad(cubic)))(x), {2, 2}, {6, 0, 0, 12});

  const auto doubled = custom_vjp([](const Tensor& t) { return std::pair(t, 0); },
                                  [](int /*saved*/, const Tensor& d) { return 2 * d; });
  const auto g = [&](const Tensor& t) { return cubic(doubled(t)); };
  expect_values(grad(jit(g))(x), {2}, {6, 24});
  expect_values(jit(grad(g))(x), {2}, {6, 24});
}

TEST_CASE("a captured tracer is followed, and its recording ends with its transform") {
  int runs = 0;
  Tensor captured;
  const auto f = counted(runs, [&](const Tensor& y) { return captured * y; });
  const auto loss = [&](const Tensor& x) {
    captured = x;
    return f(f(tensor(1.f)));
  };
  expect_values(grad(loss)(tensor(3.f)), {}, {6});
  expect_values(grad(loss)(tensor(5.f)), {}, {10});
  CHECK(runs == 2);
  CHECK(f.cache_size() == 1);
}

TEST_CASE("clear_cache makes jit see a captured number again") {
  float captured = 2;
  const auto f = jit([&](const Tensor& x) { return x * captured; });
  expect_values(f(tensor(1.f)), {}, {2});
  captured = 5;
  f.clear_cache();
  expect_values(f(tensor(1.f)), {}, {5});
}

TEST_CASE("what jit cannot follow is an error that names the remedy") {
  const Tensor x = tensor({1.f, 0.f});
  check_throws<TransformError>(
      [&] { return jit([](const Tensor& t) { return t[0] ? t : -t; })(x); }, {"jit", "cond"});
  check_throws<TransformError>([&] { return jit([](const Tensor& t) { return t(t > 0); })(x); },
                               {"jit", "where"});
  Tensor kept;
  expect_values(jit([&](const Tensor& t) { return kept = t + 1; })(x), {2}, {2, 1});
  check_throws<TransformError>([&] { return kept + 1; }, {"jit", "return it"});
  check_throws<TransformError>(
      [&] { jit([](Scaled& scaled) { scaled.x = -scaled.x; })(Scaled{x, 1}); },
      {"jit", "argument 0 at x"});
}

TEST_CASE("a function that throws leaves no recording and a usable thread") {
  bool fails = true;
  const auto f = jit([&](const Tensor& x) { return fails ? throw std::runtime_error("no") : -x; });
  CHECK_THROWS_AS(f(ones({})), std::runtime_error);
  CHECK(f.cache_size() == 0);
  fails = false;
  expect_values(f(ones({})), {}, {-1});
}

TEST_CASE("jit prints its program without running it") {
  const auto f = jit([](const Tensor& x, const Tensor& i) {
    static_cast<void>(tanh(x));
    return sin(x)(i);
  });
  const std::string text = f.program(ones({2}), tensor({7}));
  CHECK(text.find("sin") != std::string::npos);
  CHECK(text.find("tanh") == std::string::npos);
  CHECK_THROWS_AS(f(ones({2}), tensor({7})), IndexError);
}

TEST_CASE("threads share a jitted function, which records each signature once") {
  std::atomic<int> runs = 0;
  const auto f = jit([&](const Tensor& x) {
    ++runs;
    return grad(cubic)(x);
  });
  std::atomic<int> wrong = 0;
  std::vector<std::thread> threads;
  for (int id = 1; id <= 4; ++id) {
    threads.emplace_back([&, id] {
      for (int call = 0; call < 300; ++call) {
        const int size = 1 + call % 3;
        wrong += sum(f(full({size}, id, float32))).item<int>() == 3 * id * id * size ? 0 : 1;
      }
    });
  }
  for (std::thread& thread : threads) {
    thread.join();
  }
  CHECK(wrong == 0);
  CHECK(runs == 3);
}

TEST_CASE("a constant can be read as bools while a function is recorded") {
  const Tensor flags = tensor({0.0, 0.5});
  const auto f = jit([&](const Tensor& x) { return flags.to_vector<bool>()[1] ? x + 1 : x; });
  CHECK(f(tensor(1.0)).item<double>() == 2);
}

TEST_CASE("numbers in a static container are told apart as single ones are") {
  using Numbers = Static<std::vector<double>>;
  int runs = 0;
  const auto f = jit([&](const Tensor& x, const Numbers& numbers) {
    ++runs;
    return x / numbers.value()[0];
  });
  const auto sign_for = [&](double number) {
    return sign(f(tensor(1.0), Numbers(std::vector{number}))).item<double>();
  };
  CHECK(sign_for(0.0) == 1);
  CHECK(sign_for(-0.0) == -1);
  CHECK(std::isnan(sign_for(NAN)));
  CHECK(std::isnan(sign_for(NAN)));
  CHECK(runs == 3);
}

}  // namespace tendril::testing
