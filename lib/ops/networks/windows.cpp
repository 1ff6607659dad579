#include "ops/networks/windows.hpp"

#include <algorithm>

#include "ops/creation/creation.hpp"
#include "ops/family.hpp"
#include "ops/layout/slice.hpp"
#include "ops/structural_zeros.hpp"

namespace tendril::detail {
namespace {

using backend::SliceAttributes;
using backend::WindowAttributes;

// A handful of lengths below this add up without overflow.
constexpr std::int64_t kLongest = std::int64_t{1} << 60;

/// The user's sizes along the spatial axes, without a signal's height of 1.
Shape spatial(const Shape& both, std::size_t rank) { return Sizes(both).last(rank); }

/// An option for the height and the width. A signal's height gets `least`.
Shape for_each_axis(const WindowRequest& request, std::string_view name, const Shape& given,
                    std::int64_t least) {
  if (given.size() != 1 && given.size() != request.rank) {
    fail<ValueError>(request.op, ": the ", name, " ", given,
                     " needs one number, or one for each of ", request.rank, " spatial axes");
  }
  if (std::ranges::min(given) < least || std::ranges::max(given) > kLongest) {
    fail<ValueError>(request.op, ": the ", name, " ", given, " must lie between ", least,
                     " and 2^60");
  }
  return {request.rank == 1 ? least : given[0], given[-1]};
}

/// The length that `count` elements cover when they lie `step` apart.
std::int64_t covered(std::int64_t count, std::int64_t step) { return (count - 1) * step + 1; }

void check_covered(std::string_view op, std::int64_t count, std::int64_t step) {
  if (count - 1 > kLongest / step) {
    fail<ShapeError>(op, ": ", count, " elements that lie ", step, " apart overflow a size");
  }
}

std::int64_t reach(const WindowAttributes& windows, int axis) {
  return covered(windows.window[axis], windows.dilation[axis]);
}

std::int64_t padded_size(const WindowAttributes& windows, int axis) {
  return windows.before[axis] + windows.image[axis] + windows.after[axis];
}

/// All but the image's size, and the padding that depends on it.
WindowAttributes checked_options(const WindowRequest& request) {
  WindowAttributes windows{.image = {0, 0},
                           .window = for_each_axis(request, "window", request.window, 1),
                           .stride = for_each_axis(request, "stride", request.stride, 1),
                           .dilation = for_each_axis(request, "dilation", request.dilation, 1)};
  for (const int axis : {0, 1}) {
    check_covered(request.op, windows.window[axis], windows.dilation[axis]);
  }
  Shape before;
  Shape after;
  for (const Shape& ends : request.padding.by_axis()) {
    if (ends.empty() || ends.size() > 2) {
      fail<ValueError>(request.op, ": the padding of one axis is a number or {before, after}, not ",
                       ends);
    }
    before.push_back(ends[0]);
    after.push_back(ends[-1]);
  }
  windows.before = for_each_axis(request, "padding", before.empty() ? Shape{0} : before, 0);
  windows.after = for_each_axis(request, "padding", after.empty() ? Shape{0} : after, 0);
  return windows;
}

void pad_to_keep_size(WindowAttributes& windows, int axis) {
  const std::int64_t last_start =
      (windows.image[axis] - 1) / windows.stride[axis] * windows.stride[axis];
  const std::int64_t missing =
      std::max<std::int64_t>(last_start + reach(windows, axis) - windows.image[axis], 0);
  windows.before[axis] = missing / 2;
  windows.after[axis] = missing - missing / 2;
}

/// Where the images lie within the padded ones.
SliceAttributes interior(Sizes padded, const WindowAttributes& windows) {
  SliceAttributes slice = whole_slice(padded);
  for (const int axis : {0, 1}) {
    slice.starts[axis - 3] = windows.before[axis];
    slice.counts[axis - 3] = windows.image[axis];
  }
  return slice;
}

Shape padded_shape(Sizes batch, const WindowAttributes& windows, std::int64_t channels) {
  return joined({batch, Shape{padded_size(windows, 0), padded_size(windows, 1), channels}});
}

Shape patches_shape(Sizes padded, const WindowAttributes& windows) {
  return joined(
      {padded.first(padded.size() - 3), window_counts(windows), windows.window, padded.last(1)});
}

/// Adds up the patches along one spatial axis. The axis that counts the windows takes the padded
/// size, and the one within a window is left with size 1.
Tensor add_along(Tensor patches, const WindowAttributes& windows, int axis) {
  const std::size_t outer = backend::sizes(patches).size() - 5 + static_cast<std::size_t>(axis);
  const std::size_t inner = outer + 2;
  std::int64_t outer_step = windows.stride[axis];
  std::int64_t inner_step = windows.dilation[axis];
  // The two axes play the same part, so the loop may run over the shorter.
  if (backend::sizes(patches)[inner] > backend::sizes(patches)[outer]) {
    patches = swapaxes(patches, outer, inner);
    std::swap(outer_step, inner_step);
  }
  const std::int64_t passes = backend::sizes(patches)[inner];
  const bool overlapping = covered(passes, inner_step) > outer_step;

  Spec spec = backend::spec_of(patches);
  spec.shape[inner] = 1;
  SliceAttributes slice = whole_slice(spec.shape);
  slice.steps[outer] = slice.counts[outer] > 1 ? outer_step : 1;
  spec.shape[outer] = padded_size(windows, axis);
  Tensor total = structural_zeros(spec);
  for (std::int64_t pass = 0; pass < passes && total.size() > 0; ++pass) {
    slice.starts[outer] = pass * inner_step;
    total = update_slice(overlapping && pass > 0 ? Update::add : Update::set, std::move(total),
                         slice_along(patches, inner, pass, 1), slice);
  }
  return total;
}

Tensor add_to_padded(const Tensor& patches, const WindowAttributes& windows) {
  const Sizes shape = backend::sizes(patches);
  return reshape(add_along(add_along(patches, windows, 0), windows, 1),
                 padded_shape(shape.first(shape.size() - 5), windows, shape.back()));
}

Tensor view_windows(const Call& call) {
  const auto& windows = call.attributes.as<WindowAttributes>();
  const Sizes from = backend::strides(call[0]);
  const Shape shape = patches_shape(backend::sizes(call[0]), windows);
  Shape strides = joined({from.first(from.size() - 1), from.last(3)});
  for (const int axis : {0, 1}) {
    // A step that is never taken may be large enough to overflow.
    strides[axis - 5] *= shape[axis - 5] > 1 ? windows.stride[axis] : 1;
    strides[axis - 3] *= shape[axis - 3] > 1 ? windows.dilation[axis] : 1;
  }
  return make_view(call[0], shape, strides);
}

/// Its input is padded already.
constexpr Primitive kWindows{
    .name = "windows",
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          outputs[0].shape =
              patches_shape(backend::sizes(call[0]), call.attributes.as<WindowAttributes>());
          outputs[0].dtype = call[0].dtype();
        },
    .shortcut = view_windows,
    .jvp = backend::linear_jvp,
    .vjp =
        [](Backward& rule) {
          rule.add_cotangent(
              0, add_to_padded(rule.cotangent(), rule.attributes().as<WindowAttributes>()));
        },
    .batch =
        [](Batch& rule) {
          const auto& windows = rule.call().attributes.as<WindowAttributes>();
          checked_size("vmap", patches_shape(backend::sizes(rule.input(0)), windows));
          backend::broadcasting_batch(rule);
        },
    .kind = PrimitiveKind::view,
};

}  // namespace

