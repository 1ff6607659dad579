// Linear systems, and the inverses and powers that follow from them.

#include "cpu/linalg/linalg.hpp"
#include "lowering/rules.hpp"
#include "ops/linalg/matrices.hpp"
#include "ops/structural_zeros.hpp"

namespace tendril {
namespace detail {
namespace {

using backend::SolveAttributes;
using backend::TriangularSolveAttributes;

/// The factors only serve `solve`, whose rules account for the matrix itself. So they are constants
/// to every derivative, and one factorisation serves all orders.
constexpr Primitive kLu{
    .name = "lu",
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          infer_like_input(call, outputs);
          const MatrixSizes a = matrix_sizes(call[0]);
          outputs[1].shape = a.with({a.rows, 1});
          outputs[1].dtype = int32;
        },
    .kernel =
        [](const Call& call, std::span<Tensor> outputs) {
          cpu::lu(view_of(outputs[0]), view_of(outputs[1]), view_of(call[0]));
        },
    .batch = backend::broadcasting_batch,
    .piecewise_constant = true,
    .lower = lowering::lower_lu,
};

void infer_solution(const Call& call, std::span<Spec> outputs) {
  outputs[0].shape = common_stack(call.primitive.name, call[0], call[1]);
  outputs[0].shape.append(backend::sizes(call[1]).last(2));
  outputs[0].dtype = call[0].dtype();
}

/// `db - da x`, which the solution's tangent solves for. `as_read` maps a tangent of the first
/// input to one of the matrix that is solved with.
template <std::invocable<Tensor> AsRead>
Tensor right_side_tangent(const Forward& rule, const AsRead& as_read) {
  Tensor side = rule.tangent(1);
  if (rule.tangent(0).defined()) {
    accumulate(side, -matmul(as_read(rule.tangent(0)), rule.output()));
  }
  return side;
}

/// The cotangent of the matrix that is solved with, from that of the right-hand side.
Tensor matrix_cotangent(const Backward& rule, const Tensor& by_side) {
  const Sizes shape = rule.input_sizes(0);
  const Tensor& x = rule.output();
  if (x.ndim() > 2 && product(shape.first(shape.size() - 2)) == 1) {
    // One product over the whole stack, instead of a matrix for each of its entries.
    const Shape summed = axes_outside({std::uint64_t{1} << (x.ndim() - 2)}, x.shape().size());
    return reshape(-tensordot(by_side, x, summed, summed), shape);
  }
  return -backend::sum_to_shape(matmul(by_side, transposed(x)), shape);
}

void solve_jvp(Forward& rule) {
  const auto& read = rule.call().attributes.as<SolveAttributes>();
  const Tensor side = right_side_tangent(
      rule, [&](const Tensor& da) { return read.transpose ? transposed(da) : da; });
  rule.set_tangent(0, dispatch(rule.call().primitive,
                               {rule.input(0), side, rule.input(2), rule.input(3)}, read));
}

void solve_vjp(Backward& rule) {
  const bool transpose = rule.attributes().as<SolveAttributes>().transpose;
  const Tensor by_side =
      dispatch(rule.primitive(), {rule.input(0), rule.cotangent(), rule.input(2), rule.input(3)},
               SolveAttributes{!transpose});
  if (rule.needs(0)) {
    const Tensor by_matrix = matrix_cotangent(rule, by_side);
    rule.add_cotangent(0, transpose ? transposed(by_matrix) : by_matrix);
  }
  if (rule.needs(1)) {
    rule.add_cotangent(1, backend::sum_to_shape(by_side, rule.input_sizes(1)));
  }
}

constexpr Primitive kSolve{
    .name = "solve",
    .infer = infer_solution,
    .kernel =
        [](const Call& call, std::span<Tensor> outputs) {
          cpu::lu_solve(view_of(outputs[0]), view_of(call[2]), view_of(call[3]), view_of(call[1]),
                        call.attributes.as<SolveAttributes>().transpose);
        },
    .jvp = solve_jvp,
    .vjp = solve_vjp,
    .batch = backend::broadcasting_batch,
    .residuals = {{{.inputs = 0b1101, .outputs = 1}, {.inputs = 0b1101}}},
    .sparse =
        [](Sparse& rule) {
          rule.run();
          rule.clean_and_mark(any(rule.pattern(1), -2, keepdims));
        },
    .lower = lowering::lower_lu_solve,
};

/// `x` with zeros wherever the solver does not read.
Tensor read_triangle(const Tensor& x, const TriangularSolveAttributes& read) {
  const int nearest = read.unit_diagonal ? 1 : 0;
  const Tensor offsets = diagonal_offsets(x);
  return selected(read.lower ? offsets <= -nearest : offsets >= nearest, x);
}

/// Substitution gives zeros until it reaches the first entry of a column, so it reads none of the
/// matrix before that.
void triangular_sparse(Sparse& rule) {
  const auto& read = rule.call().attributes.as<TriangularSolveAttributes>();
  const auto in_order = [&](const Tensor& x) { return read.lower ? x : flip(x, -2); };
  const Tensor reached = in_order(cumsum(in_order(rule.pattern(1)), -2) != 0);
  const Tensor is_read = expand_dims(any(reached, -1), -2);
  const Tensor& a = rule.call()[0];
  const Tensor matrix = where(is_read | (isfinite(a) & (a != 0)), a, 1);
  rule.outputs()[0] = dispatch(rule.call().primitive, {matrix, rule.call()[1]}, read);
  rule.clean_and_mark(reached);
}

void triangular_jvp(Forward& rule) {
  const auto& read = rule.call().attributes.as<TriangularSolveAttributes>();
  const Tensor side =
      right_side_tangent(rule, [&](const Tensor& da) { return read_triangle(da, read); });
  rule.set_tangent(0, dispatch(rule.call().primitive, {rule.input(0), side}, read));
}

void triangular_vjp(Backward& rule) {
  const auto read = rule.attributes().as<TriangularSolveAttributes>();
  const Tensor by_side = dispatch(rule.primitive(), {transposed(rule.input(0)), rule.cotangent()},
                                  TriangularSolveAttributes{!read.lower, read.unit_diagonal});
  if (rule.needs(0)) {
    rule.add_cotangent(0, read_triangle(matrix_cotangent(rule, by_side), read));
  }
  if (rule.needs(1)) {
    rule.add_cotangent(1, backend::sum_to_shape(by_side, rule.input_sizes(1)));
  }
}

constexpr Primitive kTriangularSolve{
    .name = "solve_triangular",
    .infer = infer_solution,
    .kernel =
        [](const Call& call, std::span<Tensor> outputs) {
          const auto& read = call.attributes.as<TriangularSolveAttributes>();
          cpu::triangular_solve(view_of(outputs[0]), view_of(call[0]), view_of(call[1]), read.lower,
                                read.unit_diagonal);
        },
    .jvp = triangular_jvp,
    .vjp = triangular_vjp,
    .batch = backend::broadcasting_batch,
    .residuals = {{{.inputs = 1, .outputs = 1}, {.inputs = 1}}},
    .selects = true,
    .sparse = triangular_sparse,
    .lower = lowering::lower_triangular_solve,
};

Tensor solve_general(const Tensor& a, const Tensor& b) {
  const auto [factors, pivots] = dispatch_several<2>(kLu, a);
  return dispatch(kSolve, {a, b, factors, pivots}, SolveAttributes{});
}

/// Checks and converts a user's system, and gives `solver` a matrix of right-hand sides.
template <std::invocable<Tensor, Tensor> Solver>
Tensor solve_system(std::string_view op, const Tensor& a, const Tensor& b, const Solver& solver) {
  const std::int64_t n = checked_squares(op, a).rows;
  const Sizes given = checked_sizes(op, b);
  const bool is_vector = given.size() == 1;
  if (given.empty() || given[is_vector ? 0 : given.size() - 2] != n) {
    fail<ShapeError>(op, ": shapes ", a.shape(), " and ", b.shape(),
                     " do not fit: the second must be [", n, "] or [..., ", n,
                     ", k]; give a stack of vectors a last axis with expand_dims(b, -1)");
  }
  const Tensor sides = is_vector ? expand_dims(b, -1) : b;
  common_stack(op, a, sides);
  const DType dtype = floating_dtype(tendril::result_type(a.dtype(), b.dtype()));
  const DType working = working_dtype(dtype);
  const Tensor x = solver(lapack_operand(op, promoted(op, a, working)),
                          lapack_operand(op, promoted(op, sides, working)));
  return (is_vector ? squeeze(x, -1) : x).astype(dtype);
}

Tensor identity_like(const Tensor& x) {
  return promoted("eye", diagonal_offsets(x) == 0, x.dtype());
}

Tensor inverse(std::string_view op, const Tensor& x) {
  const Tensor a = lapack_operand(op, x);
  return solve_general(a, identity_like(a));
}

}  // namespace

PrimitiveList solve_primitives() { return list_primitives<kLu, kSolve, kTriangularSolve>(); }

}  // namespace detail

