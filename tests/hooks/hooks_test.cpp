// Hooks and tokens, eagerly and under the transforms that run their function as it stands.

#include <iostream>
#include <memory>
#include <thread>

#include <tendril/backend/interpreter.hpp>
#include <tendril/core.hpp>
#include <tendril/transforms.hpp>

#include "hooks/log.hpp"
#include "support/captured_stream.hpp"
#include "support/catch.hpp"
#include "support/deferred_device.hpp"
#include "support/expect.hpp"

namespace td = tendril;
using namespace td::testing;
using td::Tensor;

namespace {

struct Point {
  Tensor x, y;
  int label = 0;
};

Tensor named_square(const Tensor& x) { return td::hook(x * x, "square"); }

}  // namespace

TEST_CASE("a hook gives the callback the whole tree and returns it unchanged") {
  const Point point{td::tensor(1.0), td::tensor({2, 3}).to(deferred_device()), 7};
  std::vector<Point> seen;
  const Point same = td::hook(point, [&](const Point& one) { seen.push_back(one); });
  REQUIRE(seen.size() == 1);
  CHECK(td::tree::equal(seen[0], point));
  CHECK(td::tree::equal(same, point));
}

TEST_CASE("a callback may be generic, mutable or move-only, and the tree may have no leaf") {
  int total = 0;
  auto callback = [&total, step = std::make_unique<int>(2)](const auto& none) mutable {
    total += (*step)++ + static_cast<int>(none.size());
  };
  const std::vector<Tensor> same = td::hook(std::vector<Tensor>(), std::move(callback));
  CHECK(same.empty());
  CHECK(total == 2);
}

TEST_CASE("under grad and jvp a hook sees the forward value, once") {
  Log log;
  const Function f = [&](const Tensor& t) { return td::hook(t * t, log.as("y")); };
  const Tensor three = td::tensor(3.0);
  CHECK(td::grad(f)(three).item<double>() == 6);
  CHECK(td::grad(td::grad(f))(three).item<double>() == 2);
  CHECK(td::jvp(f, three, td::tensor(1.0)).second.item<double>() == 6);
  CHECK(log.take() == "y=9 y=9 y=9");
}

TEST_CASE("under vmap a hook fires once, with the batch of every leaf on axis 0") {
  std::vector<Point> seen;
  const Function f = [&](const Tensor& x) {
    return td::hook(Point{x, td::tensor(5)}, [&](const Point& one) { seen.push_back(one); }).x;
  };
  const Tensor x = td::tensor({{1, 2, 3}, {4, 5, 6}});
  static_cast<void>(td::vmap(f, td::in_axes(1))(x));
  static_cast<void>(td::vmap(td::vmap(f))(x));
  REQUIRE(seen.size() == 2);
  expect_values(seen[0].x, {3, 2}, {1, 4, 2, 5, 3, 6});
  expect_values(seen[0].y, {3}, {5, 5, 5});
  expect_close(seen[1].x, x);
}

TEST_CASE("a callback runs outside all transforms") {
  double slope = 0;
  const Function f = [&](const Tensor& x) {
    return td::hook(x, [&](const Tensor& batch) {
      CHECK(td::detail::current_interpreter() == nullptr);
      slope = td::grad(td::square)(td::sum(batch)).item<double>();
    });
  };
  static_cast<void>(td::vmap(td::grad(f))(td::tensor({1.0, 2.0})));
  CHECK(slope == 6);
}

TEST_CASE("with_hooks replaces a name's callback for that call, and the innermost wins") {
  Log log;
  const Function f = [&](const Tensor& x) {
    return td::hook(named_square(x) + 1, "sum", log.as("default"));
  };
  const Tensor x = td::tensor(2);
  CHECK(f(x).item<int>() == 5);
  CHECK(log.take() == "default=5");

  const Function inner = td::with_hooks(f, td::on("sum", log.as("inner")));
  const Function outer =
      td::with_hooks(inner, td::on("sum", log.as("outer")), td::on("never", [](const Point&) {}),
                     td::on<Tensor>("square", [&](const auto& seen) { log.as("square")(seen); }));
  CHECK(outer(x).item<int>() == 5);
  CHECK(log.take() == "square=4 inner=5");
  static_cast<void>(f(x));
  CHECK(log.take() == "default=5");
}

TEST_CASE("with_hooks does not reach another thread, or the hooks of a callback") {
  Log log;
  const auto elsewhere = [](const Tensor& x) {
    std::thread([&] { static_cast<void>(named_square(x)); }).join();
    return named_square(x + 1);
  };
  const auto again = [&](const Tensor& seen) { log.as("seen")(named_square(seen)); };
  static_cast<void>(td::with_hooks(elsewhere, td::on("square", again))(td::tensor(1)));
  CHECK(log.take() == "seen=16");
}

TEST_CASE("a callback's exception reaches the caller and leaves the thread as it was") {
  const auto refuse = [](const Tensor& /*seen*/) { throw std::range_error("too large"); };
  const auto f = td::vmap(td::grad(td::with_hooks(named_square, td::on("square", refuse))));
  check_throws<std::range_error>([&] { return f(td::ones({2})); }, {"too large"});
  CHECK(td::detail::current_interpreter() == nullptr);
  CHECK(named_square(td::tensor(3)).item<int>() == 9);
}

