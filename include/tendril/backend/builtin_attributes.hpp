#pragma once

#include <cstdint>
#include <iosfwd>
#include <string_view>

#include <tendril/device.hpp>
#include <tendril/dtype.hpp>
#include <tendril/scalar.hpp>
#include <tendril/shape.hpp>

// The attributes of Tendril's own primitives, which a device's kernels read. Axes are never
// negative here. The primitives that are not named have no attributes.

namespace tendril::backend {

/// A set of axes, one bit each.
struct AxisSet {
  std::uint64_t bits = 0;

  constexpr bool contains(std::size_t axis) const { return ((bits >> axis) & 1) != 0; }
  constexpr void insert(std::size_t axis) { bits |= std::uint64_t{1} << axis; }
  constexpr std::size_t hash() const { return bits; }
  friend bool operator==(AxisSet, AxisSet) = default;
};

std::ostream& operator<<(std::ostream& stream, AxisSet axes);

/// For "full".
struct FullAttributes {
  Shape shape{};
  Scalar value = 0;
  DType dtype = float32;
  Device device{};
  bool operator==(const FullAttributes&) const = default;
};

/// For "iota", the int64 numbers below `count`.
struct IotaAttributes {
  std::int64_t count = 0;
  Device device{};
  bool operator==(const IotaAttributes&) const = default;
};

/// For "astype".
struct AstypeAttributes {
  DType dtype = float32;
  bool operator==(const AstypeAttributes&) const = default;
};

/// For "sum", "prod", "max" and "min", and with one axis for "argmax" and "argmin".
struct ReduceAttributes {
  AxisSet axes{};
  bool keepdims = false;
  bool operator==(const ReduceAttributes&) const = default;
};

/// For "mean", "mean_square" and "var", which divide a sum by `divisor`, and for "root_mean_square"
/// and "std", the roots of the last two. Elements are float32 or float64.
struct MomentAttributes {
  AxisSet axes{};
  bool keepdims = false;
  double divisor = 1;
  bool operator==(const MomentAttributes&) const = default;
};

/// For "matmul", whose operands have two axes or more. Reading one with its last two swapped spares
/// each backward step a view.
struct MatmulAttributes {
  bool transpose_a = false;
  bool transpose_b = false;
  bool operator==(const MatmulAttributes&) const = default;
};

/// For "solve" (a, b, factors, pivots), whose last two inputs are what "lu" gives for `a`.
struct SolveAttributes {
  bool transpose = false;
  bool operator==(const SolveAttributes&) const = default;
};

/// For "solve_triangular" (a, b).
struct TriangularSolveAttributes {
  bool lower = false;
  bool unit_diagonal = false;
  bool operator==(const TriangularSolveAttributes&) const = default;
};

/// For "conv" (x, w), "conv_input" (w, y) and "conv_weights" (x, y), each of which gives the third
/// of x [batch, height, width, groups, in], w [height, width, in, groups, out] and
/// y [batch, rows, columns, groups, out]. Each field has an entry for the height and the width.
struct WindowAttributes {
  Shape image{};
  Shape window{};
  Shape stride{};
  Shape dilation{};
  /// The padding.
  Shape before{};
  Shape after{};
  bool operator==(const WindowAttributes&) const = default;
};

/// For "layer_norm" (x, scale, bias) and "rms_norm" (x, scale), and for "layer_norm_backward" and
/// "rms_norm_backward" (cotangent, x, scale), which give the cotangent of each of those inputs.
struct NormAttributes {
  double eps = 0;
  bool operator==(const NormAttributes&) const = default;
};

/// For "concat".
struct ConcatAttributes {
  int axis = 0;
  bool operator==(const ConcatAttributes&) const = default;
};

/// For "set_slice" and "add_slice": along each axis, `counts` elements from `starts` by `steps`.
struct SliceAttributes {
  Shape starts{};
  Shape steps{};
  Shape counts{};
  bool operator==(const SliceAttributes&) const = default;
};

/// For "cumsum", "cumprod" and "recurrence" (a, b), which gives y[i] = a[i] y[i - 1] + b[i] and
/// starts afresh at i = 0 and wherever a[i] is zero. Elements are float32 or have 64 bits.
struct CumulativeAttributes {
  int axis = 0;
  bool operator==(const CumulativeAttributes&) const = default;
};

/// For "topk", the int64 positions of the `count` largest elements along the last axis.
struct TopKAttributes {
  std::int64_t count = 0;
  bool operator==(const TopKAttributes&) const = default;
};

/// For "searchsorted" (sorted [..., n], values [..., any further axes]), which have one dtype.
struct SearchAttributes {
  bool right = false;
  bool operator==(const SearchAttributes&) const = default;
};

/// For "gather" (x, indices...), and for "scatter_set", "scatter_add", "scatter_multiply",
/// "scatter_min" and "scatter_max" (x, values, indices...). The int64 index tensors broadcast
/// together, and their shape replaces one axis of x each, from `axis` on.
struct GatherAttributes {
  int axis = 0;
  /// The function that the user called, for the message about an index out of range.
  std::string_view op = "gather";
  bool operator==(const GatherAttributes&) const = default;
};

/// For "threefry" (keys [..., 2], first counter [...]), which hashes `count` counters under each
/// key. `dtype` is uint32 or uint64; with `both_words` the result is keys, [..., count, 2].
struct ThreefryAttributes {
  std::int64_t count = 0;
  DType dtype = uint32;
  bool both_words = false;
  bool operator==(const ThreefryAttributes&) const = default;
};

}  // namespace tendril::backend
