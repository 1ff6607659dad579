#include <complex>
#include <type_traits>
#include <vector>

#include <tendril/backend/primitive.hpp>
#include <tendril/interop/eigen.hpp>
#include <tendril/tendril.hpp>

#include "support/catch.hpp"

namespace td = tendril;
using Eigen::MatrixXd;
using Eigen::VectorXd;
using td::Tensor;
using td::testing::check_throws;

namespace {

using RowMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Doubles = std::vector<double>;

template <class Leaf>
struct Layer {
  Leaf w, b;
};

Tensor twice(const Tensor& x) { return x * 2; }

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

TEST_CASE("a complex matrix goes through eager_function") {
  using Z = std::complex<double>;
  Eigen::Matrix2cd a;
  a << Z(1, 2), Z(3, 4), Z(5, 6), Z(7, -8);
  const auto gram = tendril::eager_function(
      [](const tendril::Tensor& x) { return matmul(conj(transpose(x)), x); });
  CHECK(gram(a) == a.adjoint() * a);
}

TEST_CASE("Eigen matrices, arrays, maps and blocks are borrowed with their elements in place") {
  const MatrixXd m{{1, 2, 3}, {4, 5, 6}};
  const RowMajor rows{{1, 2, 3}, {4, 5, 6}};
  const Eigen::Array22f array{{1, 2}, {3, 4}};
  const Doubles memory{1, 2, 3, 4, 5};
  const Eigen::Map<const VectorXd, 0, Eigen::InnerStride<2>> odd(memory.data(), 3);

  CHECK(check_seen(m, {2, 3}, {1, 2, 3, 4, 5, 6}) == m.data());
  CHECK(check_seen(rows, {2, 3}, {1, 2, 3, 4, 5, 6}) == rows.data());
  CHECK(check_seen(array, {2, 2}, {1, 2, 3, 4}) == array.data());
  CHECK(check_seen(odd, {3}, {1, 3, 5}) == memory.data());
  CHECK(check_seen(odd.tail(2), {2}, {3, 5}) == &memory[2]);
  CHECK(check_seen(m.block(1, 1, 1, 2), {1, 2}, {5, 6}) == &m(1, 1));
  CHECK(check_seen(m.row(1), {3}, {4, 5, 6}) == &m(1, 0));
  CHECK(check_seen(rows.col(1), {2}, {2, 5}) == &rows(0, 1));
  CHECK(check_seen(m.transpose(), {3, 2}, {1, 4, 2, 5, 3, 6}) == m.data());
  CHECK(check_seen(m.diagonal(), {2}, {1, 5}) == m.data());
  check_seen(MatrixXd(0, 3), {0, 3}, {});
}

TEST_CASE("a reshaped view of elements with gaps, and the views of it, have their elements") {
  const MatrixXd m{{0, 1, 2, 3}, {4, 5, 6, 7}, {8, 9, 10, 11}, {12, 13, 14, 15}};
  const auto diagonal = m.diagonal();
  const auto square = diagonal.reshaped(2, 2);
  check_seen(square, {2, 2}, {0, 10, 5, 15});
  check_seen(square.transpose(), {2, 2}, {0, 5, 10, 15});
  check_seen(square.array(), {2, 2}, {0, 10, 5, 15});
  check_seen(square.col(1), {2}, {10, 15});
  check_seen(square.row(1), {2}, {5, 15});
  check_seen(square.diagonal(), {2}, {0, 15});
  check_seen(diagonal.reshaped(1, 4), {1, 4}, {0, 5, 10, 15});
  check_seen(diagonal.reshaped(Eigen::fix<1>, 4), {4}, {0, 5, 10, 15});
  check_seen(m.row(1).reshaped<Eigen::RowMajor>(2, 2), {2, 2}, {4, 5, 6, 7});
  check_seen(m.row(1).reshaped(2, 2), {2, 2}, {4, 6, 5, 7});
  check_seen(m.topLeftCorner(2, 2).reshaped(), {4}, {0, 4, 1, 5});
  CHECK(check_seen(m.leftCols(1).reshaped(2, 2), {2, 2}, {0, 8, 4, 12}) == m.data());
}

TEST_CASE("other Eigen expressions are evaluated") {
  const MatrixXd m{{1, 2, 3}, {4, 5, 6}};
  check_seen(m + m, {2, 3}, {2, 4, 6, 8, 10, 12});
  check_seen(m.row(0).reverse(), {3}, {3, 2, 1});
  check_seen(m(Eigen::seq(1, 0, -1), Eigen::seq(0, 2, 2)), {2, 2}, {4, 6, 1, 3});
}

TEST_CASE("results are dynamic Eigen matrices, or arrays for an array") {
  const Eigen::Vector2d x(1, 2);
  const auto outer = [](const Tensor& v) { return v(td::slice(), td::newaxis) * (v + 1); };
  const auto product = td::eager_function(outer)(x);
  STATIC_REQUIRE(std::is_same_v<decltype(product), const MatrixXd>);
  CHECK(td::tree::equal(product, MatrixXd{{2, 3}, {4, 6}}));

  const auto eager_twice = td::eager_function(twice);
  CHECK(td::tree::equal(eager_twice(x), MatrixXd{{2}, {4}}));
  CHECK(td::tree::equal(eager_twice(x.transpose()), MatrixXd{{2, 4}}));
  CHECK(td::tree::equal(eager_twice(Eigen::Array2f(1, 2)), Eigen::ArrayXXf{{2}, {4}}));
}

TEST_CASE("a gradient comes back as Eigen matrices in the same class template") {
  const Layer<MatrixXd> layer{MatrixXd{{1, 2}, {3, 4}}, MatrixXd{{1}}};
  const auto loss = [](const Layer<Tensor>& l, const Tensor& x) {
    return td::sum(td::matmul(l.w, x) + l.b);
  };
  const auto [value, gradient] =
      td::eager_function(td::value_and_grad(loss))(layer, Eigen::Vector2d(10, 1));
  CHECK(td::tree::equal(value, MatrixXd{{48}}));
  CHECK(td::tree::equal(gradient, {MatrixXd{{10, 1}, {10, 1}}, MatrixXd{{2}}}));
}

TEST_CASE("a named Eigen type gets its own storage order, and refuses another shape") {
  using Bounded = Eigen::Matrix<double, Eigen::Dynamic, 1, 0, 2, 1>;
  const Tensor t = td::tensor({{1., 2., 3.}, {4., 5., 6.}});
  CHECK(td::as_raw_tensors<MatrixXd>(t).data()[1] == 4);
  CHECK(td::as_raw_tensors<RowMajor>(t).data()[1] == 2);
  CHECK(td::as_raw_tensors<Eigen::RowVector3d>(t[1])[2] == 6);
  check_throws<td::ShapeError>([&] { return td::as_raw_tensors<VectorXd>(t); }, {"one axis"});
  check_throws<td::ShapeError>([&] { return td::as_raw_tensors<MatrixXd>(t[td::newaxis]); },
                               {"[1, 2, 3]", "two axes"});
  check_throws<td::ShapeError>([&] { return td::as_raw_tensors<Eigen::Matrix2d>(t); },
                               {"[2, 3]", "2 columns"});
  check_throws<td::ShapeError>([&] { return td::as_raw_tensors<Bounded>(t[0]); },
                               {"at most 2 rows"});
}

TEST_CASE("Eigen's half types keep their dtypes, and hold only some integers") {
  using Halves = Eigen::Matrix<Eigen::half, Eigen::Dynamic, 1>;
  using Bfloats = Eigen::Matrix<Eigen::bfloat16, Eigen::Dynamic, 1>;
  const Halves halves = td::as_raw_tensors<Halves>(td::tensor({2050, 65504}));
  CHECK(static_cast<float>(halves[1]) == 65504);
  CHECK(td::astensor(halves).dtype() == td::float16);
  CHECK(static_cast<float>(td::as_raw_tensors<Bfloats>(td::tensor({1.5}))[0]) == 1.5);
  for (const int changes : {2049, 65536}) {
    check_throws<td::ValueError>([&] { return td::as_raw_tensors<Halves>(td::tensor(changes)); },
                                 {"float16"});
  }
}

}  // namespace
