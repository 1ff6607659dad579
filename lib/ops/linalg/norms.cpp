// Norms of vectors and matrices.

#include <cmath>

#include "cpu/copy.hpp"
#include "ops/linalg/matrices.hpp"
#include "ops/reduction.hpp"

namespace tendril {
namespace detail {
namespace {

/// A sum of squares within `1 / limit` and `limit` has lost nothing to the dtype's range. Scaling
/// the elements by `factor` or its reciprocal, which is exact, brings any other into safety.
struct SquareRange {
  double limit;
  double factor;
};

constexpr SquareRange square_range(DType dtype) {
  return dtype == float32 ? SquareRange{0x1p80, 0x1p90} : SquareRange{0x1p800, 0x1p600};
}

Tensor rescaled_length(const Tensor& x, const Tensor& squares) {
  const auto [limit, factor] = square_range(x.dtype());
  const Tensor one = ones_like(squares);
  const Tensor scale = where(squares > limit, 1 / factor, where(squares < 1 / limit, factor, one));
  return sqrt(sum(square(x * expand_dims(scale, -1)), -1)) / scale;
}

/// Unlike the definition, it may look at the values, and so skip the second pass.
void length_kernel(const Call& call, std::span<Tensor> outputs) {
  const Tensor squares = sum(square(call[0]), -1);
  const double limit = square_range(squares.dtype()).limit;
  const bool safe = static_cast<bool>(all((squares <= limit) & (squares >= 1 / limit)));
  const Tensor lengths = safe ? sqrt(squares) : rescaled_length(call[0], squares);
  cpu::copy(view_of(outputs[0]), view_of(lengths));
}

/// Unit vectors. Dividing by infinity makes that of a zero vector 0, with all its derivatives.
Tensor directions(const Tensor& x, const Tensor& lengths) {
  return x / expand_dims(where(lengths == 0, INFINITY, lengths), -1);
}

/// Along the last axis.
constexpr Primitive kLength{
    .name = "l2_norm",
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          const Sizes shape = backend::sizes(call[0]);
          outputs[0].shape = shape.first(shape.size() - 1);
          outputs[0].dtype = call[0].dtype();
        },
    .kernel = length_kernel,
    .definition =
        [](const Call& call, std::span<Tensor> outputs) {
          outputs[0] = rescaled_length(call[0], sum(square(call[0]), -1));
        },
    .jvp =
        [](Forward& rule) {
          rule.set_tangent(0, sum(directions(rule.input(0), rule.output()) * rule.tangent(0), -1));
        },
    .vjp =
        [](Backward& rule) {
          rule.add_cotangent(
              0, directions(rule.input(0), rule.output()) * expand_dims(rule.cotangent(), -1));
        },
    .batch = backend::broadcasting_batch,
    .residuals = always({.inputs = 1, .outputs = 1}),
};

/// The largest along the last axis for a positive `ord`, or else the smallest, of numbers that are
/// not negative. Of none, these are 0 and infinity.
Tensor dominant(const Tensor& sizes, double ord) {
  if (backend::sizes(sizes).back() == 0) {
    return sum(sizes, -1) + (ord > 0 ? 0 : INFINITY);
  }
  return ord > 0 ? max(sizes, -1) : min(sizes, -1);
}

/// Works relative to the dominant element, so that no power overflows. Zeros stay out of the
/// powers, whose slope there can be infinite.
Tensor general_norm(const Tensor& sizes, double ord) {
  const Tensor leader = dominant(sizes, ord);
  const Tensor ordinary = isfinite(leader) & (leader > 0);
  const Tensor unit = where(ordinary, leader, 1);
  const Tensor ratios = sizes / expand_dims(unit, -1);
  const Tensor counted = expand_dims(ordinary, -1) & (ratios > 0);
  const Tensor total = sum(where(counted, pow(where(counted, ratios, 1), ord), 0), -1);
  // In two halves, because for a small order the whole root can overflow where the norm does not.
  const Tensor half_root = pow(where(ordinary, total, 1), 0.5 / ord);
  return where(ordinary, unit * half_root * half_root, leader);
}

Tensor row_norm(const Tensor& rows, double ord) {
  if (ord == 2) {
    return dispatch(kLength, {rows});
  }
  if (ord == 1) {
    return sum(abs(rows), -1);
  }
  if (ord == 0) {
    return sum(rows != 0, -1);
  }
  return std::isinf(ord) ? dominant(abs(rows), ord) : general_norm(abs(rows), ord);
}

Tensor in_working_dtype(const Tensor& x) {
  return x.astype(working_dtype(floating_dtype(x.dtype())));
}

Tensor entrywise_norm(std::string_view op, const Tensor& x, double ord, const Axes& axes,
                      KeepDims keep) {
  const auto reduce = reduce_attributes(op, x, axes, keep);
  if (std::isnan(ord)) {
    fail<ValueError>(op, ": the order is NaN; use a number or an infinity");
  }
  const Tensor lengths = row_norm(merged_at_end(in_working_dtype(x), reduce.axes), ord);
  return reshape(as_result_of(x, lengths),
                 reduced_shape(backend::sizes(x), reduce.axes, reduce.keepdims));
}

template <class Order>
[[noreturn]] void throw_no_such_norm(const Order& ord) {
  fail<ValueError>("matrix_norm: there is no norm of order ", ord,
                   R"(; use "fro", "nuc", or 1, 2 or infinity with either sign)");
}

Tensor named_matrix_norm(const Tensor& x, const std::string& name) {
  if (name == "fro") {
    return entrywise_norm("matrix_norm", x, 2, {-2, -1}, {});
  }
  if (name != "nuc") {
    throw_no_such_norm(name);
  }
  return sum(singular_values("matrix_norm", x), -1);
}

Tensor operator_norm(const Tensor& x, double ord) {
  if (std::abs(ord) == 2) {
    return dominant(singular_values("matrix_norm", x), ord);
  }
  if (std::abs(ord) != 1 && !std::isinf(ord)) {
    throw_no_such_norm(ord);
  }
  return dominant(sum(abs(in_working_dtype(x)), std::isinf(ord) ? -1 : -2), ord);
}

}  // namespace

PrimitiveList norm_primitives() { return list_primitives<kLength>(); }

}  // namespace detail

