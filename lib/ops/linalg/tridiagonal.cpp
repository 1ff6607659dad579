#include <complex>

#include "core/transfer.hpp"
#include "cpu/layout/copy.hpp"
#include "cpu/runtime/parallel.hpp"
#include "ops/linalg/matrices.hpp"

namespace tendril {
namespace detail {
namespace {

/// Gaussian elimination with row swaps, in place on `width` right-hand sides. A swap gives U a
/// second diagonal above the first. A singular matrix gives NaN.
template <class T>
void solve_in_place(const T* lower, const T* main, const T* upper, T* x, std::int64_t n,
                    std::int64_t width) {
  using Row = std::array<T, 3>;
  const Scratch memory(static_cast<std::size_t>(n) * sizeof(Row));
  Row* const rows = memory.as<Row>();
  Row next{main[0], n > 1 ? upper[0] : T(0), T(0)};
  for (std::int64_t i = 0; i + 1 < n; ++i) {
    rows[i] = next;
    next = {lower[i], main[i + 1], i + 2 < n ? upper[i + 1] : T(0)};
    T* const side = x + i * width;
    if (std::norm(next[0] / rows[i][0]) > 1) {
      std::swap(rows[i], next);
      std::swap_ranges(side, side + width, side + width);
    }
    const T factor = next[0] / rows[i][0];
    next = {next[1] - factor * rows[i][1], next[2] - factor * rows[i][2], T(0)};
    for (std::int64_t j = 0; j < width; ++j) {
      side[width + j] -= factor * side[j];
    }
  }
  rows[n - 1] = next;
  for (std::int64_t i = n - 1; i >= 0; --i) {
    const T pivot = rows[i][0] == T(0) ? T(NAN) : rows[i][0];
    for (T* side = x + i * width; side < x + (i + 1) * width; ++side) {
      const T known = (i + 1 < n ? rows[i][1] * side[width] : T(0)) +
                      (i + 2 < n ? rows[i][2] * side[2 * width] : T(0));
      *side = (*side - known) / pivot;
    }
  }
}

template <class T>
void solve_stack(const Call& call, const Tensor& x) {
  const std::array bands{dense_host_array(call[0]), dense_host_array(call[1]),
                         dense_host_array(call[2])};
  const MatrixSizes sizes = matrix_sizes(x);
  const std::int64_t n = sizes.rows;
  const std::int64_t area = n * sizes.columns;
  cpu::copy(view_of(x), view_of(call[3]));
  cpu::parallel_for(product(sizes.stack), 4096 / area, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) {
      solve_in_place(elements_of<const T>(bands[0]) + i * (n - 1),
                     elements_of<const T>(bands[1]) + i * n,
                     elements_of<const T>(bands[2]) + i * (n - 1), elements_of<T>(x) + i * area, n,
                     sizes.columns);
    }
  });
}

/// The rows of the right-hand side that each diagonal adds to, and those of x that it multiplies.
constexpr std::array kRows{slice(1, none), slice(), slice(0, -1)};
constexpr std::array kColumns{slice(0, -1), slice(), slice(1, none)};

/// Its inputs are the three diagonals and the right-hand sides, all with one stack.
constexpr Primitive kTridiagonalSolve{
    .name = "tridiagonal_solve",
    .infer = [](const Call& call,
                std::span<Spec> outputs) { outputs[0] = backend::spec_of(call[3]); },
    .kernel =
        [](const Call& call, std::span<Tensor> outputs) {
          const DType dtype = outputs[0].dtype();
          const auto solve = dtype == float32     ? solve_stack<float>
                             : dtype == float64   ? solve_stack<double>
                             : dtype == complex64 ? solve_stack<std::complex<float>>
                                                  : solve_stack<std::complex<double>>;
          if (outputs[0].size() > 0) {
            solve(call, outputs[0]);
          }
        },
    .jvp =
        [](Forward& rule) {
          const Tensor& x = rule.output();
          Tensor side = rule.tangent(3).defined() ? rule.tangent(3) : zeros_like(x);
          for (std::size_t i = 0; i < 3; ++i) {
            if (rule.tangent(i).defined()) {
              side = side.at(ellipsis, kRows[i], slice())
                         .add(-by_row(rule.tangent(i)) * x(ellipsis, kColumns[i], slice()));
            }
          }
          rule.set_tangent(0, dispatch(rule.call().primitive,
                                       {rule.input(0), rule.input(1), rule.input(2), side}));
        },
    .vjp =
        [](Backward& rule) {
          const Tensor by_side = dispatch(
              rule.primitive(),
              {conj(rule.input(2)), conj(rule.input(1)), conj(rule.input(0)), rule.cotangent()});
          for (std::size_t i = 0; i < 3; ++i) {
            if (rule.needs(i)) {
              rule.add_cotangent(i, -sum(by_side(ellipsis, kRows[i], slice()) *
                                             conj(rule.output()(ellipsis, kColumns[i], slice())),
                                         -1));
            }
          }
          rule.add_cotangent(3, by_side);
        },
    .batch = batch_alike,
    .residuals = always({.inputs = 0b111, .outputs = 1}),
    .takes_complex = true,
};

}  // namespace

PrimitiveList tridiagonal_primitives() { return list_primitives<kTridiagonalSolve>(); }

}  // namespace detail

using namespace detail;

Tensor linalg::tridiagonal_solve(const Tensor& lower, const Tensor& main, const Tensor& upper,
                                 const Tensor& b) {
  constexpr std::string_view kOp = "tridiagonal_solve";
  const DType dtype = inexact_dtype(common_dtype(kOp, {lower, main, upper, b}));
  const Tensor sides = b.ndim() == 1 ? by_row(b) : b;
  const MatrixSizes sizes = checked_matrices(kOp, sides);
  const std::int64_t n = sizes.rows;
  Shape stack = sizes.stack;
  const auto fits = [&](const Tensor& band, std::int64_t length) {
    const Sizes shape = backend::sizes(band);
    return !shape.empty() && shape.back() == length &&
           broadcast_with(stack, shape.first(shape.size() - 1));
  };
  if (!fits(lower, n - 1) || !fits(main, n) || !fits(upper, n - 1)) {
    fail<ShapeError>(kOp, ": diagonals of shapes ", lower.shape(), ", ", main.shape(), " and ",
                     upper.shape(), " do not fit b of shape ", b.shape(), "; they must be [..., ",
                     n - 1, "], [..., ", n, "] and [..., ", n - 1, "]");
  }
  const auto spread = [&](const Tensor& x, const Shape& last) {
    return broadcast_to(promoted(kOp, x, working_dtype(dtype)), joined({stack, last}));
  };
  const Tensor x =
      dispatch(kTridiagonalSolve, {spread(lower, {n - 1}), spread(main, {n}),
                                   spread(upper, {n - 1}), spread(sides, {n, sizes.columns})});
  return (b.ndim() == 1 ? squeeze(x, -1) : x).astype(dtype);
}

}  // namespace tendril