TEST_CASE("misused hooks are clear errors") {
  const auto wrong = td::on("square", [](const Point& /*seen*/) {});
  check_throws<td::TransformError>(
      [&] { return td::with_hooks(named_square, wrong)(td::ones({})); },
      {"with_hooks", "\"square\"", "Point", "tendril::Tensor"});
  check_throws<td::ValueError>([&] { return td::with_hooks(named_square, wrong, wrong); },
                               {"two callbacks", "\"square\""});
  check_throws<td::ValueError>(
      [] { return td::with_hooks(named_square, td::on("", [](const Tensor&) {})); }, {"empty"});
  check_throws<td::ValueError>([] { return td::inspect_value(Point{td::ones({}), {}}); },
                               {"inspect_value at y", "no value"});
  void (*const null)(const Tensor&) = nullptr;
  check_throws<td::ValueError>([&] { return td::hook(td::ones({}), null); }, {"null"});
}

TEST_CASE("inspect_value prints the label and the value") {
  std::string text;
  {
    const CapturedStream out(std::cout);
    const Function f = [](const Tensor& x) { return td::inspect_value(x * 2, "twice"); };
    static_cast<void>(td::vmap(f)(td::tensor({1, 2})));
    static_cast<void>(td::inspect_value(Point{td::tensor(1), td::eye(2, td::int8), 7}, "p"));
    text = out.text();
  }
  CHECK(text ==
        "twice: [2 4]\n"
        "p: Point{x: *, y: *, label: 7}\n"
        "  x: 1\n"
        "  y:\n"
        "[[1 0]\n"
        " [0 1]]\n");
}

TEST_CASE("hook_grad sees the cotangent in the backward pass, and nothing before") {
  Log log;
  const Function f = [&](const Tensor& x) {
    const Tensor y = td::hook_grad(td::hook_grad(x, log.as("dx")) * 5, log.as("dy"));
    return td::hook(y * y, log.as("z"));
  };
  const Tensor two = td::tensor(2.0);
  CHECK(td::grad(f)(two).item<double>() == 100);
  CHECK(log.take() == "z=100 dy=20 dx=100");
  CHECK(td::jvp(f, two, td::tensor(1.0)).second.item<double>() == 100);
  CHECK(f(two).item<double>() == 100);
  CHECK(log.take() == "z=100 z=100");

  const Tensor batch = td::tensor({1.0, 2.0});
  static_cast<void>(td::vmap(td::grad(f))(batch));
  CHECK(log.take() == "z=25,100 dy=10,20 dx=50,100");
  static_cast<void>(td::grad([&](const Tensor& x) { return td::sum(td::vmap(f)(x)); })(batch));
  CHECK(log.take() == "z=25,100 dy=10,20 dx=50,100");
}

TEST_CASE("hook_grad gives zeros for the leaves that the backward pass does not reach") {
  std::vector<Point> seen;
  const Function f = [&](const Tensor& x) {
    const Point point{x, td::tensor({1, 2}), 7};
    return td::hook_grad(point, [&](const Point& one) { seen.push_back(one); }).x * 3;
  };
  CHECK(td::grad(f)(td::tensor(1.0)).item<double>() == 3);
  REQUIRE(seen.size() == 1);
  CHECK(td::tree::equal(seen[0], Point{td::tensor(3.0), td::tensor({0, 0}), 7}));
}

TEST_CASE("with_hooks covers the backward pass of its call, on either side of grad") {
  Log log;
  const Function f = [&](const Tensor& x) { return td::hook_grad(x, "d", log.as("default")) * 3; };
  const auto override = td::on("d", log.as("override"));
  const Tensor x = td::tensor(1.0);
  static_cast<void>(td::with_hooks(td::grad(f), override)(x));
  CHECK(log.take() == "override=3");
  static_cast<void>(
      td::grad([&](const Tensor& at) { return f(td::with_hooks(f, override)(f(at))); })(x));
  CHECK(log.take() == "default=3 override=9 default=27");
}

TEST_CASE("a token fires its hooks when it is attached, oldest first") {
  Log log;
  const auto [first, one] = td::hook_token(td::create_token(), td::tensor(1), "a", log.as("a"));
  const auto [second, two] = td::hook_token(first, one + 1, log.as("b"));
  const auto [third, three] = td::hook_token(second, two + 1, "c");
  CHECK(log.take().empty());
  CHECK(td::to_string(third) == "Token[a, (unnamed), c]");
  CHECK(td::to_string(td::create_token()) == "Token[]");

  const Point point = td::attach_token(third, Point{three, three});
  CHECK(point.y.item<int>() == 3);
  CHECK(log.take() == "a=1 b=2");
  static_cast<void>(td::attach_token(first, one));
  CHECK(log.take() == "a=1");
  const auto attach = td::with_hooks(td::attach_token<Tensor>, td::on("c", log.as("c")));
  static_cast<void>(attach(third, one));
  CHECK(log.take() == "a=1 b=2 c=3");
}

TEST_CASE("a token carries its values out of a transform") {
  Log log;
  const auto f = [&](const Tensor& x) {
    return td::hook_token(td::create_token(), x * 2, log.as("twice")).first;
  };
  const td::Token token = td::vmap(f)(td::tensor({1, 2}));
  CHECK(log.take().empty());
  CHECK(td::attach_token(token, 5) == 5);
  CHECK(log.take() == "twice=2,4");
}
