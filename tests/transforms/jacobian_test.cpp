#include <array>
#include <cmath>
#include <map>

#include "support/catch.hpp"
#include "support/expect.hpp"
#include "transforms/models.hpp"

namespace td = tendril;
using namespace td::testing;
using td::Shape;
using td::Tensor;

namespace {

Tensor affine(const Layer& layer, const Tensor& x) { return td::matmul(x, layer.w) + layer.b; }

Layer spread(const Tensor& x) { return {x * x, td::sum(x)}; }

Tensor rosenbrock(const Tensor& p) {
  return td::square(1 - p[0]) + 100 * td::square(p[1] - p[0] * p[0]);
}

}  // namespace

TEST_CASE("jvp pushes tangents through trees and several arguments") {
  const Tensor x = td::tensor({1.0, 2.0});
  const auto [y, dy] = td::jvp(spread, x, td::tensor({1.0, 10.0}));
  expect_values(y.w, {2}, {1, 4});
  expect_values(dy.w, {2}, {2, 40});
  expect_values(dy.b, {}, {11});
  expect_values(td::jvp(td::multiply, td::tensor(2.f), 3.0, 1, 10).second, {}, {23});
  expect_close(td::jvp([](const Tensor& t) { return t > 1; }, x, x).second,
               td::tensor({false, false}));
}

TEST_CASE("a pullback can be called many times, under vmap and under grad") {
  const auto [y, pullback] = td::vjp(spread, td::tensor({1.0, 2.0}));
  expect_values(y.b, {}, {3});
  const Layer cotangent{td::tensor({1.0, 10.0}), td::tensor(100.0)};
  expect_values(pullback(cotangent), {2}, {102, 140});
  expect_values(pullback(cotangent), {2}, {102, 140});
  expect_values(td::vmap(pullback)(Layer{td::eye(2, td::float64), td::tensor({0.0, 1.0})}), {2, 2},
                {2, 0, 1, 5});
  const Layer adjoint =
      td::grad([back = pullback](const Layer& c) { return td::sum(back(c)); })(cotangent);
  expect_values(adjoint.w, {2}, {2, 4});
  const auto [by_a, by_b] = td::vjp(td::divide, 6.f, 2.f).second(1);
  expect_values(by_a, {}, {0.5});
  expect_values(by_b, {}, {-1.5});
}

TEST_CASE("a tangent or cotangent that does not match is an error naming the path") {
  const Net net = small_net();
  const auto f = [](const Net& n) { return n; };
  Net wrong = net;
  wrong.layers[1].b = td::zeros({3}, td::float64);
  check_throws<td::ShapeError>([&] { return td::jvp(f, net, wrong); },
                               {"jvp", "layers.1.b", "[3]", "[2]"});
  wrong.layers[1].b = td::zeros({2});
  check_throws<td::DTypeError>([&] { return td::vjp(f, net).second(wrong); },
                               {"vjp", "layers.1.b", "float32", "float64"});
  wrong.gain.reset();
  check_throws<td::TreeError>([&] { return td::jvp(f, net, wrong); },
                              {"jvp", "gain", "empty optional"});
  check_throws<td::TreeError>([&] { return td::vjp(f, net).second(net.layers[0]); },
                              {"vjp", "cotangent"});
}

TEST_CASE("the Jacobian of a tensor by a tree has the tree's type, shaped output then leaf") {
  const Layer layer{sample(1, {3, 2}), sample(2, {2})};
  const Tensor x = td::tensor({1.0, 2.0, 3.0});
  for (const Layer& jacobian : {td::jacfwd(affine)(layer, x), td::jacrev(affine)(layer, x)}) {
    expect_values(jacobian.w, {2, 3, 2}, {1, 0, 2, 0, 3, 0, 0, 1, 0, 2, 0, 3});
    expect_values(jacobian.b, {2, 2}, {1, 0, 0, 1});
  }
  expect_close(td::jacfwd<1>(affine)(layer, x), td::transpose(layer.w));
  expect_close(std::get<1>(td::jacrev<0, 1>(affine)(layer, x)), td::transpose(layer.w));
}

TEST_CASE("the Jacobian of a tree by a tensor has the result's type") {
  const Tensor x = td::tensor({{1.0, 2.0}});
  for (const Layer& jacobian : {td::jacfwd(spread)(x), td::jacrev(spread)(x)}) {
    expect_values(jacobian.w, {1, 2, 1, 2}, {2, 0, 0, 4});
    expect_values(jacobian.b, {1, 2}, {1, 1});
  }
}

