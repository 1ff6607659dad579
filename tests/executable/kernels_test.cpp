// What generated code promises beyond right values.

#include <cstdio>
#include <fstream>
#include <sstream>
#include <thread>

#include <unistd.h>

#include <tendril/tendril.hpp>

#include "cpu/codegen/routine.hpp"
#include "executable/compiled.hpp"
#include "support/backends.hpp"
#include "support/expect.hpp"
#include "support/thread_count.hpp"

namespace tendril::testing {
namespace {

using T = const Tensor&;
using Pair = std::pair<Tensor, Tensor>;

Tensor noise(int seed, const Shape& shape) {
  return random::normal(random::key(seed), shape, float64);
}

Tensor oscillate(T rates, T start) {
  const auto step = [&](T y) {
    const Tensor next = y + 0.01 * stack({y[1] * rates[0], -sin(y[0]) * rates[1]});
    return Pair(next, next);
  };
  return sum(square(scan(step, start, 300).second));
}

/// Whether one kernel is all that a program runs.
bool is_one_kernel(const std::string& text) {
  std::istringstream lines(text);
  std::vector<std::string> steps;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with('%') && line.find(" = constant ") == std::string::npos) {
      steps.push_back(line);
    }
  }
  return steps.size() == 1 && steps[0].find(" = kernel(") != std::string::npos;
}

std::string contents_of(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

}  // namespace

TEST_CASE("a loop, its gradient and a batch of those are one kernel each") {
  const Tensor rates = tensor({1.1, 0.7});
  const Tensor starts = noise(0, {37, 2});
  const auto check = [](const auto& f, const auto&... arguments) {
    const auto jitted = jit(f);
    INFO(jitted.program(arguments...));
    CHECK(is_one_kernel(jitted.program(arguments...)));
    expect_close(jitted(arguments...), f(arguments...), 1e-12);
  };
  check(oscillate, rates, starts[0]);
  check(grad(oscillate), rates, starts[0]);
  check(vmap(grad(oscillate), in_axes(none, 0)), rates, starts);
}

TEST_CASE("examples in one vector stop on their own, and raise no error once they have") {
  const Tensor table = tensor({10, 20, 30});
  const auto sum_from = [&](T first) {
    return while_loop([](const Pair& s) { return s.first < 3; },
                      [&](const Pair& s) { return Pair(s.first + 1, s.second + table[s.first]); },
                      Pair(first, tensor(0)))
        .second;
  };
  for_each_backend([&] {
    const auto f = jit(vmap(sum_from));
    CHECK(is_one_kernel(f.program(arange(7))));
    expect_values(f(tensor({0, 99, 2, 1, 3, -1, 7})), {7}, {60, 0, 30, 50, 0, 90, 0});
    check_throws<IndexError>([&] { return f(tensor({0, 99, 2, 1, 3, -4, 7})); },
                             {"index -4", "size 3"});
  });
}

