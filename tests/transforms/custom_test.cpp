#include <cmath>
#include <functional>

#include "support/catch.hpp"
#include "support/expect.hpp"
#include "transforms/models.hpp"

namespace td = tendril;
using namespace td::testing;
using td::Tensor;

namespace {

using Unary = std::function<Tensor(const Tensor&)>;

// Both are x², with a derivative of 10 x³ that the true one cannot be mistaken for.

Unary square_with_vjp() {
  return td::custom_vjp([](const Tensor& x) { return std::pair(x * x, x * x * x); },
                        [](const Tensor& cube, const Tensor& d) { return 10 * cube * d; });
}

Unary square_with_jvp() {
  return td::custom_jvp(td::square, [](const Tensor& x, const Tensor& dx) {
    return std::pair(x * x, 10 * x * x * x * dx);
  });
}

Unary reverse(const Unary& f) { return td::grad(f); }

Unary forward(const Unary& f) {
  return [f](const Tensor& x) { return td::jvp(f, x, td::ones_like(x)).second; };
}

Unary mapped(const Unary& f) { return td::vmap(f); }

}  // namespace

TEST_CASE("a custom rule holds in both modes, at every order and under vmap") {
  const Unary f = GENERATE(square_with_vjp(), square_with_jvp());
  const auto outer = GENERATE(&reverse, &forward);
  const auto inner = GENERATE(&reverse, &forward);
  const Tensor x = td::tensor(2.0);
  const Tensor xs = td::tensor({1.0, 2.0});
  expect_values(f(x), {}, {4});
  expect_values(mapped(f)(xs), {2}, {1, 4});
  expect_values(inner(f)(x), {}, {80});
  expect_values(outer(inner(f))(x), {}, {120});
  expect_values(inner(outer(inner(f)))(x), {}, {120});
  expect_values(mapped(outer(inner(f)))(xs), {2}, {30, 120});
  const Unary summed = [&](const Tensor& t) { return td::sum(mapped(f)(t * xs)); };
  expect_values(outer(inner(summed))(td::tensor(1.0)), {}, {30 + 480});
  // The outer derivative of the result itself follows the rule too: 2 f'² + 2 f f''.
  expect_values(outer(inner([&](const Tensor& t) { return td::square(f(t)); }))(x), {},
                {12800 + 960});
  expect_values(inner([&](const Tensor& t) { return f(f(t)) + t; })(x), {}, {640 * 80 + 1});
}

TEST_CASE("a reverse rule need not be linear") {
  const auto clipped =
      td::custom_vjp([](const Tensor& x, double limit) { return std::pair(x, limit); },
                     [](double limit, const Tensor& d) {
                       return std::tuple(td::clip(d, -limit, limit), td::none);
                     });
  const Tensor weights = td::tensor({0.25, 3.0});
  expect_values(td::grad([&](const Tensor& x) {
                  return td::sum(td::vmap(clipped)(x, 0.5) * weights);
                })(weights),
                {2}, {0.25, 0.5});
}

TEST_CASE("custom rules take and give trees, with shared and batched arguments") {
  const auto affine = td::custom_vjp(
      [](const Layer& layer, const Tensor& x) {
        return std::pair(Layer{layer.w * x + layer.b, x}, std::pair(layer.w, x));
      },
      [](const auto& saved, const Layer& d) {
        return std::pair(Layer{d.w * saved.second, d.w}, d.w * saved.first + d.b);
      });
  const auto f = [&](const std::pair<Layer, Tensor>& p) {
    return td::vmap(affine, td::in_axes(td::none, 0))(p.first, p.second);
  };
  CHECK_NOTHROW(
      td::check_grads(f, std::pair(Layer{sample(1, {2}), sample(2, {2})}, sample(3, {3, 2})), 2));

  const auto product =
      td::custom_jvp([](const Layer& l, const Tensor& x) { return l.w * x; },
                     [](const Layer& l, const Tensor& x, const Layer& dl, const Tensor& dx) {
                       return std::pair(l.w * x, dl.w * x + l.w * dx);
                     });
  CHECK_NOTHROW(td::check_grads([&](const Layer& l) { return product(l, l.b); },
                                Layer{sample(1, {2}), sample(2, {2})}, 2));
}

TEST_CASE("a rule can mend a derivative that overflows, and call other custom functions") {
  const auto softplus =
      td::custom_jvp([](const Tensor& x) { return td::log1p(td::exp(x)); },
                     [](const Tensor& x, const Tensor& dx) {
                       return std::pair(td::log1p(td::exp(x)), dx * td::sigmoid(x));
                     });
  expect_values(td::grad(softplus)(100.f), {}, {1});
  const Unary nested = td::custom_vjp(
      [&](const Tensor& x) { return std::pair(square_with_jvp()(x), square_with_vjp()(x)); },
      [](const Tensor& saved, const Tensor& d) { return saved * d; });
  expect_values(reverse(nested)(td::tensor(2.0)), {}, {4});
  expect_values(forward(reverse(nested))(td::tensor(2.0)), {}, {80});
}

