#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

#include <tendril/shape.hpp>

#include "lowering/step.hpp"

// The `lower` rules of Tendril's primitives. See Note [Lowering].

namespace tendril::detail::lowering {

// elementwise_rules.cpp

/// A formula of the inputs, which broadcast to the output.
void lower_formula(const Step& step, std::size_t formula);
void lower_astype(const Step& step);
void lower_identity(const Step& step);
void lower_full(const Step& step);
void lower_iota(const Step& step);
void lower_threefry(const Step& step);

/// The input, whose constant zeros become structural.
void lower_structural_zeros(const Step& step);

/// The input plus 0. With `on_nan`, a NaN ends the run and that is called to throw.
void lower_without_zero_signs(const Step& step, std::function<void()> on_nan);

/// Leaves the work to the definition, unless the kernel would be faster along the last axis.
void lower_by_definition(const Step& step);

// layout_rules.cpp

void lower_reshape(const Step& step);
void lower_broadcast(const Step& step);
void lower_transpose(const Step& step, const Shape& axes);
void lower_slice(const Step& step);
void lower_concat(const Step& step);
void lower_gather(const Step& step);

/// These combine the old elements and the new by a formula, or else replace them.
void lower_slice_update(const Step& step, std::optional<std::size_t> combine);
void lower_scatter(const Step& step, std::optional<std::size_t> combine);

// reduction_rules.cpp

/// By Add, Multiply, Maximum or Minimum.
void lower_reduction(const Step& step, std::size_t formula);
void lower_arg_extreme(const Step& step, bool is_max);
void lower_cumulative(const Step& step, std::size_t formula);
void lower_mean(const Step& step);
void lower_mean_square(const Step& step, bool takes_root);
void lower_matmul(const Step& step);

// matrix_rules.cpp

void lower_cholesky(const Step& step);
void lower_lu(const Step& step);
void lower_lu_solve(const Step& step);
void lower_triangular_solve(const Step& step);

}  // namespace tendril::detail::lowering