TEST_CASE("integer, unused and empty leaves have Jacobians of zeros") {
  const auto f = [](const std::vector<Tensor>& v) { return v[0] * v[1]; };
  const std::vector leaves{td::tensor({2.0}), td::tensor({3, 4}), td::tensor(1.f), td::zeros({0})};
  for (const auto& jacobian : {td::jacfwd(f)(leaves), td::jacrev(f)(leaves)}) {
    expect_values(jacobian[0], {2, 1}, {3, 4});
    expect_values(jacobian[1], {2, 2}, {0, 0, 0, 0});
    expect_values(jacobian[2], {2}, {0, 0});
    CHECK(jacobian[3].shape() == Shape{2, 0});
  }
  expect_values(td::jacrev([](const Tensor& x) { return x > 0; })(td::ones({2})), {2, 2},
                {0, 0, 0, 0});
}

TEST_CASE("a Hessian is the same in every order of modes") {
  const Tensor p = td::tensor({2.0, 3.0});
  for (const Tensor& hessian :
       {td::hessian(rosenbrock)(p), td::jacfwd(td::jacfwd(rosenbrock))(p),
        td::jacrev(td::jacfwd(rosenbrock))(p), td::jacrev(td::grad(rosenbrock))(p),
        td::hessian<1>([](int a, const Tensor& x) { return a * rosenbrock(x); })(1, p)}) {
    expect_values(hessian, {2, 2}, {3602, -800, -800, 200});
  }
}

TEST_CASE("a Hessian-vector product over a tree matches the Hessian through ravel") {
  const Net net = small_net();
  const auto loss = [x = sample(5, {6, 3}), y = sample(6, {6, 2})](const Net& n) {
    return net_loss(n, x, y);
  };
  const auto flat = td::ravel(net);
  const Tensor direction = sample(7, flat.first.shape());
  const Tensor hessian =
      td::hessian([&](const Tensor& p) { return loss(flat.second(p)); })(flat.first);
  expect_close(td::ravel(td::hvp(loss, net, flat.second(direction))).first,
               td::matmul(hessian, direction), 1e-12);
}

TEST_CASE("check_grads passes right derivatives of any order") {
  const Tensor x = sample(5, {2, 3});
  CHECK_NOTHROW(td::check_grads([&](const Net& net) { return predict(net, x); }, small_net(), 3));
  CHECK_NOTHROW(td::check_grads(spread, td::tensor({0.3f, -1.2f}), 2));
  CHECK_NOTHROW(td::check_grads(td::sin, 0.7, 4));
}

TEST_CASE("check_grads names the mode, the order and the leaf that is wrong") {
  const auto slightly_off = [](const Layer& l) {
    return td::sin(l.w) + l.b + 0.001 * td::stop_gradient(l.b);
  };
  const Layer layer{sample(1, {50}), sample(2, {50})};
  check_throws<td::GradientMismatch>([&] { td::check_grads(slightly_off, layer); },
                                     {"forward derivative", "at b"});
  check_throws<td::GradientMismatch>(
      [&] { td::check_grads(slightly_off, layer, 1, {.forward = false}); },
      {"reverse derivative", "at b"});
  const auto first_order_only = td::custom_jvp(td::sin, [](const Tensor& x, const Tensor& dx) {
    return std::pair(td::sin(x), dx * td::stop_gradient(td::cos(x)));
  });
  CHECK_NOTHROW(td::check_grads(first_order_only, 1.0));
  check_throws<td::GradientMismatch>([&] { td::check_grads(first_order_only, 1.0, 2); },
                                     {"forward-over-forward"});
  check_throws<td::GradientMismatch>([] { td::check_grads(td::sqrt, -1.0); }, {"nan"});
  check_throws<td::ValueError>([] { td::check_grads(td::sin, 1.0, 0); }, {"order"});
}

TEST_CASE("a tangent under another pointer is not paired with the primal") {
  using ByAddress = std::map<const int*, Tensor>;
  const std::array<int, 2> owners{};
  const ByAddress primal{{&owners.front(), td::tensor(1.0)}};
  const ByAddress other{{&owners.back(), td::tensor(1.0)}};
  const auto only = [](const ByAddress& map) { return map.begin()->second; };
  CHECK_NOTHROW(td::jvp(only, primal, primal));
  CHECK_THROWS_AS(td::jvp(only, primal, other), td::TreeError);
}
