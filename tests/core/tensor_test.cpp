#include <array>
#include <cmath>
#include <list>
#include <ranges>
#include <sstream>

#include <tendril/tendril.hpp>

#include "support/catch.hpp"
#include "support/expect.hpp"

namespace td = tendril;
using namespace td::testing;
using td::Shape;
using td::Tensor;

namespace {

template <class T>
concept AssignsToElement = requires(T t) { t[0] = t; };

template <class T>
concept AddsToElement = requires(T t) { t[0] += t; };

template <class Axis>
concept TakesAxis = requires(Tensor t, Axis axis) { td::max(t, axis); };

static_assert(sizeof(Tensor) == sizeof(void*));
static_assert(!AssignsToElement<Tensor> && !AddsToElement<Tensor>);
static_assert(TakesAxis<int> && TakesAxis<std::size_t> && TakesAxis<short> && !TakesAxis<double>);
static_assert(!std::is_convertible_v<Tensor, bool> && !std::is_convertible_v<double, Tensor>);
static_assert(std::ranges::contiguous_range<Shape>);

}  // namespace

TEST_CASE("a tensor keeps the C++ type of its data") {
  CHECK(td::tensor(2.0).dtype() == td::float64);
  CHECK(td::tensor({1.f, 2.f}).dtype() == td::float32);
  CHECK(td::tensor({1}).dtype() == td::int32);
  CHECK(td::tensor({1, 2.5}).dtype() == td::float64);
  CHECK(td::tensor({{1, 2}, {3, 4}}, td::float32).dtype() == td::float32);
  CHECK(td::tensor(std::vector<std::uint16_t>{1}).dtype() == td::uint16);
  CHECK(td::tensor(std::vector<bool>{true, false}).dtype() == td::bool_);
  CHECK(td::tensor(1LL).dtype() == td::int64);
}

TEST_CASE("a braced list is always a list") {
  CHECK(td::tensor(1).shape().empty());
  CHECK(td::tensor({1}).shape() == Shape{1});
  CHECK(td::tensor({{1}}).shape() == Shape{1, 1});
  CHECK(td::tensor({{1}, {2}}).shape() == Shape{2, 1});
  CHECK(td::tensor({}).shape() == Shape{0});
  CHECK(td::tensor({td::ones({3})}).shape() == Shape{1, 3});
  CHECK(td::sum(td::ones({2, 3}), {}).shape() == Shape{2, 3});
  CHECK(td::sum(td::ones({2, 3}), {0}).shape() == Shape{3});
  CHECK(td::sum(td::ones({2, 3}), td::keepdims).shape() == Shape{1, 1});
  CHECK(td::argmax(td::ones({2, 3}), td::keepdims).shape() == Shape{1, 1});
  check_throws<td::ShapeError>([] { return td::tensor({{1, 2}, {3}}); }, {"ragged", "[2]", "[1]"});
}

TEST_CASE("numbers and tensors mix in a list, and gradients follow the tensors") {
  const auto rotation = [](const Tensor& q) { return td::tensor({{td::cos(q), 0}, {0, 1.}}); };
  CHECK(rotation(td::tensor(0.f)).dtype() == td::float32);
  expect_values(rotation(td::tensor(0.f)), {2, 2}, {1, 0, 0, 1});
  expect_values(td::grad([&](const Tensor& q) { return td::sum(rotation(q)); })(0.5), {},
                {-std::sin(0.5)});
}

TEST_CASE("ranges and pointers are copied in row-major order") {
  std::vector<double> values{1, 2, 3, 4, 5, 6};
  const Tensor matrix = td::tensor(values, {2, -1});
  const Tensor row = td::tensor(values.data(), {values.size() / 2});
  values[0] = 9;
  expect_values(matrix, {2, 3}, {1, 2, 3, 4, 5, 6});
  expect_values(row, {3}, {1, 2, 3});
  expect_values(td::tensor({1., 2., 3., 4.}, {2, 2}), {2, 2}, {1, 2, 3, 4});
  expect_values(td::tensor(std::list{3, 1}), {2}, {3, 1});
  expect_values(td::tensor(std::views::iota(0, 3), td::float16), {3}, {0, 1, 2});
  check_throws<td::ShapeError>([&] { return td::tensor(values, {4, 2}); },
                               {"tensor", "6", "[4, 2]"});
  check_throws<td::ValueError>([] { return td::tensor(std::vector{1, 300}, td::uint8); },
                               {"300", "uint8"});
  check_throws<td::ValueError>([] { return td::tensor(static_cast<float*>(nullptr), {2}); },
                               {"null"});
}

