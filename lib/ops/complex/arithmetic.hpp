#pragma once

#include <cstddef>
#include <vector>

#include <tendril/tensor.hpp>

namespace tendril::detail {

// The elementwise op of a formula, where an operand is complex. Throws DTypeError if it has none.
Tensor compute_complex(std::size_t which, const Tensor& z);
Tensor compute_complex(std::size_t which, Operand x, Operand y);

/// The same for a function that the C library computes, of one or two tensors of one complex dtype.
Tensor complex_function(std::size_t which, const std::vector<Tensor>& operands);

}  // namespace tendril::detail