TEST_CASE("an index out of range is the kernel's error, on any thread and wherever it is used") {
  const ThreadCount threads(3);
  const auto read = [](T x, T at) { return exp(sin(take(x, at) * 2)); };
  const auto write = [](T x, T at) { return (x + 1).at(at).add(1); };
  const auto read_in_part = [&](T x, T at) { return read(x, at)[0]; };
  const Tensor x = noise(0, {100});
  for_each_backend([&] {
    for (const std::int64_t bad :
         {std::int64_t{100}, std::int64_t{-101}, INT64_MIN, std::int64_t{1} << 40}) {
      for (const std::int64_t count : {3, 100'001}) {
        const Tensor at = zeros({count}, int64).at(count - 1).set(bad);
        const std::string index =
            "index " + std::to_string(bad) + " is out of range for an axis of size 100";
        check_throws<IndexError>([&] { return jit(read)(x, at); }, {"take", index});
        check_throws<IndexError>([&] { return jit(write)(x, at); }, {index});
        check_throws<IndexError>([&] { return jit(read_in_part)(x, at); }, {index});
      }
    }
  });
}

TEST_CASE("pairwise distances and a stencil hold no large temporary") {
  const auto peak_of = [](const auto& f, T x) {
    const auto jitted = jit(f);
    const Tensor expected = f(x);
    const metrics::PeakMemory meter;
    const Tensor found = jitted(x);
    const std::int64_t bytes = meter.bytes();
    expect_close(found, expected, 1e-12);
    return bytes;
  };
  const auto energy = [](T x) {
    return sum(1 / sqrt(sum(square(x(slice(), newaxis) - x), -1) + 1));
  };
  CHECK(peak_of(energy, noise(0, {1200, 3})) < 1 << 20);
  CHECK(peak_of(grad(energy), noise(0, {1200, 3})) < 1 << 20);

  const auto smooth = [](T u) {
    const auto inner = slice(1, -1);
    return u +
           0.1 * pad(u(slice(0, -2), inner) + u(slice(2, none), inner) - 2 * u(inner, inner), 1);
  };
  // The ops are faster than the interpreter here, and jit chooses them.
  const int arrays = detail::cpu::default_backend() == detail::cpu::Backend::native ? 1 : 2;
  CHECK(peak_of(smooth, noise(1, {300, 301})) < std::int64_t{300} * 301 * 4 * (2 * arrays + 1));
}

TEST_CASE("a long sum keeps its digits, and its bits on any number of threads") {
  const Tensor x = contiguous(full({3'000'001}, 0.1, float32));
  for_each_backend([&] {
    const auto f = jit([](T y) { return sum(y + y); });
    const ThreadCount one(1);
    const Tensor alone = f(x);
    expect_values(alone, {}, {3'000'001 * 2 * double{0.1F}}, 2e-6);
    const ThreadCount threads(3);
    expect_same_bits(f(x), alone);
  });
}

TEST_CASE("moments keep their range, and systems without an answer give NaN") {
  for_each_backend([] {
    const auto norms = jit([](T x) { return linalg::vector_norm(x, -1); });
    expect_close(norms(tensor({{3e200, 4e200}, {3e-200, 4e-200}, {3., 4.}, {0., 0.}})) /
                     tensor({1e200, 1e-200, 1., 1.}),
                 tensor({5., 5., 5., 0.}));
    expect_values(jit([](T x) { return mean(x); })(contiguous(full({100}, 1e308, float64))) / 1e308,
                  {}, {1});
    const Tensor singular = tensor({{1., 2.}, {2., 4.}});
    CHECK(all(isnan(jit(linalg::solve)(singular, ones({2}, float64)))).item<bool>());
    CHECK(all(isnan(jit([](T a) { return linalg::cholesky(a); })(singular))).item<bool>());
    expect_values(jit(linalg::solve)(tensor({{1e-30, 1.}, {1., 1.}}), tensor({1., 2.})), {2},
                  {1, 1});
  });
}

TEST_CASE("more live values than registers survive loops, calls and exchanges") {
  const auto f = [](T x) {
    const auto step = [](const std::vector<Tensor>& now) {
      std::vector<Tensor> next(now.size());
      for (std::size_t i = 0; i < now.size(); ++i) {
        const Tensor& other = now[(i * 7 + 1) % now.size()];
        next[i] = i % 3 == 0    ? other
                  : i % 11 == 1 ? lgamma(2 + abs(other)) * 0.1
                                : sin(now[i] * 3e9) + other * 0.5;
      }
      return std::pair(next, none);
    };
    return stack(scan(step, unstack(x), 5).first);
  };
  for_each_backend([&] {
    for (const Shape& shape : {Shape{60}, Shape{60, 11}}) {
      expect_same_bits(jit(f)(noise(0, shape)), f(noise(0, shape)));
    }
  });
}

TEST_CASE("a Jacobian's known zeros cost nothing, and a zero that is a value still gives NaN") {
  const auto f = [](T x) { return stack({sqrt(x[0]), x[1] * 2, square(sqrt(x[2]))}); };
  for_each_backend([&] {
    expect_same_bits(jit(jacfwd(f))(zeros({3}, float64)), jacfwd(f)(zeros({3}, float64)));
  });
}

TEST_CASE("code is never writable, is freed with its recording, and can be named for perf") {
  const auto mappings = [](std::string_view permissions) {
    std::istringstream lines(contents_of("/proc/self/maps"));
    int count = 0;
    for (std::string line; std::getline(lines, line);) {
      count += line.find(permissions) != std::string::npos &&
                       line.find_first_of("/[") == std::string::npos
                   ? 1
                   : 0;
    }
    return count;
  };
#ifdef __aarch64__
  const bool is_native = true;
#else
  const bool is_native = instruction_set() != "baseline";
#endif
  const std::string names = "/tmp/perf-" + std::to_string(getpid()) + ".map";
  const int before = mappings(" r-xp ");
  for (const std::string backend : {"native", "portable"}) {
    const EnvironmentVariable choice("TENDRIL_JIT", backend);
    const EnvironmentVariable naming("TENDRIL_PERF_MAP", "1");
    const auto f = jit(oscillate);
    static_cast<void>(f(tensor({1.1, 0.7}), tensor({1., 0.})));
    const bool expects_code = is_native && backend == "native";
    CHECK((mappings(" r-xp ") > before) == expects_code);
    CHECK(mappings(" rwxp ") == 0);
    CHECK((contents_of(names).find("tendril::kernel") != std::string::npos) == expects_code);
    std::remove(names.c_str());
    f.clear_cache();
    CHECK(mappings(" r-xp ") == before);
  }
  const EnvironmentVariable choice("TENDRIL_JIT", "fast");
  check_throws<ValueError>([] { return jit(oscillate)(ones({2}), ones({2})); },
                           {"TENDRIL_JIT", "portable"});
}

TEST_CASE("several threads run one kernel at once") {
  const auto f = jit(grad(oscillate));
  const Tensor starts = noise(0, {4, 2});
  std::vector<Tensor> found(4);
  {
    std::vector<std::jthread> threads;
    threads.reserve(found.size());
    for (std::size_t i = 0; i < found.size(); ++i) {
      threads.emplace_back([&, i] { found[i] = f(tensor({1.1, 0.7}), starts[i]); });
    }
  }
  expect_close(stack(found), vmap(grad(oscillate), in_axes(none, 0))(tensor({1.1, 0.7}), starts),
               1e-12);
}

}  // namespace tendril::testing