TEST_CASE("elements are read converted and in row-major order, whatever the strides") {
  const Tensor t = td::transpose(td::tensor({{1.5f, 0.f}, {3.f, 4.f}}));
  CHECK(t.to_vector<int>() == std::vector{1, 3, 0, 4});
  CHECK(t.to_vector<bool>() == std::vector{true, true, false, true});
  CHECK(t(0, 0).item<double>() == 1.5);
  CHECK_FALSE(t(1, 0));
  std::array<double, 4> out{};
  t.copy_to(std::span(out));
  CHECK(out == std::array{1.5, 3.0, 0.0, 4.0});
  check_throws<td::ShapeError>([&] { t.copy_to(std::span(out).first(3)); }, {"copy_to", "4", "3"});
  check_throws<td::ShapeError>([&] { return t.item<int>(); }, {"item", "[2, 2]"});
  check_throws<td::ShapeError>([&] { return static_cast<bool>(t); }, {"bool", "any"});
}

TEST_CASE("a shape is a range of any length, indexed from either end") {
  const Shape shape = td::zeros({1, 2, 1, 2, 1, 2, 1, 2, 3}).shape();
  CHECK(shape.size() == 9);
  CHECK(shape[-1] == 3);
  CHECK(shape == std::vector{1, 2, 1, 2, 1, 2, 1, 2, 3});
  Shape moved = Shape(shape);
  moved = Shape{4};
  CHECK(moved == Shape{4});
  check_throws<td::IndexError>([&] { return shape[9]; }, {"no axis 9"});
}

TEST_CASE("the default dtype is scoped") {
  {
    const td::DefaultDtype guard(td::float64);
    CHECK(td::zeros({1}).dtype() == td::float64);
    CHECK((td::tensor({1}) * 0.5).dtype() == td::float64);
  }
  CHECK(td::zeros({1}).dtype() == td::float32);
  check_throws<td::DTypeError>([] { const td::DefaultDtype guard(td::int32); }, {"int32"});
}

TEST_CASE("a tensor without a value, or too large to exist, throws") {
  const Tensor empty;
  check_throws<td::ValueError>([&] { return empty + 1; }, {"add", "moved from"});
  check_throws<td::ValueError>([&] { return empty.shape(); }, {"shape"});
  check_throws<td::ValueError>([&] { return to_string(empty); }, {"print"});
  check_throws<td::ShapeError>([] { return td::zeros({INT64_MAX, 2}); }, {"zeros", "overflows"});
  check_throws<td::ShapeError>([] { return td::zeros({SIZE_MAX}); }, {"overflows"});
  check_throws<td::ShapeError>([] { return td::ones({2, -3}); }, {"ones", "negative"});
  check_throws<std::bad_alloc>([] { return td::zeros({std::int64_t{1} << 55}); }, {"bytes"});
}

TEST_CASE("tensors are leaves like any other, and ops can be passed by name") {
  struct Body {
    Tensor mass;
    td::Static<double> step;
  };
  const Body body{td::tensor({1.0, 2.0}), 0.5};
  const Body doubled = td::tree::map(td::add, body, body);
  expect_values(doubled.mass * doubled.step, {2}, {1, 2});
  expect_values(td::tree::map(td::zeros_like, body).mass, {2}, {0, 0});
  CHECK(td::tree::equal(body, Body{td::tensor({1.0, 2.0}), 0.5}));
  CHECK_FALSE(td::tree::equal(body, doubled));
  CHECK_FALSE(td::tree::equal(td::ones({2}), td::ones({1, 2})));
}

TEST_CASE("mismatched trees are an error that names the path") {
  struct Layer {
    Tensor w;
    std::optional<Tensor> b;
  };
  struct Net {
    std::vector<Layer> layers;
  };
  const Tensor t = td::ones({1});
  check_throws<td::TreeError>(
      [&] { return td::tree::map(td::add, Net{{{t, t}, {t, t}}}, Net{{{t, t}, {t, {}}}}); },
      {"tree::map: the trees differ at layers.1.b: the first has a tensor, the second an empty "
       "optional"});
}

TEST_CASE("ravel flattens a tree, and its inverse restores shapes and dtypes") {
  const std::pair tree(td::tensor({{1.f, 2.f}, {3.f, 4.f}}), std::vector{td::tensor(5)});
  const auto [flat, unravel] = td::ravel(tree);
  expect_values(flat, {5}, {1, 2, 3, 4, 5});
  CHECK(td::tree::equal(unravel(flat), tree));
  check_throws<td::ShapeError>([back = unravel] { return back(td::ones({4})); }, {"[5]", "[4]"});
  CHECK(td::ravel(std::vector<Tensor>()).first.shape() == Shape{0});
}

TEST_CASE("Static numbers compute and print as numbers") {
  const td::Static<double> step = 0.5;
  const td::Static<int> count = 3;
  const double total = -step * (step * count);
  CHECK(total == -0.75);
  CHECK((step < count));
  std::ostringstream text;
  text << step;
  CHECK(text.str() == "0.5");
}

TEST_CASE("a shape can be appended to itself") {
  Shape shape{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
  shape.append(shape);
  CHECK(shape ==
        Shape{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12});
}
