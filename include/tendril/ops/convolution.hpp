#pragma once

#include <initializer_list>
#include <vector>

#include <tendril/tensor.hpp>

// Ops that slide a window. Channels come last, and any leading axes are a batch: a signal is
// [..., length, channels] and an image [..., height, width, channels]. A window, stride or dilation
// is one number, or one for each spatial axis. Sizes that do not fit are a ShapeError, and an
// option out of its range a ValueError.

namespace tendril {

/// What is added at the ends of the spatial axes: `1` everywhere, `{1, 2}` by axis, or
/// `{{0, 1}, {2, 3}}` before and after each axis.
class Padding {
 public:
  Padding() = default;
  Padding(std::initializer_list<Shape> by_axis) : by_axis_(by_axis) {}
  Padding(Integer everywhere) : by_axis_{Shape{everywhere}} {}

  template <detail::IntegerType T>
  Padding(T everywhere) : Padding(Integer(everywhere)) {}

  /// Just enough for `ceil(size / stride)` windows. An odd amount has its larger half at the end.
  static Padding same() {
    Padding padding;
    padding.same_ = true;
    return padding;
  }

  bool is_same() const { return same_; }
  const std::vector<Shape>& by_axis() const { return by_axis_; }

 private:
  std::vector<Shape> by_axis_;
  bool same_ = false;
};

struct ConvOptions {
  Shape stride = 1;
  Padding padding{};
  Shape dilation = 1;
  /// The channels are cut into this many runs, and each run of outputs sees one run of inputs.
  Integer groups = 1;
};

/// Slides `weights` [window..., in / groups, out], unflipped, over `x` padded with zeros.
Tensor conv1d(const Tensor& x, const Tensor& weights, const ConvOptions& options = {});
Tensor conv2d(const Tensor& x, const Tensor& weights, const ConvOptions& options = {});

struct ConvTransposeOptions {
  Shape stride = 1;
  Padding padding{};
  Shape dilation = 1;
  Integer groups = 1;
  /// Lengthens the result by less than one stride, which the convolution would have rounded away.
  Shape output_padding = 0;
};

/// The transpose of the convolution with the same weights and options, so `weights` is
/// [window..., out / groups, in]. With `Padding::same()` each size is multiplied by its stride.
Tensor conv_transpose1d(const Tensor& x, const Tensor& weights,
                        const ConvTransposeOptions& options = {});
Tensor conv_transpose2d(const Tensor& x, const Tensor& weights,
                        const ConvTransposeOptions& options = {});

struct MaxPoolOptions {
  /// The window's size unless given.
  Shape stride{};
  Padding padding{};
  Shape dilation = 1;
};

/// The largest element of each window. Padding is the dtype's lowest value, NaN propagates, and the
/// first of equal elements gets the gradient.
Tensor max_pool1d(const Tensor& x, const Shape& window, const MaxPoolOptions& options = {});
Tensor max_pool2d(const Tensor& x, const Shape& window, const MaxPoolOptions& options = {});

struct AvgPoolOptions {
  /// The window's size unless given.
  Shape stride{};
  Padding padding{};
  Shape dilation = 1;
  /// Whether the zeros of the padding count towards the divisor.
  bool count_include_pad = true;
};

/// The mean of each window. Integers and bools give the default floating dtype.
Tensor avg_pool1d(const Tensor& x, const Shape& window, const AvgPoolOptions& options = {});
Tensor avg_pool2d(const Tensor& x, const Shape& window, const AvgPoolOptions& options = {});

}  // namespace tendril
