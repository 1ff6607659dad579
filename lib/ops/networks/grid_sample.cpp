// Along each axis a point has one, two or four taps. Each combination of taps is one gather from
// the flattened images, so derivatives by the images and by the grid follow from plain ops.

#include <cmath>
#include <vector>

#include <tendril/core.hpp>

#include "ops/family.hpp"
#include "ops/networks/resampling.hpp"

namespace tendril {
namespace detail {
namespace {

constexpr std::string_view kOp = "grid_sample";

/// For every point, a pixel along one axis and its share. Both have a last axis of size 1.
struct Tap {
  Tensor pixel;
  Tensor weight;
  /// Whether the pixel exists. Undefined if the padding makes it so.
  Tensor is_inside;
};

/// One spatial axis of the images.
class Axis {
 public:
  Axis(std::int64_t size, const GridSampleOptions& options)
      : last_(static_cast<double>(size - 1)), options_(options) {}

  /// `coordinates` run from -1 to 1.
  std::vector<Tap> taps(const Tensor& coordinates) const {
    Tensor at = (coordinates + 1) * (length() / 2) - margin();
    if (options_.padding_mode != GridPadding::reflection) {
      // Nothing changes further out, and infinity has no fraction.
      at = clip(at, -3, last_ + 3);
    }
    if (is_nearest(options_.mode)) {
      return {tap(round(padded(at)), where(isnan(at), at, 1))};
    }
    const Tensor start = floor(at);
    const Tensor t = at - start;
    if (options_.mode == Interpolation::linear) {
      return {tap(start, 1 - t), tap(start + 1, t)};
    }
    return {tap(start - 1, cubic_far(t + 1, kTorchCubic)), tap(start, cubic_near(t, kTorchCubic)),
            tap(start + 1, cubic_near(1 - t, kTorchCubic)),
            tap(start + 2, cubic_far(2 - t, kTorchCubic))};
  }

 private:
  /// How far the image reaches beyond the centres of its outer pixels.
  double margin() const { return options_.align_corners ? 0 : 0.5; }
  double length() const { return last_ + 2 * margin(); }

  Tensor padded(const Tensor& at) const {
    if (options_.padding_mode != GridPadding::reflection || length() == 0) {
      return at;
    }
    return length() - abs((at + margin()) % (2 * length()) - length()) - margin();
  }

  Tap tap(const Tensor& pixel, Tensor weight) const {
    const Tensor moved = padded(pixel);
    const Tensor inside = clip(moved, 0, last_);
    return {inside.astype(int64), std::move(weight),
            options_.padding_mode == GridPadding::zeros ? inside == moved : Tensor()};
  }

  double last_;
  GridSampleOptions options_;
};

struct Sampler {
  /// [batch and pixels, channels].
  Tensor pixels;
  Shape sizes;
  std::vector<std::vector<Tap>> taps;

  /// The weighted sum over the taps of `axis` and of those after it. `earlier` is the position in
  /// the flattened axes before it.
  Tensor sum_from(std::size_t axis, const Tensor& earlier) const {
    if (axis == taps.size()) {
      return take(pixels, squeeze(earlier, -1), 0);
    }
    Tensor total;
    for (const Tap& tap : taps[axis]) {
      Tensor values = sum_from(axis + 1, earlier * sizes[axis] + tap.pixel);
      if (tap.is_inside.defined()) {
        values = where(tap.is_inside, std::move(values), 0);
      }
      values = std::move(values) * tap.weight;
      total = total.defined() ? std::move(total) + values : std::move(values);
    }
    return total;
  }
};

/// The number of batch axes.
std::size_t checked_batch(Sizes images, Sizes grid) {
  const auto rank = static_cast<std::size_t>(grid.empty() ? 0 : grid.back());
  const std::size_t batch = images.size() - 1 - rank;
  if (rank < 1 || rank > 3 || images.size() <= rank || grid.size() != images.size() ||
      !same_sizes(images.first(batch), grid.first(batch))) {
    fail<ShapeError>(kOp, ": images of shape ", Shape(images), " and a grid of shape ", Shape(grid),
                     " do not fit; give [batch..., height, width, channels] and ",
                     "[batch..., rows, columns, 2]");
  }
  if (checked_size(kOp, images.subspan(batch, rank)) == 0) {
    fail<ShapeError>(kOp, ": images of shape ", Shape(images), " have no pixel to sample");
  }
  return batch;
}

}  // namespace
}  // namespace detail

Tensor grid_sample(const Tensor& x, const Tensor& grid, const GridSampleOptions& options) {
  using namespace detail;
  const Sizes shape = checked_sizes(kOp, x);
  const std::size_t batch = checked_batch(shape, checked_sizes(kOp, grid));
  const DType dtype = floating_dtype(result_type(x.dtype(), grid.dtype()));
  const Tensor points = grid.astype(working_dtype(dtype));
  Sampler sampler{reshape(x.astype(points.dtype()),
                          {checked_size(kOp, shape.first(shape.size() - 1)), shape.back()}),
                  shape.subspan(batch, shape.size() - 1 - batch),
                  {}};
  Shape examples = shape.first(batch);
  // The coordinates come in the opposite order to the axes.
  std::int64_t coordinate = std::ssize(sampler.sizes);
  for (const std::int64_t size : sampler.sizes) {
    --coordinate;
    sampler.taps.push_back(Axis(size, options).taps(points(ellipsis, coordinate, newaxis)));
    examples.push_back(1);
  }
  examples.push_back(1);
  const DefaultDevice beside_x(x.device());
  return sampler.sum_from(0, reshape(arange(checked_size(kOp, examples)), examples)).astype(dtype);
}

}  // namespace tendril
