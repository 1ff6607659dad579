#include <cmath>
#include <map>
#include <thread>

#include <tendril/backend.hpp>

#include "support/catch.hpp"
#include "support/expect.hpp"
#include "transforms/models.hpp"

namespace td = tendril;
using namespace td::testing;
using td::Tensor;

namespace {

Tensor cube(const Tensor& x) { return x * x * x; }

/// Whether something besides `x` holds its memory, in which case an op cannot write over it.
bool is_held_elsewhere(Tensor x) {
  const void* memory = td::backend::data(x);
  return td::backend::data(std::move(x) + 1) != memory;
}

}  // namespace

TEST_CASE("the gradient of a struct is that struct, and agrees with finite differences") {
  const Net net = small_net();
  const Tensor x = sample(5, {6, 3});
  const Tensor y = sample(6, {6, 2});
  const auto [value, gradient] = td::value_and_grad(net_loss)(net, x, y);
  static_assert(std::same_as<decltype(gradient), const Net>);
  CHECK(gradient.depth == 2);
  expect_close(value, net_loss(net, x, y), 0);

  const auto [flat, unravel] = td::ravel(net);
  std::vector<double> slopes;
  for (std::int64_t i = 0; i < flat.size(); ++i) {
    const Tensor above = net_loss(unravel(flat.at(i).add(1e-6)), x, y);
    const Tensor below = net_loss(unravel(flat.at(i).add(-1e-6)), x, y);
    slopes.push_back((above - below).item<double>() / 2e-6);
  }
  expect_values(td::ravel(gradient).first, {27}, slopes, 1e-7);
}

TEST_CASE("any arguments can be chosen, and the others may be of any type") {
  const auto f = [](const Tensor& a, std::unique_ptr<int> scale, const Tensor& c,
                    std::string& log) {
    log += "called";
    return a * a * *scale + a * c;
  };
  std::string log;
  const auto [by_c, by_a] = td::grad<2, 0>(f)(2.0, std::make_unique<int>(3), td::tensor(5.0), log);
  expect_values(by_a, {}, {17});
  expect_values(by_c, {}, {2});
  CHECK(log == "called");
}

TEST_CASE("functions, ops, functors and member functions can all be differentiated") {
  struct Counter {
    Tensor operator()(const Tensor& x) { return x * ++calls; }
    int calls = 0;
  };
  struct Spring {
    Tensor energy() const { return td::square(length); }
    Tensor length;
  };
  expect_values(td::grad(cube)(2.0), {}, {12});
  expect_values(td::grad(td::sin)(0.5), {}, {std::cos(0.5)});
  const auto counting = td::grad(Counter{});
  expect_values(counting(1.0), {}, {1});
  expect_values(counting(1.0), {}, {2});
  expect_values(td::grad(&Spring::energy)(Spring{td::tensor(3.0)}).length, {}, {6});
}

TEST_CASE("a gradient has its argument's dtypes, with zeros for integer and unused leaves") {
  using Tree = std::map<std::string, Tensor>;
  const Tree tree{{"half", td::ones({2}, td::float16)},
                  {"count", td::tensor({2, 3})},
                  {"unused", td::ones({1, 2})}};
  const Tree gradient = td::grad([](const Tree& t) {
    return td::sum(t.at("half").astype(td::float64) * t.at("count"));
  })(tree);
  expect_close(gradient.at("half"), td::tensor({2, 3}, td::float16));
  expect_close(gradient.at("count"), td::tensor({0, 0}));
  expect_close(gradient.at("unused"), td::zeros({1, 2}));
}

TEST_CASE("one tensor in two leaves is two inputs, and one shared pointer is one") {
  const Tensor t = td::tensor(2.0);
  const auto apart =
      td::grad([](const auto& p) { return p.first * p.second * p.second; })(std::pair(t, t));
  expect_values(apart.first, {}, {4});
  expect_values(apart.second, {}, {8});
  const auto shared = std::make_shared<Tensor>(t);
  const auto tied =
      td::grad([](const auto& p) { return *p[0] * *p[1] * *p[1]; })(std::array{shared, shared});
  CHECK(tied[0] == tied[1]);
  expect_values(*tied[0], {}, {12});
}

TEST_CASE("auxiliary results come back as plain values") {
  const auto [value, aux, gradient] = td::value_aux_and_grad([](const Tensor& x) {
    return std::pair(x * x, std::tuple(x + 1, std::string("note"), 0.25));
  })(3.0);
  expect_values(value, {}, {9});
  expect_values(gradient, {}, {6});
  CHECK(*static_cast<double*>(td::backend::data(std::get<0>(aux))) == 4);
  CHECK(std::get<1>(aux) == "note");
}

TEST_CASE("gradients nest without confusing their levels") {
  expect_values(td::grad(td::grad(cube))(2.0), {}, {12});
  expect_values(td::grad(td::grad(td::grad(cube)))(2.0), {}, {6});
  const auto f = [](const Tensor& x) {
    return x * td::grad([&](const Tensor& y) { return x + y; })(1.0);
  };
  expect_values(td::grad(f)(1.0), {}, {1});
}

TEST_CASE("stop_gradient makes a tree constant at every level") {
  const auto f = [](const Tensor& x) { return x * x * td::stop_gradient(Layer{x, x}).w; };
  expect_values(td::grad(f)(3.0), {}, {18});
  expect_values(td::grad(td::grad(f))(3.0), {}, {6});
  expect_values(td::jvp(f, 3.0, 1.0).second, {}, {18});
}