TEST_CASE("a rule that returns the wrong structure or shape is an error naming the path") {
  Net returned = small_net();
  const auto f =
      td::custom_vjp([](const Net& net) { return std::pair(td::sum(net.layers[0].w), 0); },
                     [&](int, const Tensor&) { return returned; });
  returned.layers[1].w = td::zeros({2, 4}, td::float64);
  check_throws<td::ShapeError>([&] { return td::grad(f)(small_net()); },
                               {"custom_vjp", "layers.1.w", "[2, 4]", "[4, 2]"});
  returned.layers.pop_back();
  check_throws<td::TreeError>([&] { return td::grad(f)(small_net()); },
                              {"custom_vjp", "at layers"});
  const auto g = td::custom_jvp([](const Tensor& x) { return Layer{x, x}; },
                                [](const Tensor& x, const Tensor& dx) {
                                  return std::pair(Layer{x, x}, Layer{dx, td::stack({dx})});
                                });
  check_throws<td::ShapeError>([&] { return td::jvp(g, 1.0, 1.0); }, {"custom_jvp", "at b", "[1]"});
}

TEST_CASE("capturing a tensor that is being differentiated is an error") {
  enum Place { kNowhere, kFunction, kResult, kRule };
  const Place place = GENERATE(kNowhere, kFunction, kResult, kRule);
  const auto mode = GENERATE(&reverse, &forward);
  const bool as_vjp = GENERATE(true, false);
  const Unary f = [&](const Tensor& w) {
    const Unary function = [&](const Tensor& x) {
      return place == kResult ? w : x * (place == kFunction ? w : td::stop_gradient(w));
    };
    const Unary rule = [w, place](const Tensor& d) {
      return d * (place == kRule ? w : td::tensor(5.0));
    };
    const Unary with_vjp =
        td::custom_vjp([&](const Tensor& x) { return std::pair(function(x), 0); },
                       [rule](int, const Tensor& d) { return rule(d); });
    const Unary with_jvp = td::custom_jvp(
        function, [rule](const Tensor& x, const Tensor& dx) { return std::pair(x, rule(dx)); });
    return (as_vjp ? with_vjp : with_jvp)(w) + w;
  };
  if (place == kNowhere) {
    expect_values(mode(f)(td::tensor(2.0)), {}, {6});
  } else {
    check_throws<td::TransformError>([&] { return mode(f)(td::tensor(2.0)); },
                                     {"captured", "pass it as an argument"});
  }
}

TEST_CASE("a capture is refused at an outer level too") {
  const Unary f = [](const Tensor& w) {
    const Unary scaled = td::custom_vjp([&](const Tensor& x) { return std::pair(x * w, 0); },
                                        [](int, const Tensor& d) { return d; });
    return reverse(scaled)(td::tensor(1.0));
  };
  check_throws<td::TransformError>([&] { return reverse(f)(td::tensor(2.0)); },
                                   {"pass it as an argument"});
}

TEST_CASE("a custom rule holds at third order when its argument's tangent varies") {
  const Unary f = GENERATE(square_with_vjp(), square_with_jvp());
  const auto outer = GENERATE(&reverse, &forward);
  const auto inner = GENERATE(&reverse, &forward);
  // The first derivative is 20 t⁷, so the third is 840 t⁵.
  const Unary composed = [&](const Tensor& t) { return f(t * t); };
  expect_values(outer(forward(inner(composed)))(td::tensor(1.0)), {}, {840});
}

TEST_CASE("the forward rule of a linear function may apply that function to the tangent") {
  Unary triple;
  triple = td::custom_jvp(
      [](const Tensor& x) { return 3 * x; },
      [&](const Tensor& x, const Tensor& dx) { return std::pair(triple(x), triple(dx)); });
  expect_values(reverse(triple)(td::tensor(1.0)), {}, {3});
}

TEST_CASE("a rule that looks at its derivative's value is not transposed") {
  const Unary twice =
      GENERATE(Unary([](const Tensor& d) { return td::tensor(2 * d.item<double>()); }),
               Unary([](const Tensor& d) { return d == 0 ? td::zeros_like(d) : 2 * d; }));
  const Unary with_vjp =
      td::custom_vjp([&](const Tensor& x) { return std::pair(twice(x), td::none); },
                     [&](td::None, const Tensor& d) { return twice(d); });
  const Unary with_jvp = td::custom_jvp(
      twice, [&](const Tensor& x, const Tensor& dx) { return std::pair(twice(x), twice(dx)); });
  const Tensor x = td::tensor(1.0);
  expect_values(reverse(with_vjp)(x), {}, {2});
  expect_values(forward(with_jvp)(x), {}, {2});
  CHECK_THROWS_AS(forward(with_vjp)(x), td::TransformError);
  CHECK_THROWS_AS(reverse(with_jvp)(x), td::TransformError);
}

TEST_CASE("a shape and a device can be saved for a reverse rule") {
  const auto total = td::custom_vjp(
      [](const Tensor& x) { return std::pair(td::sum(x), std::pair(x.shape(), x.device())); },
      [](const auto& saved, const Tensor& d) {
        return td::broadcast_to(d, saved.first).to(saved.second);
      });
  expect_values(td::grad(total)(td::zeros({2})), {2}, {1, 1});
}
