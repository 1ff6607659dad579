#include <array>
#include <complex>
#include <cstddef>
#include <map>
#include <string>
#include <type_traits>
#include <vector>

#include <tendril/backend/primitive.hpp>
#include <tendril/interop/xtensor.hpp>
#include <tendril/tendril.hpp>

#include "support/catch.hpp"

namespace td = tendril;
using td::Tensor;
using td::testing::check_throws;

namespace {

using Array = xt::xarray<double>;
using ColumnMajor = xt::xarray<double, xt::layout_type::column_major>;
using Doubles = std::vector<double>;

template <class Leaf>
struct Layer {
  Leaf w, b;
};

Tensor identity(const Tensor& x) { return x; }

/// Checks the tensor that a function sees, and returns where its first element was.
template <class Expression>
const void* check_seen(const Expression& expression, const td::Shape& shape,
                       const Doubles& elements) {
  const auto check = [&](const Tensor& seen) {
    CHECK(seen.shape() == shape);
    CHECK(seen.to_vector<double>() == elements);
    return td::backend::data(seen);
  };
  return td::eager_function(check)(expression);
}

TEST_CASE("a complex array goes through eager_function") {
  using Z = std::complex<float>;
  const xt::xarray<Z> z{Z(1, 2), Z(3, -4)};
  const xt::xarray<Z> found =
      tendril::eager_function([](const tendril::Tensor& x) { return x * x; })(z);
  CHECK(found(1) == Z(-7, -24));
}

TEST_CASE("xtensor containers of either layout are borrowed with their elements in place") {
  const Array rows{{1, 2, 3}, {4, 5, 6}};
  const ColumnMajor columns = rows;
  const xt::xtensor<float, 2, xt::layout_type::column_major> ranked{{1, 2}, {3, 4}};
  const xt::xtensor_fixed<int, xt::xshape<2>> fixed{7, 8};
  const xt::xarray<bool> mask{true, false};
  Doubles memory{1, 2};

  CHECK(check_seen(rows, {2, 3}, {1, 2, 3, 4, 5, 6}) == rows.data());
  CHECK(check_seen(columns, {2, 3}, {1, 2, 3, 4, 5, 6}) == columns.data());
  CHECK(check_seen(ranked, {2, 2}, {1, 2, 3, 4}) == ranked.data());
  CHECK(check_seen(fixed, {2}, {7, 8}) == fixed.data());
  CHECK(check_seen(mask, {2}, {1, 0}) == mask.data());
  CHECK(check_seen(xt::adapt(memory, std::array<std::size_t, 2>{2, 1}), {2, 1}, {1, 2}) ==
        memory.data());
  check_seen(Array(5.0), {}, {5});
  check_seen(Array::from_shape({0, 3}), {0, 3}, {});
}

TEST_CASE("strided xtensor views are borrowed") {
  const Array a{{1, 2, 3}, {4, 5, 6}};
  const ColumnMajor columns = a;
  const auto reversed = xt::view(a, xt::all(), xt::range(2, xt::placeholders::_, -1));

  CHECK(check_seen(xt::view(a, 1), {3}, {4, 5, 6}) == &a(1, 0));
  CHECK(check_seen(xt::view(columns, 1), {3}, {4, 5, 6}) == &columns(1, 0));
  CHECK(check_seen(reversed, {2, 3}, {3, 2, 1, 6, 5, 4}) == &a(0, 2));
  CHECK(check_seen(xt::view(reversed, 1, xt::range(1, 3)), {2}, {5, 4}) == &a(1, 1));
  CHECK(check_seen(xt::transpose(a), {3, 2}, {1, 4, 2, 5, 3, 6}) == a.data());
  CHECK(check_seen(xt::strided_view(reversed, {1}), {3}, {6, 5, 4}) == &a(1, 2));
}

TEST_CASE("other xtensor expressions are evaluated") {
  const Array a{{1, 2, 3}, {4, 5, 6}};
  const ColumnMajor columns = a;
  check_seen(a + columns, {2, 3}, {2, 4, 6, 8, 10, 12});
  check_seen(xt::view(a, 0, xt::keep(2, 0)), {2}, {3, 1});
  check_seen(xt::transpose(a + columns), {3, 2}, {2, 8, 4, 10, 6, 12});
  check_seen(xt::reshape_view(columns, {6}), {6}, {1, 2, 3, 4, 5, 6});
}

TEST_CASE("results are xarrays of the first floating element type") {
  const xt::xtensor<int, 1> counts{1, 2};
  const xt::xtensor<float, 2> weights{{1, 2}, {3, 4}};
  const auto weigh = [](const Tensor& x, const Tensor& w) { return td::sum(x * w, 1); };
  const auto result = td::eager_function(weigh)(counts, weights);
  STATIC_REQUIRE(std::is_same_v<decltype(result), const xt::xarray<float>>);
  CHECK(result.dimension() == 1);
  CHECK(result(0) == 5);
  CHECK(result(1) == 11);
}

TEST_CASE("value_and_grad of a map of xarrays is a 0-d xarray and a map of xarrays") {
  using Parameters = std::map<std::string, Array>;
  const auto loss = [](const std::map<std::string, Tensor>& p) {
    return td::sum(p.at("w") * p.at("w") * p.at("b"));
  };
  const Parameters parameters{{"w", Array{{1, 2}, {3, 4}}}, {"b", Array(10.0)}};
  const std::pair<Array, Parameters> result =
      td::eager_function(td::value_and_grad(loss))(parameters);

  CHECK(result.first.dimension() == 0);
  CHECK(result.first() == 300);
  CHECK(td::tree::equal(result.second, {{"w", Array{{20, 40}, {60, 80}}}, {"b", Array(30.0)}}));
}

TEST_CASE("a class template of xarrays becomes one of tensors, and back") {
  const Layer<Array> layer{Array{{1, 2}, {3, 4}}, Array{5, 6}};
  const Layer<Tensor> wrapped = td::as_tensors(layer);
  CHECK(td::tree::equal(wrapped, {td::tensor({{1., 2.}, {3., 4.}}), td::tensor({5., 6.})}));
  CHECK(td::tree::equal(td::as_raw_tensors<Array>(wrapped), layer));
}

TEST_CASE("a named xtensor type gets its own layout, and refuses another shape") {
  using Matrix = xt::xtensor<double, 2>;
  using Pair = xt::xtensor_fixed<double, xt::xshape<2>>;
  const Tensor t = td::tensor({{1., 2., 3.}, {4., 5., 6.}});

  const ColumnMajor columns = td::eager_function<ColumnMajor>(identity)(t);
  CHECK(Doubles(columns.data(), columns.data() + 6) == Doubles{1, 4, 2, 5, 3, 6});
  CHECK(td::as_raw_tensors<Matrix>(td::transpose(t))(2, 0) == 3);
  CHECK(td::as_raw_tensors<Matrix>(td::sum(t))(0, 0) == 21);
  CHECK(td::as_raw_tensors<Pair>(td::sum(t, 1))(1) == 15);
  CHECK(td::as_raw_tensors<Array>(td::zeros({2, 0})).shape(0) == 2);
  check_throws<td::ShapeError>([&] { return td::as_raw_tensors<Matrix>(t[td::newaxis]); },
                               {"[1, 2, 3]", "rank 2"});
  check_throws<td::ShapeError>([&] { return td::as_raw_tensors<Pair>(t[0]); }, {"[3]", "[2]"});
}

}  // namespace
