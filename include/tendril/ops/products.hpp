#pragma once

#include <concepts>
#include <string_view>
#include <vector>

#include <tendril/tensor.hpp>

// Products and diagonals. Operands are promoted to one dtype, which is the result's. Sizes that do
// not fit are a ShapeError.

namespace tendril {

/// Sums products over the last `count` axes of `a` and the first `count` of `b`. The result has the
/// other axes of `a`, then those of `b`.
Tensor tensordot(const Tensor& a, const Tensor& b, Integer count = 2);

/// The same over `a_axes` and `b_axes`, paired in order.
Tensor tensordot(const Tensor& a, const Tensor& b, const Axes& a_axes, const Axes& b_axes);

/// The dot products along `axis` of each operand. The other axes broadcast.
Tensor vecdot(const Tensor& a, const Tensor& b, Integer axis = -1);

/// Sums products over the last axis of `a` and the second to last, or only, axis of `b`. A 0-d
/// operand scales the other.
Tensor dot(const Tensor& a, const Tensor& b);

/// Each element of `a` times each of `b`, as [a.size(), b.size()].
Tensor outer(const Tensor& a, const Tensor& b);

/// The Kronecker product: `a` with each element replaced by itself times `b`.
Tensor kron(const Tensor& a, const Tensor& b);

/// The elements whose index along `second` is that along `first` plus `offset`. They form the last
/// axis of the result, which lacks those two.
Tensor diagonal(const Tensor& x, Integer offset = 0, Integer first = 0, Integer second = 1);

/// The sum of that diagonal, in the dtype that `sum` gives.
Tensor trace(const Tensor& x, Integer offset = 0, Integer first = 0, Integer second = 1);

/// A diagonal of a matrix, or the square matrix that has a vector on that diagonal.
Tensor diag(const Tensor& x, Integer offset = 0);

/// A sum of products in NumPy's notation, such as "bij,bjk->bik" or "...ii". Throws ValueError for
/// subscripts that are malformed.
Tensor einsum(std::string_view subscripts, const std::vector<Tensor>& operands);

template <std::convertible_to<Tensor>... Rest>
Tensor einsum(std::string_view subscripts, const Tensor& first, const Rest&... rest) {
  return einsum(subscripts, std::vector<Tensor>{first, rest...});
}

}  // namespace tendril
