// The rows of linear algebra. A factorisation's row multiplies its factors back together, and a row
// that needs a well-conditioned matrix adds to the diagonal.

#include <cmath>

#include <tendril/transforms.hpp>

#include "support/op_table.hpp"

namespace tendril::testing {
namespace {

constexpr int kShift = 16;

Tensor as_floating(const Tensor& x) { return x.astype(floating(x.dtype())); }

Tensor shifted(const Tensor& x) {
  const Tensor identity = eye(x.shape()[-2], x.shape()[-1], bool_).to(x.device());
  return where(identity, as_floating(x) + kShift, as_floating(x));
}

/// Unequal steps keep the eigenvalues and singular values apart too.
Tensor spread(const Tensor& x) {
  const Tensor steps = arange(x.shape()[-1]).to(x.device()) + 1;
  return as_floating(x) + shifted(zeros_like(x)) * steps;
}

Position moved(Position at, std::int64_t row, std::int64_t column) {
  at[-2] = row;
  at[-1] = column;
  return at;
}

Exact plus_diagonal(const Exact& x, Real growth = 0) {
  return tabulate(x.shape, [&](const Position& at) {
    return x[at] + (at[-1] == at[-2] ? kShift * (1 + growth * Real(at[-1])) : 0);
  });
}

Exact flipped(const Exact& x) {
  return tabulate(moved(x.shape, x.shape[-1], x.shape[-2]),
                  [&](const Position& at) { return x[moved(at, at[-1], at[-2])]; });
}

Exact symmetric(const Exact& x) {
  return tabulate(x.shape,
                  [&](const Position& at) { return (x[at] + x[moved(at, at[-1], at[-2])]) / 2; });
}

Exact times(const Exact& a, const Exact& b) {
  const Shape shape = broadcast(moved(a.shape, a.shape[-2], 1), moved(b.shape, 1, b.shape[-1]));
  return tabulate(shape, [&](const Position& at) {
    Real total = 0;
    for (std::int64_t k = 0; k < a.shape[-1]; ++k) {
      total += a[moved(at, at[-2], k)] * b[moved(at, k, at[-1])];
    }
    return total;
  });
}

/// Expands by minors, from `row` down, over the columns whose bits are not in `used`. The entry at
/// (`unit_row`, `unit_column`) counts as 1 and the rest of its row as 0, which gives a cofactor.
Real expansion(const Exact& x, const Position& at, std::int64_t unit_row, std::int64_t unit_column,
               std::int64_t row = 0, unsigned used = 0) {
  Real total = row == x.shape[-1] ? 1 : 0;
  Real sign = 1;
  for (std::int64_t column = 0; column < x.shape[-1]; ++column) {
    if (const unsigned bit = 1U << column; (used & bit) == 0) {
      const Real entry = row == unit_row ? Real(column == unit_column) : x[moved(at, row, column)];
      total += sign * entry * expansion(x, at, unit_row, unit_column, row + 1, used | bit);
      sign = -sign;
    }
  }
  return total;
}

Real determinant(const Exact& x, const Position& at) { return expansion(x, at, -1, -1); }

Exact inverse(const Exact& x) {
  return tabulate(x.shape, [&](const Position& at) {
    return expansion(x, at, at[-1], at[-2]) / determinant(x, at);
  });
}

Exact pseudoinverse(const Exact& x) {
  return x.shape[-2] < x.shape[-1] ? flipped(pseudoinverse(flipped(x)))
                                   : times(inverse(times(flipped(x), x)), flipped(x));
}

/// One number for each matrix, which gets a position within it.
Exact per_matrix(const Exact& x, Real (*number)(const Exact&, const Position&)) {
  return tabulate(std::span(x.shape.begin(), x.shape.end() - 2), [&](Position at) {
    at.append(Shape{0, 0});
    return number(x, at);
  });
}

Real frobenius(const Exact& x, const Position& at) {
  Real total = 0;
  for (const Position& entry : positions({x.shape[-2], x.shape[-1]})) {
    total += std::pow(x[moved(at, entry[0], entry[1])], 2);
  }
  return std::sqrt(total);
}

Real diagonal_sum(const Exact& x, const Position& at) {
  Real total = 0;
  for (std::int64_t i = 0; i < std::min(x.shape[-2], x.shape[-1]); ++i) {
    total += x[moved(at, i, i)];
  }
  return total;
}

Real cubic_norm(const Exact& x, const Position& at) {
  Real total = 0;
  for (const Position& entry : positions({x.shape[-2], x.shape[-1]})) {
    total += std::pow(std::abs(x[moved(at, entry[0], entry[1])]), 3);
  }
  return std::cbrt(total);
}

Tensor times_transpose(const Tensor& a, const Tensor& b) { return matmul(a, matrix_transpose(b)); }

}  // namespace

std::vector<OpRow> linalg_rows() {
  using T = const Tensors&;
  using E = const Exacts&;
  const auto each = [](std::initializer_list<Shape> shapes) {
    std::vector<Shapes> calls;
    for (const Shape& shape : shapes) {
      calls.push_back({shape});
    }
    return calls;
  };
  const std::vector<Shapes> squares = each({{2, 3, 3}, {1, 1}, {0, 0}, {0, 2, 2}});
  const std::vector<Shapes> matrices = each({{2, 3, 2}, {2, 3}, {2, 0}, {0, 2, 2}});
  const std::vector<Shapes> systems{
      {{3, 3}, {2, 3, 2}}, {{2, 1, 2, 2}, {3, 2, 1}}, {{2, 2}, {2, 0}}, {{0, 0}, {0, 2}}};
  const RowTraits small{.gives = floating, .scale = 1};
  const RowTraits rebuilt{.gives = floating, .scale = 256};
  const RowTraits factored{.from = {{.high = 1}}, .gives = floating, .scale = 256};
  return {
      row(
          "solve", [](T x) { return linalg::solve(shifted(x[0]), x[1]); },
          [](E x) { return times(inverse(plus_diagonal(x[0])), x[1]); }, systems, small),
      row(
          "solve_triangular", [](T x) { return linalg::solve_triangular(shifted(x[0]), x[1]); },
          [](E x) {
            const Exact upper = tabulate(
                x[0].shape, [&](const Position& at) { return at[-1] < at[-2] ? 0 : x[0][at]; });
            return times(inverse(plus_diagonal(upper)), x[1]);
          },
          systems, small),
      row(
          "inv", [](T x) { return linalg::inv(shifted(x[0])); },
          [](E x) { return inverse(plus_diagonal(x[0])); }, squares, small),
      row(
          "det", [](T x) { return linalg::det(x[0]); },
          [](E x) { return per_matrix(x[0], determinant); }, squares,
          {.gives = floating, .scale = 64}),
      row(
          "cofactors",
          [](T x) {
            return grad([](const Tensor& a) { return sum(linalg::det(a)); })(as_floating(x[0]));
          },
          [](E x) {
            return tabulate(x[0].shape, [&](const Position& at) {
              return expansion(x[0], at, at[-2], at[-1]);
            });
          },
          squares, {.gives = floating, .scale = 64}),
      row(
          "slogdet", [](T x) { return linalg::slogdet(shifted(x[0])).logabsdet; },
          [](E x) {
            return per_matrix(plus_diagonal(x[0]), [](const Exact& a, const Position& at) {
              return std::log(determinant(a, at));
            });
          },
          squares, small),
      row(
          "cholesky",
          [](T x) {
            const Tensor l = linalg::cholesky(shifted(x[0]));
            return times_transpose(l, l);
          },
          [](E x) { return symmetric(plus_diagonal(x[0])); }, squares, rebuilt),
      row(
          "qr",
          [](T x) {
            const auto [q, r] = linalg::qr(shifted(x[0]), {.mode = linalg::QrMode::complete});
            return matmul(q, r);
          },
          [](E x) { return plus_diagonal(x[0]); }, matrices, rebuilt),
      row(
          "eigh",
          [](T x) {
            const auto [values, vectors] = linalg::eigh(spread(x[0]));
            return times_transpose(vectors * expand_dims(values, -2), vectors);
          },
          [](E x) { return symmetric(plus_diagonal(x[0], 1)); }, squares, factored),
      row(
          "eigvalsh", [](T x) { return sum(linalg::eigvalsh(spread(x[0])), -1); },
          [](E x) { return per_matrix(plus_diagonal(x[0], 1), diagonal_sum); }, squares, factored),
      row(
          "svd",
          [](T x) {
            const auto [u, s, vh] = linalg::svd(spread(x[0]), {.full_matrices = false});
            return matmul(u * expand_dims(s, -2), vh);
          },
          [](E x) { return plus_diagonal(x[0], 1); }, matrices, factored),
      row(
          "svdvals", [](T x) { return norms::l2(linalg::svdvals(spread(x[0])), -1); },
          [](E x) { return per_matrix(plus_diagonal(x[0], 1), frobenius); }, matrices, factored),
      row(
          "pinv", [](T x) { return linalg::pinv(shifted(x[0])); },
          [](E x) { return pseudoinverse(plus_diagonal(x[0])); }, matrices, small),
      row(
          "matrix_rank", [](T x) { return linalg::matrix_rank(shifted(x[0])); },
          [](E x) {
            return per_matrix(x[0], [](const Exact& a, const Position&) {
              return Real(std::min(a.shape[-2], a.shape[-1]));
            });
          },
          matrices, {.gives = always<int64>}),
      row(
          "matrix_power", [](T x) { return linalg::matrix_power(x[0], 3); },
          [](E x) { return times(times(x[0], x[0]), x[0]); }, squares, {.scale = 128}),
      row(
          "matrix_norm", [](T x) { return linalg::matrix_norm(x[0]); },
          [](E x) { return per_matrix(x[0], frobenius); }, matrices, small),
      row(
          "vector_norm", [](T x) { return linalg::vector_norm(x[0], {-2, -1}, {.ord = 3}); },
          [](E x) { return per_matrix(x[0], cubic_norm); }, matrices, small),
      row(
          "trace", [](T x) { return linalg::trace(x[0], 0, x[0].dtype()); },
          [](E x) { return per_matrix(x[0], diagonal_sum); }, matrices, {.scale = 8}),
      row(
          "diag", [](T x) { return diag(x[0], 1); },
          [](E x) {
            const std::int64_t n = x[0].shape[0] + 1;
            return tabulate(
                {n, n}, [&](const Position& at) { return at[1] == at[0] + 1 ? x[0][{at[0]}] : 0; });
          },
          each({Shape{3}, Shape{0}})),
      row(
          "outer", [](T x) { return outer(x[0], x[1]); },
          [](E x) {
            return times({{x[0].shape[0], 1}, x[0].values}, {{1, x[1].shape[0]}, x[1].values});
          },
          {{Shape{3}, Shape{2}}, {Shape{0}, Shape{2}}}),
      row(
          "cross", [](T x) { return linalg::cross(x[0], x[1]); },
          [](E x) {
            return tabulate(broadcast(x[0].shape, x[1].shape), [&](const Position& at) {
              const Position next = moved(at, at[-2], (at[-1] + 1) % 3);
              const Position last = moved(at, at[-2], (at[-1] + 2) % 3);
              return x[0][next] * x[1][last] - x[0][last] * x[1][next];
            });
          },
          {{{2, 3}, {3}}, {{0, 3}, {1, 3}}}, {.takes = is_numeric, .scale = 16}),
      row(
          "tensordot", [](T x) { return tensordot(x[0], x[1], 0, 1); },
          [](E x) { return times(flipped(x[0]), flipped(x[1])); },
          {{{3, 2}, {4, 3}}, {{0, 2}, {3, 0}}}, {.scale = 32}),
      row(
          "vecdot", [](T x) { return vecdot(expand_dims(x[0], 1), x[1]); },
          [](E x) { return times(x[0], flipped(x[1])); }, {{{2, 3}, {4, 3}}, {{2, 0}, {3, 0}}},
          {.scale = 32}),
      row(
          "einsum", [](T x) { return einsum("...ij,kj,kl->...il", x[0], x[1], x[2]); },
          [](E x) { return times(times(x[0], flipped(x[1])), x[2]); },
          {{{2, 2, 3}, {2, 3}, {2, 1}}, {{2, 0}, {3, 0}, {3, 2}}}, {.scale = 128}),
  };
}

}  // namespace tendril::testing