using namespace detail;

Tensor linalg::solve(const Tensor& a, const Tensor& b) {
  return solve_system("solve", a, b, solve_general);
}

Tensor linalg::solve_triangular(const Tensor& a, const Tensor& b,
                                const TriangularOptions& options) {
  const TriangularSolveAttributes read{options.lower != options.transpose, options.unit_diagonal};
  return solve_system("solve_triangular", a, b, [&](const Tensor& matrix, const Tensor& sides) {
    return dispatch(kTriangularSolve, {options.transpose ? transposed(matrix) : matrix, sides},
                    read);
  });
}

Tensor linalg::inv(const Tensor& x) {
  checked_squares("inv", x);
  return as_result_of(x, inverse("inv", x));
}

Tensor linalg::matrix_power(const Tensor& x, Integer exponent) {
  checked_squares("matrix_power", x);
  if (exponent == 0) {
    return broadcast_to(identity_like(x), x.shape());
  }
  const bool inverted = exponent < 0;
  const auto bits = static_cast<std::uint64_t>(static_cast<std::int64_t>(exponent));
  Tensor factor = inverted ? inverse("matrix_power", x) : x.astype(working_dtype(x.dtype()));
  Tensor power;
  for (std::uint64_t left = inverted ? -bits : bits; left != 0; left /= 2) {
    if (left % 2 == 1) {
      power = power.defined() ? matmul(power, factor) : factor;
    }
    if (left > 1) {
      factor = matmul(factor, factor);
    }
  }
  return inverted ? as_result_of(x, power) : power.astype(x.dtype());
}

}  // namespace tendril