PrimitiveList window_primitives() { return list_primitives<kWindows>(); }

Images::Images(std::string_view op, const Tensor& x, std::size_t spatial_rank)
    : rank(spatial_rank) {
  const Sizes shape = checked_sizes(op, x);
  if (shape.size() <= rank) {
    fail<ShapeError>(op, ": the input has shape ", Shape(shape), ", but must be [..., ",
                     rank == 1 ? "length" : "height, width", ", channels]");
  }
  batch = shape.first(shape.size() - rank - 1);
  size = Shape{rank == 1 ? 1 : shape[shape.size() - 3], shape[shape.size() - 2]};
  channels = shape.back();
}

Shape Images::result_shape(const Shape& new_size, std::int64_t new_channels) const {
  return joined({batch, spatial(new_size, rank), Shape{new_channels}});
}

WindowAttributes windows_over(const WindowRequest& request, const Shape& size) {
  WindowAttributes windows = checked_options(request);
  windows.image = size;
  for (const int axis : {0, 1}) {
    check_covered(request.op, size[axis], 1);
    if (request.padding.is_same() && size[axis] > 0) {
      pad_to_keep_size(windows, axis);
    }
    if (reach(windows, axis) > padded_size(windows, axis)) {
      fail<ShapeError>(request.op, ": a window of ", spatial(windows.window, request.rank),
                       " with dilation ", spatial(windows.dilation, request.rank),
                       " does not fit in spatial sizes ", spatial(size, request.rank),
                       " and their padding; the channels are the input's last axis");
    }
  }
  return windows;
}

WindowAttributes windows_giving(const WindowRequest& request, const Shape& counts,
                                const Shape& extra) {
  WindowAttributes windows = checked_options(request);
  const Shape longer = for_each_axis(request, "output_padding", extra, 0);
  for (const int axis : {0, 1}) {
    const std::int64_t stride = windows.stride[axis];
    if (longer[axis] >= (request.padding.is_same() ? 1 : stride)) {
      fail<ValueError>(request.op, ": the output_padding ", extra, " must be less than the stride ",
                       request.stride, ", and 0 with Padding::same()");
    }
    check_covered(request.op, counts[axis], stride);
    if (request.padding.is_same()) {
      windows.image[axis] = counts[axis] * stride;
      pad_to_keep_size(windows, axis);
    } else {
      windows.image[axis] = (counts[axis] - 1) * stride + reach(windows, axis) + longer[axis] -
                            windows.before[axis] - windows.after[axis];
    }
    if (counts[axis] == 0 || windows.image[axis] < 0) {
      fail<ShapeError>(request.op, ": no convolution with a window of ",
                       spatial(windows.window, request.rank),
                       " and this padding gives spatial sizes ", spatial(counts, request.rank),
                       "; use less padding or a larger input");
    }
  }
  return windows;
}

Shape window_counts(const WindowAttributes& windows) {
  Shape counts;
  for (const int axis : {0, 1}) {
    counts.push_back((padded_size(windows, axis) - reach(windows, axis)) / windows.stride[axis] +
                     1);
  }
  return counts;
}

Tensor cut_windows(const Tensor& images, const WindowAttributes& windows, Scalar fill) {
  const Sizes shape = backend::sizes(images);
  const Shape padded = padded_shape(shape.first(shape.size() - 3), windows, shape.back());
  checked_size(kWindows.name, padded);
  checked_size(kWindows.name, patches_shape(padded, windows));
  if (same_sizes(padded, shape)) {
    return dispatch(kWindows, {images}, windows);
  }
  return dispatch(kWindows,
                  {update_slice(Update::set, filled_like(images, padded, fill), images,
                                interior(padded, windows))},
                  windows);
}

Tensor add_windows(const Tensor& patches, const WindowAttributes& windows) {
  const Tensor padded = add_to_padded(patches, windows);
  return slice_of(padded, interior(backend::sizes(padded), windows));
}

}  // namespace tendril::detail
