#include <functional>

#include "support/catch.hpp"
#include "support/expect.hpp"
#include "transforms/models.hpp"

namespace td = tendril;
using namespace td::testing;
using td::in_axes;
using td::none;
using td::out_axes;
using td::Shape;
using td::Tensor;

namespace {

Tensor dot(const Tensor& a, const Tensor& b) { return td::sum(a * b); }

Tensor matrix() { return td::tensor({{1.0, 2.0, 3.0}, {4.0, 5.0, 6.0}}); }

}  // namespace

TEST_CASE("in_axes chooses an axis, or none, for each argument") {
  expect_values(td::vmap(dot)(matrix(), matrix()), {2}, {14, 77});
  expect_values(td::vmap(dot, in_axes(-1))(matrix(), matrix()), {3}, {17, 29, 45});
  expect_values(td::vmap(dot, in_axes(none, -1))(td::tensor({1.0, 10.0}), matrix()), {3},
                {41, 52, 63});
  const std::function<Tensor(const Tensor&)> opaque = [](const Tensor& x) { return x[0]; };
  const auto apply = [](const auto& f, const Tensor& x, int scale) { return f(x) * scale; };
  expect_values(td::vmap(apply, in_axes(none, 0, 0))(opaque, matrix(), 2), {2}, {2, 8});
}

TEST_CASE("out_axes places the batch in each part of the result") {
  const auto f = [](const Tensor& x) { return std::tuple(x, td::tensor({7.0}), td::tensor(8.0)); };
  const auto [moved, repeated, single] = td::vmap(f, out_axes(-1, 0, none))(matrix());
  expect_values(moved, {3, 2}, {1, 4, 2, 5, 3, 6});
  expect_values(repeated, {2, 1}, {7, 7});
  expect_values(single, {}, {8});
  check_throws<td::TransformError>([&] { return td::vmap(f, out_axes(none, 0, 0))(matrix()); },
                                   {"none", "part 0"});
  check_throws<td::ShapeError>([&] { return td::vmap(f, out_axes(1, 1, 1))(matrix()); },
                               {"axis 1", "part 2"});
}

TEST_CASE("paths choose an axis for each leaf") {
  Net net = small_net();
  const Tensor x = sample(5, {3});
  const Tensor first = sample(6, {5, 4});
  const Tensor second = sample(7, {2, 5});
  Net stacked = net;
  stacked.layers[0].b = first;
  stacked.layers[1].b = second;
  const Tensor batched = td::vmap(
      predict, in_axes(td::by_path({{"layers.1.b", 1}, {"layers.*.b", 0}}), none))(stacked, x);
  for (int i = 0; i < 5; ++i) {
    net.layers[0].b = first[i];
    net.layers[1].b = second(td::slice(), i);
    expect_close(batched[i], predict(net, x), 1e-12);
  }
  const auto make = [](const Tensor& row) { return Layer{row, td::tensor(1.0)}; };
  const Layer layer = td::vmap(make, out_axes(td::by_path({{"b", none}}, 1)))(matrix());
  CHECK(layer.w.shape() == Shape{3, 2});
  CHECK(layer.b.shape().empty());
  check_throws<td::TreeError>(
      [&] { return td::vmap(predict, in_axes(td::by_path({{"layer", 0}}), none))(net, x); },
      {"\"layer\"", "no leaf"});
}

TEST_CASE("vmap nests, and an inner function may capture an outer example") {
  const Tensor a = td::tensor({1.0, 2.0});
  const Tensor b = td::tensor({10.0, 20.0, 30.0});
  const std::vector<double> outer{10, 20, 30, 20, 40, 60};
  expect_values(td::vmap(td::vmap(td::multiply, in_axes(none, 0)), in_axes(0, none))(a, b), {2, 3},
                outer);
  const auto capturing = [&](const Tensor& x) {
    return td::vmap([&](const Tensor& y) { return x * y; })(b);
  };
  expect_values(td::vmap(capturing)(a), {2, 3}, outer);
  CHECK(td::vmap(capturing)(td::zeros({0})).shape() == Shape{0, 3});
}

