// Singular, empty, huge and malformed input.

#include <cmath>
#include <functional>
#include <limits>
#include <numbers>

#include <tendril/tendril.hpp>

#include "support/catch.hpp"
#include "support/expect.hpp"

namespace tendril::testing {
namespace {

using X = const Tensor&;
using Function = std::function<Tensor(X)>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

Tensor gradient(const Function& function, X x) {
  return grad([&](X at) { return sum(function(at)); })(x);
}

Tensor normal(const Shape& shape) { return random::normal(random::key(1), shape, float64); }

/// The determinant of a 3 by 3 matrix as a polynomial.
Tensor triple_product(X x) { return sum(x[0] * linalg::cross(x[1], x[2])); }

}  // namespace

TEST_CASE("the determinant's first three derivatives are right at every rank") {
  const Tensor full = tensor({{2., 1., 0.}, {1., -3., 1.}, {4., 1., 5.}});
  const Tensor rank_two = tensor({{1., 2., 3.}, {2., 4., 6.}, {1., 0., 1.}});
  const Tensor nearly_rank_two = reshape(arange(1., 10., float64), {3, 3}) / 10;
  for (X x : {full, rank_two, nearly_rank_two, outer(full[0], full[1]), zeros_like(full)}) {
    Function actual = linalg::det;
    Function expected = triple_product;
    for (int order = 1; order <= 3; ++order) {
      INFO("order " << order << " at " << x);
      expect_close(jacfwd(actual)(x), jacrev(expected)(x), 1e-12);
      actual = jacrev(actual);
      expected = jacrev(expected);
      expect_close(actual(x), expected(x), 1e-12);
    }
  }
  expect_values(gradient(linalg::det, zeros({1, 1})), {1, 1}, {1});
}

TEST_CASE("determinants survive partial products that are out of range") {
  expect_values(linalg::det(diag(tensor({1e300, 1e300, -1e-300, 1e-300}))), {}, {-1});
  const Tensor tiny = eye(2) * 1e-30;
  expect_values(gradient(linalg::det, tiny) * 1e30, {2, 2}, {1, 0, 0, 1});
  expect_values(linalg::slogdet(tiny).logabsdet, {}, {-60 * std::numbers::ln10});
}

TEST_CASE("a subnormal pivot does not spoil a determinant") {
  expect_values(linalg::det(diag(tensor({0x1p-130f, 0x1p120f}))) * 1024, {}, {1});
}

TEST_CASE("a norm of small order does not overflow in its root") {
  expect_values(norms::lp(full({10'000}, 1e-10), 0.1), {}, {1e30}, 1e-4);
}

TEST_CASE("a singular matrix gives NaN and leaves the rest of its stack alone") {
  const Tensor a = stack({tensor({{1., 1.}, {1., 1.}}), 4 * eye(2, float64)});
  expect_values(linalg::inv(a), {2, 2, 2}, {kNan, kNan, kNan, kNan, 0.25, 0, 0, 0.25});
  expect_values(linalg::solve(a, tensor({4, 8})), {2, 2}, {kNan, kNan, 1, 2});
  expect_values(linalg::solve_triangular(a - eye(2), tensor({3, 6})), {2, 2}, {kNan, kNan, 1, 2});
  expect_values(linalg::cholesky(a), {2, 2, 2}, {kNan, kNan, kNan, kNan, 2, 0, 0, 2});
  expect_values(linalg::det(a), {2}, {0, 16});
  const auto [sign, logabsdet] = linalg::slogdet(a);
  expect_values(sign, {2}, {0, 1});
  expect_values(logabsdet, {2}, {-kInfinity, std::log(16.0)});
  expect_values(linalg::matrix_rank(a), {2}, {1, 2});
  expect_values(linalg::pinv(a)[0], {2, 2}, {0.25, 0.25, 0.25, 0.25});
}

TEST_CASE("a matrix that is not finite gives NaN and leaves the rest of its stack alone") {
  const std::vector<Tensor (*)(X)> functions{
      linalg::inv,
      linalg::det,
      linalg::eigvalsh,
      linalg::svdvals,
      [](X x) { return linalg::slogdet(x).sign; },
      [](X x) { return linalg::slogdet(x).logabsdet; },
      [](X x) { return linalg::cholesky(x); },
      [](X x) { return linalg::qr(x).q; },
      [](X x) { return linalg::qr(x).r; },
      [](X x) { return linalg::eigh(x).eigenvectors; },
      [](X x) { return linalg::svd(x(ellipsis, slice(0, 2))).u; },
      [](X x) { return linalg::pinv(x); },
      [](X x) { return gradient(linalg::det, x); },
  };
  const Tensor good = normal({3, 3}) + 8 * eye(3);
  for (const double bad : {kNan, kInfinity, -kInfinity}) {
    const Tensor a = stack({good.at(2, 1).set(bad), good});
    for (const auto function : functions) {
      const Tensor result = function(a);
      CHECK(all(isnan(result[0])));
      expect_close(result[1], function(good), 1e-12);
    }
    expect_values(linalg::matrix_rank(a), {2}, {0, 3});
  }
}

TEST_CASE("spectra scale to the ends of the range, where solvers still return") {
  const Tensor unit = random::uniform(random::key(2), {40, 40}, float64) - 0.5;
  for (const double scale : {1e-310, 1e307}) {
    INFO(scale);
    const Tensor a = unit * scale;
    expect_close(linalg::svd(a).s / scale, linalg::svdvals(unit), 1e-10);
    expect_close(linalg::eigh(a).eigenvalues / scale, linalg::eigvalsh(unit), 1e-10);
    CHECK(linalg::matrix_rank(a).item<int>() == 40);
    CHECK(linalg::inv(a * 35).shape() == a.shape());
    CHECK(linalg::qr(a * 35).q.shape() == a.shape());
    CHECK(gradient(linalg::det, a * 35).shape() == a.shape());
  }
}

TEST_CASE("a triangular solve reads its triangle alone") {
  const Tensor a = tensor({{kNan, kNan}, {2., kNan}});
  expect_values(linalg::solve_triangular(a, tensor({1, 5}), {.lower = true, .unit_diagonal = true}),
                {2}, {1, 3});
}

TEST_CASE("empty matrices have the answers of empty sums and products") {
  const Tensor none_by_none = zeros({2, 0, 0});
  expect_values(linalg::det(none_by_none), {2}, {1, 1});
  expect_values(linalg::slogdet(none_by_none).logabsdet, {2}, {0, 0});
  const Tensor no_columns = zeros({2, 0});
  const auto [u, s, vh] = linalg::svd(no_columns);
  expect_values(u, {2, 2}, {1, 0, 0, 1});
  expect_values(s, {0}, {});
  expect_values(vh, {0, 0}, {});
  expect_values(linalg::qr(no_columns, {.mode = linalg::QrMode::complete}).q, {2, 2}, {1, 0, 0, 1});
  expect_values(linalg::qr(zeros({0, 2})).r, {0, 2}, {});
  expect_values(linalg::matrix_rank(no_columns), {}, {0});
  expect_values(linalg::matrix_norm(no_columns, {.ord = 2}), {}, {0});
  for (const double ord : {0., 1., 2., 3., kInfinity}) {
    expect_values(norms::lp(no_columns, ord, 1), {2}, {0, 0});
  }
  expect_values(norms::lp(no_columns, -1), {}, {kInfinity});
  expect_values(diagonal(eye(2), std::numeric_limits<std::int64_t>::min()), {0}, {});
  expect_values(diag(zeros({0}), 1), {1, 1}, {0});
}

TEST_CASE("gradients hold where eigenvalues and singular values repeat or vanish") {
  const Tensor identity = eye(2, float64);
  expect_close(gradient(linalg::eigvalsh, identity), identity);
  expect_close(gradient([](X x) { return linalg::eigh(x).eigenvalues; }, identity), identity);
  expect_close(gradient(linalg::svdvals, identity), identity);
  const Function pinv = [](X x) { return linalg::pinv(x); };
  expect_values(gradient(pinv, identity), {2, 2}, {-1, -1, -1, -1});
  const Function of_rank_one = [](X x) {
    return linalg::pinv(outer(x, x[slice(0, 3)] + 1), {.rtol = 1e-9});
  };
  CHECK_NOTHROW(check_grads(of_rank_one, normal({4}), 3));
}

TEST_CASE("the tolerance of pinv and matrix_rank is a number or one for each matrix") {
  const Tensor a = diag(tensor({4., 1., 1e-20}));
  expect_values(linalg::matrix_rank(a), {}, {2});
  expect_values(linalg::matrix_rank(a, {.rtol = 0}), {}, {3});
  expect_values(linalg::matrix_rank(a, {.rtol = tensor({0.5, 0.1})}), {2}, {1, 2});
  expect_values(linalg::diagonal(linalg::pinv(a, {.rtol = tensor({0.5, 0.1})})), {2, 3},
                {0.25, 0, 0, 0.25, 1, 0});
}

TEST_CASE("norms have gradient 0 at 0") {
  for (const double ord : {0., 0.5, 1., 1.5, 2., 3., -1., kInfinity, -kInfinity}) {
    INFO(ord);
    const Function norm = [ord](X x) { return linalg::vector_norm(x, none, {.ord = ord}); };
    expect_values(norm(zeros({2})), {}, {0});
    expect_values(gradient(norm, zeros({2})), {2}, {0, 0});
    expect_values(jacfwd(norm)(zeros({2})), {2}, {0, 0});
    // Those that are piecewise linear keep the convention of abs. The others curve infinitely.
    const double curvature = ord == 0 || ord == 1 || std::isinf(ord) ? 0 : NAN;
    expect_values(jacfwd(jacrev(norm))(zeros({2})), {2, 2}, std::vector(4, curvature));
  }
  expect_values(gradient([](X x) { return norms::lp(x, 0.5); }, tensor({0., -4.})), {2}, {0, -1});
  expect_values(gradient([](X x) { return linalg::matrix_norm(x); }, zeros({1, 2})), {1, 2},
                {0, 0});
}

TEST_CASE("norms neither overflow nor underflow on the way") {
  for (const double scale : {1e-36, 1e-20, 1., 1e20, 1e37}) {
    const Tensor x = tensor({3 * scale, -4 * scale}, float32);
    expect_values(norms::l2(x) / scale, {}, {5});
    expect_values(norms::lp(x, 3) / scale, {}, {std::cbrt(91.0)});
    expect_values(gradient([](X at) { return norms::l2(at); }, x), {2}, {0.6, -0.8});
  }
  expect_values(norms::l2(tensor({{3e300, 4e300}, {3e-300, 4e-300}}), 1) / tensor({1e300, 1e-300}),
                {2}, {5, 5});
  expect_values(norms::l2(tensor({3000, 4000}, float16)), {}, {5000});
  for (const double ord : {2., 3.}) {
    expect_values(norms::lp(tensor({{1., kInfinity}, {kNan, 1.}}), ord, 1), {2}, {kInfinity, kNan});
  }
}

TEST_CASE("the entrywise norms take axes and keepdims") {
  const Tensor x = tensor({{3, 0, -4}, {0, 0, 2}});
  expect_close(norms::l0(x, 1), tensor({2, 1}, int64));
  expect_close(norms::l1(x, 0, keepdims), tensor({{3, 0, 6}}, float32));
  expect_values(norms::l2(x, -1), {2}, {5, 2});
  expect_values(norms::linf(x, keepdims), {1, 1}, {4});
  expect_values(norms::lp(x, 0), {}, {3});
  expect_values(linalg::vector_norm(x, 1, keepdims), {2, 1}, {5, 2});
  expect_values(linalg::matrix_norm(x, {.ord = 1, .keepdims = true}), {1, 1}, {6});
}

TEST_CASE("integer powers and traces are exact") {
  const Tensor step = tensor({{1, 1}, {1, 0}}, int64);
  CHECK(linalg::matrix_power(step, 90)(0, 1).item<std::int64_t>() == 2'880'067'194'370'816'120);
  expect_close(linalg::matrix_power(step, 0), eye(2, int64));
  expect_close(linalg::matrix_power(step, -1), tensor({{0, 1}, {1, -1}}, float32));
  expect_close(linalg::matrix_power(-eye(2), std::numeric_limits<std::int64_t>::min()), eye(2));
  expect_close(linalg::trace(eye(2, int8) * 100), tensor(200, int64));
  expect_close(linalg::trace(eye(2), 0, float64), tensor(2.0));
}

TEST_CASE("results with several parts are trees") {
  const Tensor a = normal({2, 3, 3});
  const linalg::QrResult mapped = vmap([](X x) { return linalg::qr(x); })(a);
  CHECK(tree::paths(mapped) == std::vector<std::string>{"q", "r"});
  expect_close(matmul(mapped.q, mapped.r), a, 1e-12);
}

TEST_CASE("large matrices and long stacks are factored as well as small ones") {
  for (const Shape& shape : {Shape{170, 170}, Shape{600, 3, 3}}) {
    const Tensor a = normal(shape);
    const Tensor gram = matmul(a, matrix_transpose(a)) + eye(shape[-1]);
    CHECK(allclose(matmul(a, linalg::solve(a, gram)), gram, 1e-7, 1e-7));
    const Tensor l = linalg::cholesky(gram);
    CHECK(allclose(matmul(l, matrix_transpose(l)), gram));
    const auto [q, r] = linalg::qr(a);
    CHECK(allclose(matmul(q, r), a));
    const auto [values, vectors] = linalg::eigh(gram);
    CHECK(allclose(einsum("...ik,...k,...jk", vectors, values, vectors), gram));
    const auto [u, s, vh] = linalg::svd(a);
    CHECK(allclose(einsum("...ik,...k,...kj", u, s, vh), a));
  }
}

TEST_CASE("einsum picks an order whose partial results fit in memory") {
  const Tensor v = ones({1'000'000});
  const Tensor thin = ones({1'000'000, 2});
  expect_values(einsum("i,j,i,j", v, v, v, v), {}, {1e12});
  expect_values(einsum("ia,ja,j->i", thin, thin, v)[0], {}, {2e6});
}

TEST_CASE("errors name the op and the shapes") {
  const Tensor wide = zeros({2, 3});
  const Tensor vector = zeros({3});
  check_throws<ShapeError>([&] { return linalg::inv(wide); }, {"inv", "[2, 3]", "square"});
  check_throws<ShapeError>([&] { return linalg::qr(vector); }, {"qr", "[3]", "two axes"});
  check_throws<ShapeError>([&] { return linalg::solve(eye(3), wide); },
                           {"solve", "[3, 3]", "[2, 3]", "expand_dims"});
  check_throws<ShapeError>([] { return linalg::solve(zeros({2, 1, 1}), zeros({3, 1, 1})); },
                           {"solve", "[2, 1, 1]", "[3, 1, 1]"});
  check_throws<ShapeError>([] { return linalg::svd(broadcast_to(tensor(1.), {30'000, 30'000})); },
                           {"svd", "too large"});
  check_throws<ShapeError>([] { return linalg::qr(zeros({1LL << 32, 0})); }, {"qr", "too large"});
  check_throws<ShapeError>([&] { return linalg::pinv(zeros({2, 1, 1}), {.rtol = vector}); },
                           {"pinv", "rtol", "[3]"});
  check_throws<ValueError>([] { return linalg::det(Tensor()); }, {"det"});
  check_throws<ValueError>([&] { return linalg::matrix_norm(wide, {.ord = 3}); }, {"order 3"});
  check_throws<ValueError>([&] { return linalg::matrix_norm(wide, {.ord = "max"}); }, {"max"});
  check_throws<ValueError>([&] { return norms::lp(wide, kNan); }, {"norms::lp", "NaN"});
  check_throws<ShapeError>([&] { return norms::l2(wide, 2); }, {"norms::l2", "[2, 3]"});
  check_throws<ShapeError>([&] { return linalg::cross(wide, wide, 0); }, {"cross", "size 3"});
  check_throws<ShapeError>([&] { return linalg::outer(wide, vector); }, {"outer", "[2, 3]"});
  check_throws<ShapeError>([&] { return vecdot(wide, zeros({1})); }, {"vecdot", "[2, 3]", "[1]"});
  check_throws<ShapeError>([&] { return dot(wide, wide); }, {"dot", "[2, 3]"});
  check_throws<ShapeError>([&] { return tensordot(wide, vector); }, {"tensordot", "2 axes"});
  check_throws<ShapeError>([&] { return diagonal(wide, 0, 1, -1); }, {"diagonal", "twice"});
  check_throws<ShapeError>([&] { return diag(vector, INT64_MIN); }, {"diag", "too large"});
}

TEST_CASE("einsum says what is wrong with its subscripts") {
  const Tensor x = zeros({2, 3});
  for (const char* text : {"i1", "i..j", "...i...", "ij->k", "ij->ii", "ij,jk", "ij->i->j", "ij-i",
                           "...j->j", "ij->i,j"}) {
    check_throws<ValueError>([&] { return einsum(text, x); }, {"einsum", text});
  }
  check_throws<ValueError>([] { return einsum("", {}); }, {"einsum", "0 were given"});
  check_throws<ShapeError>([&] { return einsum("i", x); }, {"einsum", "[2, 3]"});
  check_throws<ShapeError>([&] { return einsum("ii", x); }, {"'i'", "size 3", "size 2"});
  check_throws<ShapeError>([&] { return einsum("ij,jk", x, x); }, {"'j'", "operand 1"});
}

}  // namespace tendril::testing
