#pragma once

// The steps from which the tests of the op table are made.

#include <functional>
#include <span>
#include <string>

#include "support/op_table.hpp"

namespace tendril::testing {

/// Calls `check` for each call of each row, in those of `dtypes` that the row takes, or refuses.
void for_each_sample(std::span<const DType> dtypes, const std::function<void(const Sample&)>& check,
                     bool accepted = true);

/// Fails the test, and goes on, unless `problem` is empty.
void report(const std::string& problem);

void check_value(const Sample& sample, const Tensor& actual, const Exact& expected);

/// For results that may have been rounded differently on the way: errors count against the largest.
void check_close(const Tensor& actual, const Tensor& expected, DType dtype);
void check_close(const Tensor& actual, const Tensor& expected);

Tensors mapped(Tensors tensors, const std::function<Tensor(const Tensor&)>& change);

/// A tangent or cotangent that every dtype holds exactly, and whose neighbours differ.
Tensor direction_like(const Tensor& x);

Tensor pushed(const Op& op, const Tensors& x);

/// The cotangents of the floating arguments, end to end.
Tensor pulled(const Op& op, const Tensors& x);

bool is_differentiable(const Sample& sample, const Tensors& x);

/// Calls `check` with the row's op, and with its derivative in each mode if it has one.
void with_derivatives(const Sample& sample, const std::function<void(const Op&)>& check);

/// Checks every row on a device: its values against the reference, and its derivatives against the
/// CPU's, eagerly and under jit.
void check_table_on(Device device);

}  // namespace tendril::testing