TEST_CASE("per-example gradients match a loop, and sum to the gradient of the batch") {
  const Net net = small_net();
  const Tensor x = sample(5, {4, 3});
  const Tensor y = sample(6, {4, 2});
  const Net each = td::vmap(td::grad(net_loss), in_axes(none, 0, 0))(net, x, y);
  for (int i = 0; i < 4; ++i) {
    const Net one = td::tree::map([i](const Tensor& leaf) { return leaf[i]; }, each);
    expect_close(td::ravel(one).first, td::ravel(td::grad(net_loss)(net, x[i], y[i])).first, 1e-12);
  }
  const Net total = td::grad(
      [&](const Net& n) { return td::sum(td::vmap(net_loss, in_axes(none, 0, 0))(n, x, y)); })(net);
  expect_close(total.layers[0].w, td::sum(each.layers[0].w, 0), 1e-12);
}

TEST_CASE("vmap over keys draws what each key draws alone") {
  const Tensor keys = td::random::split(td::random::key(0), 3);
  const auto draw = [](const Tensor& key, const Tensor& step) {
    const auto [first, second] = td::random::split<2>(td::random::fold_in(key, step));
    return td::take(td::random::normal(first, {4}), td::random::permutation(second, 4));
  };
  const Tensor drawn = td::vmap(draw)(keys, td::arange(3));
  for (int i = 0; i < 3; ++i) {
    expect_close(drawn[i], draw(keys[i], td::tensor(i)), 0);
  }
}

TEST_CASE("vmap covers gather and scatter with an index for each example") {
  const Tensor at = td::tensor({2, 0});
  expect_values(td::vmap([](const Tensor& x, const Tensor& i) { return x[i]; })(matrix(), at), {2},
                {3, 4});
  const auto bump = [](const Tensor& x, const Tensor& i) { return x.at(i).add(10); };
  expect_values(td::vmap(bump)(matrix(), at), {2, 3}, {1, 2, 13, 14, 5, 6});
  expect_values(td::vmap(bump, in_axes(none, 0))(td::zeros({3}), at), {2, 3}, {0, 0, 10, 10, 0, 0});
}

TEST_CASE("batches that do not fit are errors with the paths and shapes") {
  const auto f = td::vmap([](const Layer& layer) { return layer.w + layer.b; });
  check_throws<td::ShapeError>([&] { return f(Layer{matrix(), td::ones({1})}); },
                               {"batch sizes differ", "at w has 2", "at b has 1"});
  check_throws<td::ShapeError>([&] { return f(Layer{matrix(), td::ones({})}); },
                               {"at b", "no axis 0"});
  check_throws<td::ShapeError>([&] { return f(Layer{matrix(), td::ones({2, 4})}); },
                               {"add: shapes [3] and [4]"});
  check_throws<td::TransformError>([] { return td::vmap(dot, in_axes(none))(matrix(), matrix()); },
                                   {"no tensor is mapped"});
}

TEST_CASE("an example cannot be read, kept, or decide a shape") {
  Tensor kept;
  const auto run = [](const std::function<Tensor(const Tensor&)>& f) {
    return td::vmap(f)(matrix());
  };
  check_throws<td::TransformError>(
      [&] { return run([](const Tensor& x) { return x[0] > 0 ? x : -x; }); },
      {"bool", "vmap", "where"});
  check_throws<td::TransformError>(
      [&] { return run(td::grad([](const Tensor& x) { return x[0] * x[0].item<double>(); })); },
      {"item", "vmap"});
  check_throws<td::TransformError>([&] { return run([](const Tensor& x) { return x[x > 2]; }); },
                                   {"depends on the data", "where"});
  static_cast<void>(run([&](const Tensor& x) { return kept = x; }));
  check_throws<td::TransformError>([&] { return kept + 1; }, {"add", "vmap", "return it"});
  check_throws<td::TransformError>([&] { return to_string(kept); }, {"print", "after"});
}

TEST_CASE("a result may refer to the arguments") {
  const auto swapped = [](const Tensor& a, const Tensor& b) { return std::tie(b, a); };
  const auto [first, second] = td::vmap(swapped)(td::ones({2}), td::zeros({2}));
  expect_values(first, {2}, {0, 0});
  expect_values(second, {2}, {1, 1});
}
