// Values and gradients from PyTorch and NumPy, through scripts/fixtures/linalg.py.

#include <cmath>
#include <functional>
#include <map>
#include <string>

#include <tendril/tendril.hpp>

#include "support/catch.hpp"
#include "support/expect.hpp"
#include "support/fixtures.hpp"

namespace tendril::testing {
namespace {

using X = const Tensor&;
using Function = std::function<Tensor(X)>;
using Cases = std::map<std::string, Function>;

Tensor fixture(const std::string& name) {
  static const auto entries = io::load(test_file("fixtures/linalg.npz"));
  return entries.at(name);
}

void add(Cases& cases, const std::string& name, Tensor (*function)(X)) { cases[name] = function; }

Cases square_cases() {
  Cases cases;
  add(cases, "inv", linalg::inv);
  add(cases, "det", linalg::det);
  add(cases, "slogdet", [](X x) {
    const auto [sign, logabsdet] = linalg::slogdet(x);
    return stack({sign, logabsdet});
  });
  add(cases, "solve", [](X x) { return linalg::solve(x, square(x(ellipsis, slice(0, 2)))); });
  add(cases, "solve vector", [](X x) { return linalg::solve(x, square(x(0, 0))); });
  add(cases, "solve shared", [](X x) { return linalg::solve(x[0], square(x)); });
  add(cases, "solve crossed", [](X x) { return linalg::solve(expand_dims(x, 1), square(x)); });
  add(cases, "solve upper", [](X x) { return linalg::solve_triangular(x, square(x)); });
  add(cases, "solve lower transposed", [](X x) {
    return linalg::solve_triangular(x[0], square(x), {.lower = true, .transpose = true});
  });
  add(cases, "solve lower unit", [](X x) {
    return linalg::solve_triangular(x, square(x), {.lower = true, .unit_diagonal = true});
  });
  add(cases, "power 5", [](X x) { return linalg::matrix_power(x / 2, 5); });
  add(cases, "power -2", [](X x) { return linalg::matrix_power(x, -2); });
  add(cases, "cholesky", [](X x) { return linalg::cholesky(x + 6 * eye(4)); });
  add(cases, "cholesky upper",
      [](X x) { return linalg::cholesky(x + 6 * eye(4), {.upper = true}); });
  add(cases, "eigenvalues", [](X x) { return linalg::eigh(x).eigenvalues; });
  add(cases, "eigenvectors", [](X x) { return square(linalg::eigh(x).eigenvectors); });
  add(cases, "eigvalsh", linalg::eigvalsh);
  return cases;
}

linalg::SvdResult reduced_svd(X x) { return linalg::svd(x, {.full_matrices = false}); }

Cases rectangular_cases() {
  Cases cases;
  add(cases, "q", [](X x) { return linalg::qr(x).q; });
  add(cases, "r", [](X x) { return linalg::qr(x).r; });
  add(cases, "u", [](X x) { return square(reduced_svd(x).u); });
  add(cases, "s", [](X x) { return reduced_svd(x).s; });
  add(cases, "vh", [](X x) { return square(reduced_svd(x).vh); });
  add(cases, "polar", [](X x) {
    const auto [u, s, vh] = reduced_svd(x);
    return matmul(u, vh);
  });
  add(cases, "svdvals", linalg::svdvals);
  add(cases, "pinv", [](X x) { return linalg::pinv(x); });
  return cases;
}

/// The projector onto the columns after the third.
Tensor rest_of(X basis) {
  const Tensor rest = basis(ellipsis, slice(3, none));
  return matmul(rest, matrix_transpose(rest));
}

Cases tall_cases() {
  Cases cases;
  add(cases, "rest of q",
      [](X x) { return rest_of(linalg::qr(x, {.mode = linalg::QrMode::complete}).q); });
  add(cases, "rest of u", [](X x) { return rest_of(linalg::svd(x).u); });
  add(cases, "rest of vh",
      [](X x) { return rest_of(matrix_transpose(linalg::svd(matrix_transpose(x)).vh)); });
  add(cases, "cross", [](X x) { return linalg::cross(x, square(x[0])); });
  add(cases, "matrix_norm fro", [](X x) { return linalg::matrix_norm(x); });
  add(cases, "matrix_norm nuc", [](X x) { return linalg::matrix_norm(x, {.ord = "nuc"}); });
  for (const std::string name : {"1", "-1", "2", "-2", "inf", "-inf"}) {
    const double ord = std::stod(name);
    cases["matrix_norm " + name] = [ord](X x) { return linalg::matrix_norm(x, {.ord = ord}); };
  }
  for (const std::string name : {"1", "2", "3", "0.5", "-1.5", "inf", "-inf"}) {
    cases["vector_norm " + name] = [ord = std::stod(name)](X x) {
      return linalg::vector_norm(x, {0, 2}, {.ord = ord, .keepdims = true});
    };
  }
  return cases;
}

void check_cases(const Cases& cases, const std::string& input) {
  const Tensor x = fixture(input);
  for (const auto& [name, function] : cases) {
    INFO(name << " of " << input);
    const Tensor expected = fixture(std::string(name).append(" of ").append(input));
    expect_close(function(x), expected, 1e-11);
    expect_close(function(x.astype(float32)), expected.astype(float32), 1e-3);
    const Function loss = [&op = function](X at) { return sum(sin(op(at))); };
    const Tensor gradient = fixture(std::string(name).append(" by ").append(input));
    expect_close(grad(loss)(x), gradient, 1e-8);
    expect_close(jacfwd(loss)(x), gradient, 1e-8);
    CHECK_NOTHROW(check_grads(function, x, 2, {.step = 1e-7, .tolerance = 1e-4}));
  }
}

Tensor counted(const Shape& shape) {
  return reshape(arange(zeros(shape).size()) * 5 % 7 - 2, shape).astype(float64);
}

}  // namespace

TEST_CASE("solvers and factorisations of square matrices match PyTorch in both modes") {
  check_cases(square_cases(), "square");
}

TEST_CASE("factorisations of any shape match PyTorch in both modes") {
  for (const char* input : {"square", "tall", "wide"}) {
    check_cases(rectangular_cases(), input);
  }
}

TEST_CASE("norms and completed bases match PyTorch in both modes") {
  check_cases(tall_cases(), "tall");
}

TEST_CASE("the complete QR factorisation matches NumPy") {
  const auto [q, r] = linalg::qr(fixture("tall"), {.mode = linalg::QrMode::complete});
  expect_close(q, fixture("complete q"), 1e-12);
  expect_close(r, fixture("complete r"), 1e-12);
}

TEST_CASE("products and diagonals match NumPy") {
  const Tensor a = counted({2, 3, 4});
  const Tensor b = counted({3, 4, 2});
  const std::map<std::string, Tensor> results{
      {"tensordot", tensordot(a, b)},
      {"tensordot 0", linalg::tensordot(a[0], b(0, 0), 0)},
      {"tensordot lists", tensordot(a, b, {2, 0}, {1, -1})},
      {"vecdot", linalg::vecdot(a, a[0], -2)},
      {"dot", dot(a, b)},
      {"dot vector", dot(a, a(0, 0))},
      {"outer", outer(a[0], b[0])},
      {"diagonal", diagonal(a)},
      {"diagonal moved", diagonal(a, -1, 2, 0)},
      {"linalg diagonal", linalg::diagonal(a, 2)},
      {"trace", trace(a, 1)},
      {"linalg trace", linalg::trace(a, -1)},
      {"diag of vector", diag(a(0, 0), -2)},
      {"diag of matrix", diag(a[0], 1)},
      {"cross", linalg::cross(a, a[1], -2)},
  };
  for (const auto& [name, result] : results) {
    INFO(name);
    expect_close(result, fixture(name), 0);
  }
}

TEST_CASE("einsum matches NumPy") {
  const std::map<std::string, std::vector<Shape>> cases{
      {"bij,bjk->bik", {{2, 3, 4}, {2, 4, 2}}},
      {"ij,jk", {{2, 3}, {3, 4}}},
      {"ba,Ca", {{2, 3}, {4, 3}}},
      {"ii", {Shape{3, 3}}},
      {"iji->ji", {Shape{3, 2, 3}}},
      {"iijij->ij", {Shape{2, 2, 3, 2, 3}}},
      {"i...i", {Shape{3, 2, 4, 3}}},
      {"...ij, ...jk -> ...ki", {{2, 1, 2, 3}, {4, 3, 2}}},
      {"ij,ij->i", {{3, 1}, {1, 4}}},
      {"ij,kl->li", {{2, 3}, {4, 2}}},
      {",i,->i", {{}, {3}, {}}},
      {"ab,cd,bc,de->ea", {{2, 3}, {4, 5}, {3, 4}, {5, 2}}},
      {"bi,bj,bij,b->", {{2, 3}, {2, 4}, {2, 3, 4}, {2}}},
      {"ij,jk->ki", {{2, 0}, {0, 3}}},
      {"ij,jk->ik", {{2, 1}, {0, 3}}},
  };
  for (const auto& [text, shapes] : cases) {
    for (const DType dtype : {int16, bfloat16, float64}) {
      INFO(text << " in " << dtype);
      std::vector<Tensor> operands;
      for (const Shape& shape : shapes) {
        operands.push_back(counted(shape).astype(dtype));
      }
      expect_close(einsum(text, operands), fixture(text).astype(dtype), 0);
    }
  }
}

}  // namespace tendril::testing