using namespace detail;

Tensor linalg::vector_norm(const Tensor& x, const Axes& axes, const VectorNormOptions& options) {
  return entrywise_norm("vector_norm", x, options.ord, axes, {options.keepdims});
}

Tensor linalg::matrix_norm(const Tensor& x, const MatrixNormOptions& options) {
  checked_matrices("matrix_norm", x);
  const auto* name = std::get_if<std::string>(&options.ord);
  const Tensor found = name != nullptr
                           ? named_matrix_norm(x, *name)
                           : operator_norm(x, std::get<Scalar>(options.ord).as<double>());
  return as_result_of(x, options.keepdims ? per_matrix(found) : found);
}

Tensor norms::l0(const Tensor& x, const Axes& axes, KeepDims keep) {
  reduce_attributes("norms::l0", x, axes, keep);
  return sum(x.astype(bool_), axes, keep);
}

Tensor norms::l1(const Tensor& x, const Axes& axes, KeepDims keep) {
  return entrywise_norm("norms::l1", x, 1, axes, keep);
}

Tensor norms::l2(const Tensor& x, const Axes& axes, KeepDims keep) {
  return entrywise_norm("norms::l2", x, 2, axes, keep);
}

Tensor norms::linf(const Tensor& x, const Axes& axes, KeepDims keep) {
  return entrywise_norm("norms::linf", x, INFINITY, axes, keep);
}

Tensor norms::lp(const Tensor& x, double p, const Axes& axes, KeepDims keep) {
  return entrywise_norm("norms::lp", x, p, axes, keep);
}

}  // namespace tendril
