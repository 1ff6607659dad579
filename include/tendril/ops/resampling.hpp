#pragma once

#include <tendril/tensor.hpp>

// Reading an image between its pixels. Half types compute in float32. Integers and bools give the
// default floating dtype, except with a nearest method, which keeps the dtype.

namespace tendril {

namespace image {

/// `cubic` is Keys' kernel with a = -0.5, as in Pillow.
enum class Method { nearest, linear, cubic, lanczos3, lanczos5 };

struct ResizeOptions {
  /// An axis that shrinks is averaged over a wider kernel. `nearest` ignores it.
  bool antialias = true;
};

/// `x` at another `shape` of the same rank, as by `jax.image.resize`. A pixel is an area whose
/// value lies at its centre. Throws ShapeError for another rank, a negative size, or an empty axis
/// that is to grow.
Tensor resize(const Tensor& x, const Shape& shape, Method method = Method::linear,
              const ResizeOptions& options = {});

}  // namespace image

/// PyTorch's modes. `linear` and `cubic` are its bilinear and bicubic for images; `nearest` rounds
/// down in `interpolate`, and `nearest_exact` takes the pixel whose centre is closest.
enum class Interpolation { nearest, nearest_exact, linear, cubic };

struct InterpolateOptions {
  Interpolation mode = Interpolation::nearest;
  /// The centres of the corner pixels coincide, rather than their outer edges.
  bool align_corners = false;
  bool antialias = false;
};

/// `x` [..., sizes..., channels] with the axes before the channels at new `sizes`, as by PyTorch's
/// `interpolate`. Throws ShapeError as `image::resize` does, and ValueError for both options at
/// once or for one with a nearest mode.
Tensor interpolate(const Tensor& x, const Shape& sizes, const InterpolateOptions& options = {});

/// What lies outside an image.
enum class GridPadding { zeros, border, reflection };

struct GridSampleOptions {
  Interpolation mode = Interpolation::linear;
  GridPadding padding_mode = GridPadding::zeros;
  /// -1 and 1 are the centres of the corner pixels, rather than their outer edges.
  bool align_corners = false;
};

/// The values of `x` [batch..., height, width, channels] at the points of `grid`
/// [batch..., rows, columns, 2], as [batch..., rows, columns, channels]. A point is (x, y), each
/// from -1 to 1 across the image. Signals and volumes take one and three coordinates, and as many
/// axes. It is floating in every mode, and NaN at a point that is NaN. Throws ShapeError if the
/// shapes do not fit or the image has no pixel.
Tensor grid_sample(const Tensor& x, const Tensor& grid, const GridSampleOptions& options = {});

}  // namespace tendril
