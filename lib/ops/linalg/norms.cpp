// Norms of vectors and matrices.

#include <cmath>

#include "lowering/rules.hpp"
#include "ops/linalg/matrices.hpp"
#include "ops/reduction/moments.hpp"
#include "ops/reduction/reduction.hpp"

namespace tendril {
namespace detail {
namespace {

/// The largest along the last axis for a positive `ord`, or else the smallest, of numbers that are
/// not negative. Of none, these are 0 and infinity.
Tensor dominant(const Tensor& sizes, double ord) {
  if (backend::sizes(sizes).back() == 0) {
    return sum(sizes, -1) + (ord > 0 ? 0 : INFINITY);
  }
  return ord > 0 ? max(sizes, -1) : min(sizes, -1);
}

struct OrderAttributes {
  double ord = 0;
  bool operator==(const OrderAttributes&) const = default;
};

/// The sizes along the last axis relative to the dominant one, so that no power overflows. All
/// members keep that axis.
struct Relative {
  Relative(const Tensor& sizes, double ord)
      : leader(expand_dims(dominant(sizes, ord), -1)),
        ordinary(isfinite(leader) & (leader > 0)),
        ratios(sizes / where(ordinary, leader, 1)),
        counted(ordinary & (ratios > 0) & isfinite(ratios)),
        total(where(ordinary, sum(powers(ord), -1, keepdims), 1)) {}

  /// Zeros stay out of them, since the slope of a power can be infinite there.
  Tensor powers(double exponent) const {
    return where(counted, pow(where(counted, ratios, 1), exponent), 0);
  }

  Tensor leader;
  Tensor ordinary;
  Tensor ratios;
  Tensor counted;
  Tensor total;
};

Tensor general_norm(const Tensor& sizes, double ord) {
  const Relative relative(sizes, ord);
  // In two halves, because for a small order the whole root can overflow where the norm does not.
  const Tensor half_root = pow(relative.total, 0.5 / ord);
  return squeeze(relative.leader * half_root * half_root, -1);
}

/// They do not depend on the scale of the sizes, which would overflow on the way if the chain rule
/// went through `general_norm`. A norm that is 0 or infinite follows its dominant sizes.
Tensor general_norm_slopes(const Tensor& sizes, double ord) {
  const Relative relative(sizes, ord);
  const Tensor leads = (sizes == relative.leader).astype(sizes.dtype());
  const Tensor slopes =
      where(relative.ordinary, relative.powers(ord - 1) * pow(relative.total, 1 / ord - 1),
            leads / sum(leads, -1, keepdims));
  // Where the curvature is infinite, the root keeps the next derivative from coming out finite.
  const Tensor kinks =
      ord < 2 ? where(relative.leader == 0, relative.leader, sizes) : relative.leader;
  return where(kinks == 0, sqrt(kinks), slopes);
}

/// Along the last axis, of sizes that are not negative.
constexpr Primitive kGeneralNorm{
    .name = "lp_norm",
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          const Sizes shape = backend::sizes(call[0]);
          outputs[0].shape = shape.first(shape.size() - 1);
          outputs[0].dtype = call[0].dtype();
        },
    .definition =
        [](const Call& call, std::span<Tensor> outputs) {
          outputs[0] = general_norm(call[0], call.attributes.as<OrderAttributes>().ord);
        },
    .jvp =
        [](Forward& rule) {
          const double ord = rule.call().attributes.as<OrderAttributes>().ord;
          rule.set_tangent(0, sum(general_norm_slopes(rule.input(0), ord) * rule.tangent(0), -1));
        },
    .vjp =
        [](Backward& rule) {
          const double ord = rule.attributes().as<OrderAttributes>().ord;
          rule.add_cotangent(
              0, general_norm_slopes(rule.input(0), ord) * expand_dims(rule.cotangent(), -1));
        },
    .batch = backend::broadcasting_batch,
    .residuals = always({.inputs = 1}),
    .lower = lowering::lower_by_definition,
};

Tensor row_norm(const Tensor& rows, double ord) {
  if (ord == 2) {
    return moment(Moment::root_mean_square, rows,
                  {checked_axes("vector_norm", -1, backend::sizes(rows))});
  }
  if (ord == 1) {
    return sum(abs(rows), -1);
  }
  if (ord == 0) {
    return sum(rows != 0, -1);
  }
  return std::isinf(ord) ? dominant(abs(rows), ord)
                         : dispatch(kGeneralNorm, {abs(rows)}, OrderAttributes{ord});
}

Tensor in_working_dtype(const Tensor& x) {
  return is_complex(x.dtype()) ? abs(x) : x.astype(working_dtype(floating_dtype(x.dtype())));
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

PrimitiveList norm_primitives() { return list_primitives<kGeneralNorm>(); }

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
