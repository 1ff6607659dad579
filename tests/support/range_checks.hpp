#pragma once

// Results that fit their dtype though the plain formula overflows, underflows or cancels. Each
// check runs on a device, eagerly and under jit and vmap.

#include <vector>

#include <tendril/tensor.hpp>

namespace tendril::testing {

/// Checks the row-major elements by their relative error alone, so that 0 does not pass for a tiny
/// value.
void expect_relative(const Tensor& actual, const std::vector<double>& expected, double tolerance);

void check_moments_at_the_ends(Device device);
void check_normalization_at_the_ends(Device device);
void check_optimizers_at_the_ends(Device device);
void check_slopes_in_tails(Device device);
void check_softmax_of_a_sure_answer(Device device);

}  // namespace tendril::testing
