// Resizing works on one axis at a time. Each new pixel is a weighted sum of a few old ones, its
// taps, which depend on the sizes alone. So the taps are found on the host, and the op is a gather
// and a sum.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include <tendril/core.hpp>

#include "ops/family.hpp"
#include "ops/networks/resampling.hpp"

namespace tendril {
namespace detail {
namespace {

/// A weight for each distance below `radius`, in pixels.
struct Kernel {
  double radius;
  double (*weight)(double distance);
};

constexpr Kernel kTriangle{1, [](double distance) { return 1 - distance; }};

constexpr Kernel kPillowCubic{
    2, [](double distance) {
      return (distance < 1 ? cubic_near<double> : cubic_far<double>)(distance, -0.5);
    }};

constexpr Kernel kSharpCubic{
    2, [](double distance) {
      return (distance < 1 ? cubic_near<double> : cubic_far<double>)(distance, kTorchCubic);
    }};

double normalized_sinc(double x) {
  return x == std::round(x) ? x == 0 : std::sin(std::numbers::pi * x) / (std::numbers::pi * x);
}

template <int Radius>
constexpr Kernel kLanczos{Radius, [](double distance) {
                            return normalized_sinc(distance) * normalized_sinc(distance / Radius);
                          }};

struct Sampling {
  /// Null for the nearest pixel.
  const Kernel* kernel = nullptr;
  /// The nearest pixel is that at the start of the new one, not that at its centre.
  bool rounds_down = false;
  bool align_corners = false;
  bool antialias = false;
  /// A tap beyond the image reads the edge. Otherwise it is left out.
  bool repeats_edges = false;
};

struct Tap {
  std::int64_t pixel;
  double weight;
};

/// Those of pixel `position` of `to`, with weights that are not 0 and add up to 1.
std::vector<Tap> taps_of(std::int64_t position, std::int64_t from, std::int64_t to,
                         const Sampling& sampling) {
  const double scale = static_cast<double>(from) / static_cast<double>(to);
  const double centre = sampling.align_corners
                            ? static_cast<double>(position * (from - 1)) /
                                  static_cast<double>(std::max<std::int64_t>(to - 1, 1))
                            : (static_cast<double>(position) + 0.5) * scale - 0.5;
  const double stretch = sampling.antialias ? std::max(scale, 1.0) : 1;
  const double reach = sampling.kernel->radius * stretch;
  std::vector<Tap> taps;
  double total = 0;
  for (auto pixel = static_cast<std::int64_t>(std::ceil(centre - reach));
       static_cast<double>(pixel) < centre + reach; ++pixel) {
    const double distance = std::abs(static_cast<double>(pixel) - centre) / stretch;
    const double weight =
        distance < sampling.kernel->radius ? sampling.kernel->weight(distance) : 0;
    const std::int64_t inside = std::clamp<std::int64_t>(pixel, 0, from - 1);
    if (weight == 0 || (inside != pixel && !sampling.repeats_edges)) {
      continue;
    }
    if (taps.empty() || taps.back().pixel != inside) {
      taps.push_back({inside, 0});
    }
    taps.back().weight += weight;
    total += weight;
  }
  for (Tap& tap : taps) {
    tap.weight /= total;
  }
  return taps;
}

/// Repeats the first tap until there are `count`. A weight of 0 would turn infinity into NaN.
void lengthen(std::vector<Tap>& taps, std::size_t count) {
  taps.front().weight /= static_cast<double>(count - taps.size() + 1);
  taps.resize(count, Tap(taps.front()));
}

Tensor nearest_along(const Tensor& x, std::int64_t axis, std::int64_t to, bool rounds_down) {
  const std::int64_t from = x.shape()[axis];
  // PyTorch's rounding in float32 decides which pixel a model was trained with.
  const float scale = static_cast<float>(from) / static_cast<float>(to);
  std::vector<std::int64_t> pixels;
  pixels.reserve(static_cast<std::size_t>(to));
  for (std::int64_t position = 0; position < to; ++position) {
    pixels.push_back(
        rounds_down
            ? std::min(static_cast<std::int64_t>(static_cast<float>(position) * scale), from - 1)
            : (2 * position + 1) * from / (2 * to));
  }
  return take(x, tensor(pixels), axis);
}

Tensor filtered_along(const Tensor& x, std::int64_t axis, std::int64_t to,
                      const Sampling& sampling) {
  std::vector<std::vector<Tap>> taps;
  std::size_t count = 0;
  for (std::int64_t position = 0; position < to; ++position) {
    taps.push_back(taps_of(position, x.shape()[axis], to, sampling));
    count = std::max(count, taps.back().size());
  }
  std::vector<std::int64_t> pixels(count * taps.size());
  std::vector<double> weights(pixels.size());
  for (std::size_t position = 0; position < taps.size(); ++position) {
    lengthen(taps[position], count);
    for (std::size_t tap = 0; tap < count; ++tap) {
      pixels[tap * taps.size() + position] = taps[position][tap].pixel;
      weights[tap * taps.size() + position] = taps[position][tap].weight;
    }
  }
  Shape table{static_cast<std::int64_t>(count), to};
  Tensor gathered = take(x, tensor(pixels, table), axis);
  for (std::int64_t later = axis + 1; later < x.ndim(); ++later) {
    table.push_back(1);
  }
  return sum(std::move(gathered) * tensor(weights, table, x.dtype()), axis);
}

Tensor resized(std::string_view op, const Tensor& x, const Shape& shape, const Sampling& sampling) {
  const Shape from = x.shape();
  std::vector<std::int64_t> axes;
  for (std::int64_t axis = 0; axis < x.ndim(); ++axis) {
    if (shape[axis] < 0 || (from[axis] == 0 && shape[axis] > 0)) {
      fail<ShapeError>(op, ": an image of shape ", from, " cannot become ", shape,
                       "; no size may be negative, and an empty axis must stay so");
    }
    if (shape[axis] != from[axis]) {
      axes.push_back(axis);
    }
  }
  const DefaultDevice beside_x(x.device());
  const DType dtype = sampling.kernel == nullptr ? x.dtype() : floating_dtype(x.dtype());
  if (checked_size(op, shape) == 0) {
    return zeros(shape, dtype);
  }
  // The axes that shrink come first, so no step is larger than both the image and the result.
  // An inner axis has the shortest runs to copy, so it is enlarged while the image is still small.
  std::ranges::reverse(std::ranges::stable_partition(
      axes, [&](std::int64_t axis) { return shape[axis] < from[axis]; }));
  Tensor y = sampling.kernel == nullptr ? x : x.astype(working_dtype(dtype));
  for (const std::int64_t axis : axes) {
    y = sampling.kernel == nullptr ? nearest_along(y, axis, shape[axis], sampling.rounds_down)
                                   : filtered_along(y, axis, shape[axis], sampling);
  }
  return y.astype(dtype);
}

const Kernel* kernel_of(image::Method method) {
  switch (method) {
    case image::Method::linear:
      return &kTriangle;
    case image::Method::cubic:
      return &kPillowCubic;
    case image::Method::lanczos3:
      return &kLanczos<3>;
    case image::Method::lanczos5:
      return &kLanczos<5>;
    default:
      return nullptr;
  }
}

const Kernel* kernel_of(const InterpolateOptions& options) {
  if (options.mode == Interpolation::cubic) {
    return options.antialias ? &kPillowCubic : &kSharpCubic;
  }
  return options.mode == Interpolation::linear ? &kTriangle : nullptr;
}

}  // namespace
}  // namespace detail

using namespace detail;

Tensor image::resize(const Tensor& x, const Shape& shape, Method method,
                     const ResizeOptions& options) {
  constexpr std::string_view kOp = "image::resize";
  if (checked_sizes(kOp, x).size() != shape.size()) {
    fail<ShapeError>(kOp, ": an image of shape ", x.shape(), " cannot become ", shape,
                     "; give a size for every axis, the batch and the channels included");
  }
  return resized(kOp, x, shape, {.kernel = kernel_of(method), .antialias = options.antialias});
}

Tensor interpolate(const Tensor& x, const Shape& sizes, const InterpolateOptions& options) {
  constexpr std::string_view kOp = "interpolate";
  Shape shape = checked_sizes(kOp, x);
  if (sizes.empty() || sizes.size() >= shape.size()) {
    fail<ShapeError>(kOp, ": the sizes ", sizes, " do not fit an input of shape ", shape,
                     "; give one for each spatial axis of [..., spatial axes..., channels]");
  }
  if (is_nearest(options.mode) ? options.align_corners || options.antialias
                               : options.align_corners && options.antialias) {
    fail<ValueError>(kOp, ": choose at most one of align_corners and antialias, and only with ",
                     "the mode linear or cubic");
  }
  std::ranges::copy(sizes, shape.end() - 1 - std::ssize(sizes));
  return resized(kOp, x, shape,
                 {.kernel = kernel_of(options),
                  .rounds_down = options.mode == Interpolation::nearest,
                  .align_corners = options.align_corners,
                  .antialias = options.antialias,
                  .repeats_edges = !options.antialias});
}

}  // namespace tendril