TEST_CASE("under grad and jvp values are real, and one that is kept is just its value") {
  Tensor kept;
  std::string printed;
  const auto f = [&](Tensor x) {
    while (x < 10) {
      x *= 2;
    }
    kept = x;
    printed = to_string(x);
    return x;
  };
  expect_values(td::grad(f)(3.0), {}, {4});
  CHECK(printed == "12.0");
  expect_values(td::grad([&](const Tensor& x) { return x * kept; })(kept), {}, {12});
  expect_values(td::jvp(f, 6.0, 1.0).second, {}, {2});
  expect_values(kept + 1, {}, {13});
}

TEST_CASE("a tensor kept from an inner call still carries the outer derivative") {
  const auto outer = [](const Tensor& x) {
    Tensor kept;
    static_cast<void>(td::grad([&](const Tensor& y) { return kept = x * x * y; })(2.0));
    return kept * 1;
  };
  expect_values(td::grad(outer)(3.0), {}, {12});
}

TEST_CASE("the tape keeps only what the rules read, and a kept tracer does not keep the tape") {
  Tensor kept;
  Tensor added = td::ones({2});
  Tensor factor = td::ones({2});
  const auto f = [&](const Tensor& x) {
    kept = (x + added) * factor;
    CHECK_FALSE(is_held_elsewhere(std::exchange(added, {})));
    return td::sum(kept);
  };
  static_cast<void>(td::grad(f)(td::ones({2})));
  CHECK_FALSE(is_held_elsewhere(std::exchange(factor, {})));
}

TEST_CASE("reusing buffers under grad never spoils a residual") {
  const auto f = [](Tensor x) {
    x = x + 0;
    x *= x;
    x += x;
    return td::sum(td::exp(td::sin(std::move(x)) + 1) * 2);
  };
  const double slope = 2 * std::exp(std::sin(0.5) + 1) * std::cos(0.5) * 2;
  expect_values(td::grad(f)(td::full({1}, 0.5, td::float64)), {1}, {slope});
  CHECK(td::allclose(td::grad(f)(td::full({20'000}, 0.5, td::float64)), slope));
}

TEST_CASE("a tape of a million ops does not overflow the stack") {
  const auto f = [](Tensor x) {
    for (int step = 0; step < 500'000; ++step) {
      x = x * 1.000001 + 1;
    }
    return x;
  };
  expect_values(td::grad(f)(1.0), {}, {std::pow(1.000001, 500'000)}, 1e-9);
  expect_values(td::vjp(f, 1.0).second(2.0), {}, {2 * std::pow(1.000001, 500'000)}, 1e-9);
}

TEST_CASE("what cannot be differentiated is an error") {
  check_throws<td::TransformError>([] { return td::grad(cube)(td::ones({2})); },
                                   {"grad", "scalar", "[2]", "sum"});
  check_throws<td::TransformError>(
      [] { return td::grad([](const Tensor& x) { return x > 0; })(1.0); }, {"bool"});
  check_throws<td::TransformError>([] { return td::grad(cube)(3); },
                                   {"nothing to differentiate", "int32"});
  Net net = small_net();
  net.layers[1].b = Tensor();
  check_throws<td::ValueError>(
      [&] { return td::grad(net_loss)(net, net.layers[0].b, net.layers[0].b); },
      {"grad", "layers.1.b", "no value"});
}

TEST_CASE("a write to a traced argument is an error, not a lost write") {
  int change = 0;
  const auto gradient = td::grad([&](Net& net) {
    if (change == 0) {
      net.layers[1].b += 1;
    } else if (change == 1) {
      net.layers.pop_back();
    } else if (change == 2) {
      ++net.depth;
    }
    return td::sum(net.layers[0].b);
  });
  check_throws<td::TransformError>([&] { return gradient(small_net()); },
                                   {"changed", "layers.1.b"});
  for (change = 1; change < 3; ++change) {
    check_throws<td::TransformError>([&] { return gradient(small_net()); },
                                     {"structure or static data"});
  }
  expect_values(gradient(small_net()).layers[0].b, {4}, {1, 1, 1, 1});
}

TEST_CASE("after an exception the thread is as it was") {
  const auto failing = [](const Tensor& x) { return x + td::ones({2}) + td::ones({3}); };
  CHECK_THROWS_AS(td::vmap(td::grad(td::jacfwd(failing)))(td::ones({4})), td::ShapeError);
  CHECK(td::backend::is_dense(td::ones({2}) * 2));
  const auto recovering = [&](const Tensor& x) {
    const Tensor y = x * x;
    CHECK_THROWS_AS(td::grad(failing)(y), td::ShapeError);
    CHECK_THROWS_AS(failing(y), td::ShapeError);
    return y * x;
  };
  expect_values(td::grad(recovering)(2.0), {}, {12});
}

TEST_CASE("threads share tensors and transformed functions, but not live tracers") {
  const Net net = small_net();
  const Tensor x = sample(5, {6, 3});
  const Tensor y = sample(6, {6, 2});
  const auto gradient = td::grad(net_loss);
  std::vector<Net> found(4);
  {
    std::vector<std::jthread> threads;
    threads.reserve(found.size());
    for (Net& result : found) {
      threads.emplace_back([&] {
        for (int i = 0; i < 200; ++i) {
          result = gradient(net, x, y);
        }
      });
    }
  }
  for (const Net& result : found) {
    CHECK(td::tree::equal(result, gradient(net, x, y)));
  }
  static_cast<void>(td::grad([](const Tensor& traced) {
    const std::jthread other(
        [&] { check_throws<td::TransformError>([&] { return traced * 2; }, {"grad", "thread"}); });
    return traced;
  })(1.0));
}

TEST_CASE("a function may take a move-only tree by value") {
  const auto loss = [](std::unique_ptr<Tensor> x) { return *x * *x; };
  expect_values(*td::grad(loss)(std::make_unique<Tensor>(td::tensor(3.0))), {}, {6});
}
