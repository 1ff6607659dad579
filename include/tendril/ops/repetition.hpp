#pragma once

#include <vector>

#include <tendril/ops/indexing.hpp>
#include <tendril/tensor.hpp>

// A negative count or width is a ValueError.

namespace tendril {

/// Each entry along `axis`, `count` times in a row. With `none`, `x` counts as flat.
Tensor repeat(const Tensor& x, Integer count, OptionalInteger axis = none);

/// The same with one count for each entry. They decide the shape, so `vmap` must not
/// trace them.
Tensor repeat(const Tensor& x, const Tensor& counts, OptionalInteger axis = none);

/// All of `x`, `counts[i]` times along axis `i`. The shorter of the two shapes gains leading 1s.
Tensor tile(const Tensor& x, const Shape& counts);

/// Moves the entries along each of `axes` by its shift, or all by the only one; those that leave at
/// the end come back at the start. With `none`, `x` counts as flat and keeps its shape.
Tensor roll(const Tensor& x, const Shape& shifts, const Axes& axes = none);

/// How many entries an axis gains at each end.
struct PadWidth {
  Integer before = 0;
  Integer after = 0;
};

enum class PadMode {
  constant,
  /// Mirrors at the outermost entry, without repeating it.
  reflect,
  /// Repeats the outermost entry.
  edge,
};

struct PadOptions {
  PadMode mode = PadMode::constant;
  /// For `constant`.
  Scalar value = 0;
};

/// `x` with a border: `pad(x, {{0, 0}, {1, 2}})`. Give one pair for each axis, or one for all. Only
/// `constant` can widen an empty axis.
Tensor pad(const Tensor& x, const std::vector<PadWidth>& widths, const PadOptions& options = {});

/// The same width at both ends of every axis.
Tensor pad(const Tensor& x, Integer width, const PadOptions& options = {});

}  // namespace tendril
