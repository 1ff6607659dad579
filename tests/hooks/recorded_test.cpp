// Hooks, tokens and monitors under the transforms that record their function.

#include <algorithm>

#include <tendril/tendril.hpp>

#include "hooks/log.hpp"
#include "support/catch.hpp"
#include "support/deferred_device.hpp"
#include "support/expect.hpp"

namespace td = tendril;
using namespace td::testing;
using td::Tensor;

namespace {

// Each transform once, from Function to Function.

Function eager(const Function& f) { return f; }
Function jitted(const Function& f) { return td::jit(f); }
Function slope(const Function& f) { return td::grad(f); }
Function mapped(const Function& f) { return td::vmap(f); }
Function recomputed(const Function& f) { return td::remat(f); }

Function pushed(const Function& f) {
  return [f](const Tensor& x) { return td::jvp(f, x, td::ones_like(x)).second; };
}

Function with(const Function& f, const char* name, const std::function<void(const Tensor&)>& seen) {
  return td::with_hooks(f, td::on(name, seen));
}

Function if_positive(const Function& on_true, const Function& on_false) {
  return [=](const Tensor& x) { return td::cond(x > 0, on_true, on_false, x); };
}

Function three_times(const Function& step) {
  return [step](const Tensor& x) {
    const auto body = [&](const Tensor& carry) { return std::pair(step(carry), carry); };
    return td::scan(body, x, td::length(3)).first;
  };
}

Function while_below_ten(const Function& step) {
  return [step](const Tensor& x) {
    return td::while_loop([](const Tensor& carry) { return carry < 10; }, step, x);
  };
}

Tensor square(const Tensor& x) { return td::hook(x * x, "y"); }
Tensor triple(const Tensor& x) { return td::hook_grad(x, "d") * 3; }
Tensor same(const Tensor& x) { return x; }

double at(const Function& f, double x) { return f(td::tensor(x)).item<double>(); }

/// Checks what `f` logs at `x`, eagerly and on jit's first and later calls.
void expect_log(Log& log, const Function& f, const Tensor& x, const std::string& expected) {
  const Function compiled = jitted(f);
  const Tensor result = f(x);
  CHECK(log.take() == expected);
  for (const char* call : {"first", "second"}) {
    INFO("on jit's " << call << " call");
    expect_close(compiled(x), result);
    CHECK(log.take() == expected);
  }
}

void expect_log(Log& log, const Function& f, double x, const std::string& expected) {
  expect_log(log, f, td::tensor(x), expected);
}

}  // namespace

TEST_CASE("hooks fire in program order, used or not, on constants and on empty trees too") {
  Log log;
  const Function f = [&](const Tensor& x) {
    const Tensor early = x + 1;
    static_cast<void>(td::hook(x * 10, log.as("unused")));
    static_cast<void>(td::hook(td::tensor(2) * 2, log.as("constant")));
    td::hook(std::vector<Tensor>(), [&](const auto&) { log.as("empty")(td::zeros({0})); });
    const Tensor once = td::hook(early, log.as("twice"));
    return td::hook(early, log.as("twice")) * once;
  };
  expect_log(log, f, 2, "unused=20 constant=4 empty twice=3 twice=3");
}

TEST_CASE("values that a callback keeps are not overwritten by later steps or calls") {
  std::vector<Tensor> kept;
  const Function f = jitted([&](const Tensor& x) {
    Tensor y = td::hook(x + 1, [&](const Tensor& seen) { kept.push_back(seen); });
    return td::sum(td::softmax(std::move(y) * 2));
  });
  static_cast<void>(f(td::zeros({3})));
  static_cast<void>(f(td::ones({3})));
  REQUIRE(kept.size() == 2);
  expect_values(kept[0], {3}, {1, 1, 1});
  expect_values(kept[1], {3}, {2, 2, 2});
}

