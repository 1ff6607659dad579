// The rows of special functions, and of the primitives behind complex numbers, Fourier transforms
// and samplers. tests/scientific holds what is composed of them to NumPy, SciPy and JAX.

#include <cmath>
#include <numbers>

#include <tendril/stats.hpp>

#include "support/elementwise_rows.hpp"

namespace tendril::testing {
namespace {

using R = Real;
using T = const Tensors&;
using E = const Exacts&;
using P = const Position&;

constexpr R kPi = std::numbers::pi_v<R>;

R exact_ndtr(R x) { return std::erfc(-x / std::numbers::sqrt2_v<R>) / 2; }

R exact_erfcx(R x) {
  const R z = 1 / (2 * x * x);
  return x > 100 ? (1 - z * (1 - 3 * z * (1 - 5 * z * (1 - 7 * z)))) / x / std::sqrt(kPi)
                 : std::exp(x * x) * std::erfc(x);
}

/// Newton's method, on the logarithm in the tails.
R exact_ndtri(R p) {
  if (std::isnan(p) || p <= 0 || p > 0.5L) {
    return p == 0 ? -HUGE_VALL : p > 0.5L && p <= 1 ? -exact_ndtri(1 - p) : std::nanl("");
  }
  R x = p < 0.25L ? -std::sqrt(-2 * std::log(p)) : 0;
  for (int step = 0; step < 8; ++step) {
    const R excess = p < 0.25L ? std::log(exact_ndtr(x) / p) * exact_ndtr(x)
                               : std::erf(x / std::numbers::sqrt2_v<R>) / 2 + (0.5L - p);
    x -= excess * std::exp(x * x / 2) * std::sqrt(2 * kPi);
  }
  return x;
}

/// By its power series, or far out by its asymptotic one.
template <int Order, bool IsScaled>
R exact_bessel(R x) {
  const R a = std::abs(x);
  const bool is_far = a > 30;
  R term = is_far || Order == 0 ? 1 : a / 2;
  R total = term;
  for (int k = 1; term != 0 && std::abs(term) > total * 1e-20L; ++k) {
    total += term *= is_far ? ((2 * k - 1) * (2 * k - 1) - 4 * Order) / (8 * k * a)
                            : a * a / (4 * k * (k + Order));
  }
  const R size =
      is_far ? (IsScaled ? 1 : std::exp(a)) / std::sqrt(2 * kPi * std::min(a, IsScaled ? a : 1e4L))
             : std::exp(IsScaled ? -a : 0);
  return std::copysign(total * size, Order == 0 ? 1 : x);
}

R exact_sinc(R x) {
  const R whole = std::rint(x);
  const R sine = std::sin(kPi * (x - whole)) * (std::fmod(whole, 2) == 0 ? 1 : -1);
  return x == 0 ? 1 : std::isinf(x) || x == whole ? 0 : sine / (kPi * x);
}

R exact_logit(R p) { return p < 0.25L ? std::log(p / (1 - p)) : std::log1p((2 * p - 1) / (1 - p)); }

R exact_gammainc(R a, R x) {
  R total = 0;
  for (int n = 0; n < 60; ++n) {
    total += std::exp((a + n) * std::log(x) - x - std::lgamma(a + n + 1));
  }
  return total;
}

Tensor wide(const Tensor& x) { return x.astype(float64); }

/// The matrix plus a diagonal that keeps its eigenvalues apart, and away from 0.
Tensor dominant(const Tensor& x) { return wide(x) + 20 * diag(cumsum(ones_like(wide(x[0])))); }

Exact unchanged(E x) { return x[0]; }

}  // namespace

std::vector<OpRow> special_rows() {
  const RowTraits smooth{.gives = floating, .ulps = 6};
  const RowTraits of_shares{.from = {{.low = 0.1, .high = 0.9, .either_sign = false}},
                            .gives = floating,
                            .scale = 1,
                            .ulps = 6};
  const RowTraits of_nonzeros{.from = {kNonzero}, .gives = floating, .ulps = 6};
  const RowTraits of_positives{.from = {kPositive, kPositive}, .gives = floating};
  const RowTraits round_trip{.gives = always<float64>, .scale = 100};
  const std::vector<Shapes> squares{{{3, 3}}};
  return {
      unary("erfc", erfc, std::erfc, smooth),
      unary("erfcx", erfcx, exact_erfcx, {.from = {{.high = 2}}, .gives = floating, .ulps = 6}),
      unary("ndtr", ndtr, exact_ndtr, smooth),
      unary("ndtri", ndtri, exact_ndtri, of_shares),
      unary(
          "log_ndtr", log_ndtr,
          [](R x) { return x < 0 ? std::log(exact_ndtr(x)) : std::log1p(-exact_ndtr(-x)); },
          smooth),
      unary("logit", logit, exact_logit, of_shares),
      unary(
          "log_sigmoid", log_sigmoid, [](R x) { return -std::log1p(std::exp(-x)); }, smooth),
      unary("i0", i0, exact_bessel<0, false>, smooth),
      unary("i1", i1, exact_bessel<1, false>, smooth),
      unary("i0e", i0e, exact_bessel<0, true>, of_nonzeros),
      unary("i1e", i1e, exact_bessel<1, true>, of_nonzeros),
      unary("sinc", sinc, exact_sinc, smooth),
      unary("cbrt", cbrt, std::cbrt, of_nonzeros),
      unary(
          "rsqrt", rsqrt, [](R x) { return 1 / std::sqrt(x); }, of_positives),
      binary(
          "xlogy", xlogy, [](R x, R y) { return x == 0 && !std::isnan(y) ? 0 : x * std::log(y); },
          of_positives),
      binary(
          "xlog1py", xlog1py,
          [](R x, R y) { return x == 0 && !std::isnan(y) ? 0 : x * std::log1p(y); }, of_positives),
      binary("betaln", betaln,
             [](R a, R b) { return std::lgamma(a) + std::lgamma(b) - std::lgamma(a + b); },
             {.from = {kPositive, kPositive}, .gives = floating, .scale = 8}),
      binary("gammainc", gammainc, exact_gammainc,
             {.from = {kPositive, kPositive}, .gives = floating, .scale = 4}),

      unary("a complex exponential",
            [](Operand x) { return imag(exp(complex(0, wide(x.tensor())))); }, std::sin,
            {.gives = always<float64>}),
      row(
          "fft", [](T x) { return imag(fft::rfft(wide(x[0]))); },
          [](E x) {
            const std::int64_t n = x[0].shape[1];
            return tabulate({x[0].shape[0], n / 2 + 1}, [&](P p) {
              R total = 0;
              for (std::int64_t j = 0; j < n; ++j) {
                total -= x[0][{p[0], j}] * std::sin(2 * kPi * R(j * p[1]) / R(n));
              }
              return total;
            });
          },
          {{{2, 6}}, {{2, 5}}, {{0, 4}}}, round_trip),
      row(
          "cummax", [](T x) { return cummax(x[0], 0); },
          [](E x) {
            return tabulate(x[0].shape, [&](P p) {
              R most = x[0][p];
              for (std::int64_t i = 0; i < p[0]; ++i) {
                most = std::max(most, x[0][{i, p[1]}]);
              }
              return most;
            });
          },
          {{{4, 3}}, {{0, 3}}}),
      row(
          "lu_factor and lu_solve",
          [](T x) {
            return linalg::lu_solve(linalg::lu_factor(dominant(x[0])),
                                    matmul(dominant(x[0]), wide(x[0])));
          },
          unchanged, squares, round_trip),
      row(
          "lstsq",
          [](T x) { return linalg::lstsq(dominant(x[0]), matmul(dominant(x[0]), wide(x[0]))); },
          unchanged, squares, round_trip),
      row(
          "eig",
          [](T x) {
            const auto [values, vectors] = linalg::eig(dominant(x[0]));
            return real(matmul(vectors * values, linalg::inv(vectors)));
          },
          [](E x) {
            return tabulate(x[0].shape,
                            [&](P p) { return x[0][p] + (p[0] == p[1] ? 20 * R(p[0] + 1) : 0); });
          },
          squares, {.gives = always<float64>, .scale = 1000}),
      row(
          "tridiagonal_solve",
          [](T x) {
            const Tensor a = triu(tril(dominant(x[0]), 1), -1);
            return linalg::tridiagonal_solve(diag(a, -1), diag(a), diag(a, 1),
                                             matmul(a, wide(x[0])));
          },
          unchanged, squares, round_trip),
      // Each of these two distributions has only one outcome.
      row("draws",
          [](T x) {
            const Tensor key = random::key(0);
            const Tensor one = ones_like(wide(x[0]));
            return wide(x[0]) * stats::Binomial{one, one}.sample(key) *
                   squeeze(stats::Dirichlet{expand_dims(one, -1)}.sample(key), -1);
          },
          unchanged, {{{2, 3}}}, {.gives = always<float64>}),
  };
}

}  // namespace tendril::testing
