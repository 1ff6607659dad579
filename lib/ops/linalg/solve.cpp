// Linear systems, and the inverses and powers that follow from them.

#include <tendril/ops/validation.hpp>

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
    .takes_complex = true,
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
  const Tensor x = conj(rule.output());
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
  const Tensor by_side = conj(dispatch(
      rule.primitive(), {rule.input(0), conj(rule.cotangent()), rule.input(2), rule.input(3)},
      SolveAttributes{!transpose}));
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
    .takes_complex = true,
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
  const Tensor by_side = dispatch(rule.primitive(), {adjoint(rule.input(0)), rule.cotangent()},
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
    .takes_complex = true,
    .selects = true,
    .sparse = triangular_sparse,
    .lower = lowering::lower_triangular_solve,
};

Tensor solve_general(const Tensor& a, const Tensor& b) {
  const auto [factors, pivots] = dispatch_several<2>(kLu, a);
  return dispatch(kSolve, {a, b, factors, pivots}, SolveAttributes{});
}

Tensor identity_like(const Tensor& x) {
  return promoted("eye", diagonal_offsets(x) == 0, x.dtype());
}

/// The rows of `b` in the order that LAPACK's `pivots` give them, or put back. It is a solve with
/// factors that do nothing else.
Tensor swapped_rows(const Tensor& like, const Tensor& pivots, const Tensor& b,
                    bool undoes = false) {
  // The factors must have the stack of the pivots, and under vmap their batch.
  const Tensor ones = ((diagonal_offsets(like) == 0) & (pivots > 0)).astype(like.dtype());
  return dispatch(kSolve, {ones, b, ones, pivots}, SolveAttributes{undoes});
}

constexpr linalg::TriangularOptions kUnitLower{.lower = true, .unit_diagonal = true};

Tensor unit_lower(const Tensor& lu) { return tril(lu, -1) + identity_like(lu); }

/// Its inputs are a matrix and the two results of `kLu`. It gives the factors, with derivatives by
/// the matrix. With M = inverse(L) P dA inverse(U), dL is L times what lies below the diagonal of
/// M, and dU is the rest of M times U.
constexpr Primitive kLuFactors{
    .name = "lu_factor",
    .infer = infer_like_input,
    .definition = [](const Call& call, std::span<Tensor> outputs) { outputs[0] = call[1]; },
    .jvp =
        [](Forward& rule) {
          const Tensor& lu = rule.output();
          const Tensor left = linalg::solve_triangular(
              lu, swapped_rows(lu, rule.input(2), rule.tangent(0)), kUnitLower);
          const Tensor inner =
              transposed(linalg::solve_triangular(lu, transposed(left), {.transpose = true}));
          rule.set_tangent(0,
                           matmul(unit_lower(lu), tril(inner, -1)) + matmul(triu(inner), triu(lu)));
        },
    .vjp =
        [](Backward& rule) {
          const Tensor& lu = rule.output();
          const Tensor& d = rule.cotangent();
          const Tensor inner =
              tril(matmul(adjoint(unit_lower(lu)), d), -1) + triu(matmul(d, adjoint(triu(lu))));
          const Tensor left = adjoint(linalg::solve_triangular(lu, adjoint(inner)));
          rule.add_cotangent(
              0, swapped_rows(lu, rule.input(2),
                              linalg::solve_triangular(adjoint(lu), left, {.unit_diagonal = true}),
                              true));
        },
    .batch = batch_alike,
    .residuals = always({.inputs = 0b100, .outputs = 1}),
};

Tensor inverse(std::string_view op, const Tensor& x) {
  const Tensor a = lapack_operand(op, x);
  return solve_general(a, identity_like(a));
}

}  // namespace

PrimitiveList solve_primitives() {
  return list_primitives<kLu, kLuFactors, kSolve, kTriangularSolve>();
}

}  // namespace detail

using namespace detail;

Tensor linalg::solve(const Tensor& a, const Tensor& b) {
  checked_squares("solve", a);
  return solve_system("solve", a, b, solve_general);
}

Tensor linalg::solve_triangular(const Tensor& a, const Tensor& b,
                                const TriangularOptions& options) {
  checked_squares("solve_triangular", a);
  const TriangularSolveAttributes read{options.lower != options.transpose, options.unit_diagonal};
  return solve_system("solve_triangular", a, b, [&](const Tensor& matrix, const Tensor& sides) {
    return dispatch(kTriangularSolve, {options.transpose ? transposed(matrix) : matrix, sides},
                    read);
  });
}

Tensor linalg::cho_solve(const Tensor& factor, const Tensor& b, const CholeskyOptions& options) {
  checked_squares("cho_solve", factor);
  return solve_system("cho_solve", factor, b, [&](const Tensor& given, const Tensor& sides) {
    const Tensor lower = options.upper ? adjoint(given) : given;
    return solve_triangular(adjoint(lower), solve_triangular(lower, sides, {.lower = true}));
  });
}

linalg::LuResult linalg::lu_factor(const Tensor& x) {
  checked_squares("lu_factor", x);
  const Tensor a = lapack_operand("lu_factor", x);
  const auto [factors, pivots] = dispatch_several<2>(kLu, a);
  return {as_result_of(x, dispatch(kLuFactors, {a, factors, pivots})), squeeze(pivots, -1) - 1};
}

Tensor linalg::lu_solve(const LuResult& factors, const Tensor& b) {
  constexpr std::string_view kOp = "lu_solve";
  const MatrixSizes sizes = checked_squares(kOp, factors.lu);
  const Tensor& given = factors.pivots;
  if (!is_integer(checked(kOp, given).dtype) || given.shape() != sizes.with({sizes.rows})) {
    fail<ShapeError>(kOp, ": the pivots must be integers of shape ", sizes.with({sizes.rows}),
                     ", as lu_factor gives them");
  }
  const Tensor pivots =
      validated(given, (given < 0) | (given >= sizes.rows), "lu_solve: a pivot is out of range");
  return solve_system(kOp, factors.lu, b, [&](const Tensor& lu, const Tensor& sides) {
    const Tensor swapped = swapped_rows(lu, by_row(pivots.astype(int32) + 1), sides);
    return solve_triangular(lu, solve_triangular(lu, swapped, kUnitLower));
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
