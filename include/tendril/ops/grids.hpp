#pragma once

#include <array>
#include <concepts>
#include <vector>

#include <tendril/ops/manipulation.hpp>
#include <tendril/tensor.hpp>

namespace tendril {

/// With `ij`, input `n` runs along axis `n` of a grid. `xy` swaps the first two axes.
enum class Indexing { xy, ij };

/// Each of the 1-D `coordinates` as a view that spans the grid of them all.
std::vector<Tensor> meshgrid(const std::vector<Tensor>& coordinates,
                             Indexing indexing = Indexing::xy);

/// The same for a structured binding: `auto [xs, ys] = meshgrid(x, y)`.
template <Indexing Order = Indexing::xy, std::same_as<Tensor>... Tensors>
std::array<Tensor, sizeof...(Tensors)> meshgrid(const Tensors&... coordinates) {
  return detail::to_array<sizeof...(Tensors)>(meshgrid(std::vector<Tensor>{coordinates...}, Order));
}

/// The matrices in the last two axes with zeros above, or below, diagonal `k`. The main one is 0,
/// and those above it are positive.
Tensor tril(const Tensor& x, Integer k = 0);
Tensor triu(const Tensor& x, Integer k = 0);

/// Zeros like `x` [..., classes], with `value` at the integer `indices` [...] of the last axis.
/// Throws IndexError for an index that is negative or too large.
Tensor onehot_like(const Tensor& x, const Tensor& indices, Scalar value = 1);

}  // namespace tendril
