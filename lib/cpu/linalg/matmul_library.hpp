#pragma once

#include "cpu/linalg/matmul_kernels.hpp"

namespace tendril::detail::cpu {

/// Computes the product with oneDNN or CBLAS, on at most `threads` threads. Returns false when the
/// library cannot take its strides or sizes, or lacks memory; the result is then still to be
/// computed.
bool multiply_in_library(const Product<float>& product, int threads);
bool multiply_in_library(const Product<double>& product, int threads);

}  // namespace tendril::detail::cpu