TEST_CASE("a hook under jit may span devices, and its exception reaches the caller") {
  const Function f = jitted([](const Tensor& x) {
    const auto check = [](const std::pair<Tensor, Tensor>& seen) {
      if (seen.second.item<double>() < 0) {
        throw std::range_error("negative on " + to_string(seen.second.device()));
      }
    };
    return td::hook(std::pair(x, x.to(deferred_device())), check).first;
  });
  check_throws<std::range_error>([&] { return at(f, -1); }, {"negative on deferred:0"});
  CHECK(at(f, 1) == 1);
}

TEST_CASE("with_hooks around jit changes the callback without recording again") {
  Log log;
  int recordings = 0;
  const Function f = jitted([&](const Tensor& x) {
    ++recordings;
    return td::hook(square(x), "z", log.as("default"));
  });
  CHECK(at(with(f, "z", log.as("first")), 2) == 4);
  CHECK(at(f, 3) == 9);
  CHECK(at(with(f, "y", log.as("second")), 4) == 16);
  CHECK(log.take() == "first=4 default=9 second=16 default=16");
  CHECK(recordings == 1);
}

TEST_CASE("with_hooks holds inside and outside every transform") {
  using Transform = Function (*)(const Function&);
  const Transform in_branch = [](const Function& f) { return if_positive(f, same); };
  const std::array<Transform, 6> transforms{eager, jitted, recomputed, in_branch, slope, pushed};
  Log log;
  for (std::size_t outer = 0; outer < transforms.size(); ++outer) {
    for (std::size_t inner = 0; inner < transforms.size(); ++inner) {
      INFO("transform " << outer << " of with_hooks of transform " << inner);
      const Function f = transforms[outer](with(transforms[inner](square), "y", log.as("y")));
      expect_log(log, with(f, "y", log.as("outermost")), 3, "y=9");
    }
  }
}

TEST_CASE("hook_grad fires once through whatever records it, with its override") {
  using Transform = Function (*)(const Function&);
  const Transform in_branch = [](const Function& f) { return if_positive(f, same); };
  const std::array<Transform, 4> transforms{eager, jitted, recomputed, in_branch};
  Log log;
  for (std::size_t outer = 0; outer < transforms.size(); ++outer) {
    for (std::size_t inner = 0; inner < transforms.size(); ++inner) {
      INFO("transform " << outer << " of transform " << inner);
      const Function f = transforms[inner](triple);
      expect_log(log, slope(transforms[outer](with(f, "d", log.as("d")))), 1, "d=3");
      expect_log(log, with(slope(transforms[outer](f)), "d", log.as("d")), 1, "d=3");
    }
  }
  expect_log(log, slope(jitted(with(three_times(triple), "d", log.as("d")))), 1, "d=3 d=9 d=27");
}

TEST_CASE("a hook fires once under remat, and sees the batch under vmap of jit") {
  Log log;
  const Function f = with(square, "y", log.as("y"));
  CHECK(at(slope(recomputed(f)), 3) == 6);
  CHECK(log.take() == "y=9");
  expect_log(log, slope(slope(recomputed(recomputed(f)))), 3, "y=9");
  expect_log(log, mapped(jitted(f)), td::tensor({1.0, 2.0}), "y=1,4");
  expect_log(log, mapped(slope(recomputed(f))), td::tensor({1.0, 2.0}), "y=1,4");
}

TEST_CASE("in cond only the taken branch fires, and a batched predicate is an error") {
  Log log;
  const Function f = if_positive([&](const Tensor& x) { return td::hook(x * 2, log.as("true")); },
                                 [&](const Tensor& x) { return td::hook(-x, log.as("false")); });
  for (const Function& g :
       {f, slope(f), slope(jitted(f)), pushed(jitted(f)), slope(recomputed(jitted(f)))}) {
    expect_log(log, g, 1, "true=2");
    expect_log(log, g, -1, "false=1");
  }
  const Tensor batch = td::tensor({1.0, -1.0});
  check_throws<td::TransformError>([&] { return mapped(f)(batch); }, {"hook"});
  check_throws<td::TransformError>([&] { return mapped(jitted(f))(batch); }, {"hook"});
  CHECK(log.take().empty());
}

