#pragma once

#include <array>
#include <cstddef>
#include <utility>
#include <vector>

#include <tendril/ops/indexing.hpp>
#include <tendril/tensor.hpp>

// All but `concat`, `stack` and `contiguous` return views where they can. An axis out of range, or
// sizes that do not fit, are a ShapeError.

namespace tendril {

/// The same elements, in row-major order, under another shape. One size may be -1.
Tensor reshape(const Tensor& x, const Shape& shape);

/// Merges the axes from `start` to `end`, both included, into one. A 0-d tensor gives shape [1].
Tensor flatten(const Tensor& x, Integer start = 0, Integer end = -1);

/// Axis `i` of the result is axis `axes[i]` of `x`. Without `axes`, their order is reversed.
Tensor transpose(const Tensor& x, const Axes& axes = none);
Tensor permute_dims(const Tensor& x, const Axes& axes);

/// Swaps the last two axes.
Tensor matrix_transpose(const Tensor& x);
/// Swaps two axes.
Tensor swapaxes(const Tensor& x, Integer first, Integer second);

/// Moves the `source` axes to `destination`; the others keep their order.
Tensor moveaxis(const Tensor& x, const Axes& source, const Axes& destination);

/// Inserts axes of size 1 at these positions of the result.
Tensor expand_dims(const Tensor& x, const Axes& axes = 0);

/// Removes axes of size 1: those named, or else all of them.
Tensor squeeze(const Tensor& x, const Axes& axes = none);

/// A view that repeats `x` to fill `shape`. Throws ShapeError if `x` does not broadcast to it.
Tensor broadcast_to(const Tensor& x, const Shape& shape);

/// Reverses the order of the elements along `axes`.
Tensor flip(const Tensor& x, const Axes& axes = none);

/// Joins tensors along an axis that they have, or flattened with `none`. Dtypes are promoted.
Tensor concat(const std::vector<Tensor>& tensors, OptionalInteger axis = 0);

/// Joins tensors of one shape along a new axis.
Tensor stack(const std::vector<Tensor>& tensors, Integer axis = 0);

/// The same for a list that may have numbers, as in `stack({x, 0.0})`. A number is repeated to the
/// tensors' shape, and is promoted with them as by `+`.
Tensor stack(std::initializer_list<Operand> parts, Integer axis = 0);

/// The slices of `x` along `axis`, each without that axis.
std::vector<Tensor> unstack(const Tensor& x, Integer axis = 0);

/// `count` equal parts along `axis`.
std::vector<Tensor> split(const Tensor& x, Integer count, Integer axis = 0);

/// The parts between these positions along `axis`.
std::vector<Tensor> split(const Tensor& x, std::initializer_list<Integer> positions,
                          Integer axis = 0);

namespace detail {

std::vector<Tensor> split_at(const Tensor& x, const Shape& positions, std::int64_t axis);

template <std::size_t Count>
std::array<Tensor, Count> to_array(std::vector<Tensor> tensors) {
  std::array<Tensor, Count> array;
  for (std::size_t i = 0; i < Count; ++i) {
    array[i] = std::move(tensors[i]);
  }
  return array;
}

}  // namespace detail

template <detail::IntegerRange Range>
std::vector<Tensor> split(const Tensor& x, const Range& positions, Integer axis = 0) {
  return detail::split_at(x, positions, axis);
}

/// `Count` equal parts, for a structured binding.
template <std::size_t Count>
std::array<Tensor, Count> split(const Tensor& x, Integer axis = 0) {
  return detail::to_array<Count>(split(x, Count, axis));
}

/// The tensors broadcast to one shape. Each keeps its dtype.
std::vector<Tensor> broadcast_arrays(const std::vector<Tensor>& tensors);

/// The same for a structured binding.
template <std::same_as<Tensor>... Tensors>
std::array<Tensor, sizeof...(Tensors)> broadcast_arrays(const Tensors&... tensors) {
  return detail::to_array<sizeof...(Tensors)>(broadcast_arrays(std::vector<Tensor>{tensors...}));
}

/// The same values, row-major without gaps. Only speed depends on it.
Tensor contiguous(const Tensor& x);

/// `x.astype(dtype)`.
Tensor astype(const Tensor& x, DType dtype);

}  // namespace tendril