TEST_CASE("in a loop a hook fires once for each iteration") {
  Log log;
  const Function step = [&](const Tensor& x) { return td::hook(x * 2, log.as("x")); };
  const Function scanned = three_times(step);
  for (const Function& f : {scanned, slope(scanned), slope(jitted(scanned)),
                            pushed(jitted(scanned)), slope(recomputed(jitted(scanned)))}) {
    expect_log(log, f, 1, "x=2 x=4 x=8");
  }
  expect_log(log, mapped(jitted(scanned)), td::tensor({1.0, 3.0}), "x=2,6 x=4,12 x=8,24");
  const Function looped = while_below_ten(step);
  for (const Function& f : {looped, pushed(looped), pushed(jitted(looped))}) {
    expect_log(log, f, 3, "x=6 x=12");
    expect_log(log, f, 10, "");
  }
  check_throws<td::TransformError>([&] { return mapped(looped)(td::tensor({1.0, 3.0})); },
                                   {"hook"});
}

TEST_CASE("a hook in the test of a while_loop fires once for each test") {
  Log log;
  const Function f = [&](const Tensor& x) {
    const auto test = [&](const Tensor& carry) { return td::hook(carry, log.as("x")) < 10; };
    return td::while_loop(test, [](const Tensor& carry) { return carry * 2; }, x);
  };
  expect_log(log, f, 3, "x=3 x=6 x=12");
  expect_log(log, pushed(jitted(f)), 3, "x=3 x=6 x=12");
}

TEST_CASE("tokens fire under jit as they do eagerly") {
  Log log;
  const Function f = [&](const Tensor& x) {
    const auto [token, y] = td::hook_token(td::create_token(), x * 2, log.as("a"));
    const auto [longer, z] = td::hook_token(token, y * 2, log.as("b"));
    static_cast<void>(td::hook_token(longer, z, log.as("never")));
    return td::attach_token(longer, td::hook(z + 1, log.as("first")));
  };
  expect_log(log, f, 1, "first=5 a=2 b=4");
  expect_log(log, slope(f), 1, "first=5 a=2 b=4");
}

TEST_CASE("a hook sees the values that Variables have at that point") {
  Log log;
  const td::BatchStat total(td::tensor(1.0));
  const Function f = jitted([&](const Tensor& x) {
    total.set(total.value() + x);
    td::hook(total, [&](const td::BatchStat& seen) { log.as("total")(seen.value()); });
    return x;
  });
  CHECK(at(f, 2) + at(f, 3) == 5);
  CHECK(log.take() == "total=3 total=6");
}

TEST_CASE("the NaN check and the profiler see inside jit and its control flow") {
  const Function root = [](const Tensor& x) { return td::exp(td::sqrt(x - 2)); };
  for (const Function& body :
       {root, if_positive(root, same), three_times(root), recomputed(root)}) {
    const Function f = jitted(body);
    CHECK(at(f, 9) > 1);
    const td::Profiler profiler({.print = false});
    const td::NanCheck check;
    CHECK(at(f, 9) > 1);
    CHECK(std::ranges::count(profiler.ops(), "sqrt", &td::Profiler::Op::name) == 1);
    check_throws<td::NanError>([&] { return at(f, 1); }, {"sqrt: "});
    check_throws<td::NanError>([&] { return at(jitted(body), 1); }, {"sqrt: "});
  }
  const Function inside = jitted([&](const Tensor& x) {
    const td::NanCheck check;
    return root(x);
  });
  check_throws<td::TransformError>([&] { return at(inside, 9); }, {"NanCheck", "jit", "outside"});
}

TEST_CASE("jit follows the default device of each call") {
  const auto f = td::jit([] { return td::ones({2}); });
  CHECK(f().device() == td::cpu);
  const td::DefaultDevice scope(deferred_device());
  CHECK(f().device() == deferred_device());
}
