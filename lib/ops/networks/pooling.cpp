// Pooling reduces a view of the windows, [..., window height, window width, channels].

#include <algorithm>
#include <cmath>

#include "core/transfer.hpp"
#include "cpu/networks/channels.hpp"
#include "ops/creation/creation.hpp"
#include "ops/family.hpp"
#include "ops/networks/windows.hpp"
#include "ops/structural_zeros.hpp"

namespace tendril {
namespace detail {
namespace {

AxisSet window_axes(Sizes patches) { return {std::uint64_t{0b11} << (patches.size() - 3)}; }

/// True at the first maximum of each window.
Tensor winners(const Tensor& patches) {
  const Sizes shape = backend::sizes(patches);
  const std::int64_t area = reduced_count(shape, window_axes(shape));
  const Tensor flat =
      reshape(patches, joined({shape.first(shape.size() - 3), Shape{area, shape.back()}}));
  return reshape(argmax(flat, -2, keepdims) == leading_iota(area, 2, patches.device()), shape);
}

/// It differs from `max` in its derivative alone, where ties do not share.
constexpr Primitive kWindowMax{
    .name = "window_max",
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          const Sizes shape = backend::sizes(call[0]);
          outputs[0].shape = reduced_shape(shape, window_axes(shape), false);
          outputs[0].dtype = call[0].dtype();
        },
    .definition = [](const Call& call,
                     std::span<Tensor> outputs) { outputs[0] = max(call[0], {-3, -2}); },
    .jvp =
        [](Forward& rule) {
          rule.set_tangent(0, sum(selected(winners(rule.input(0)), rule.tangent(0)), {-3, -2}));
        },
    .vjp =
        [](Backward& rule) {
          rule.add_cotangent(
              0, selected(winners(rule.input(0)), expand_dims(rule.cotangent(), {-3, -2})));
        },
    .batch = backend::broadcasting_batch,
    .residuals = always({.inputs = 1}),
    .selects = true,
};

const backend::WindowAttributes& windows_of(const Call& call) {
  return call.attributes.as<backend::WindowAttributes>();
}

Tensor added_to_winners(const Tensor& images, const Tensor& cotangent,
                        const backend::WindowAttributes& windows) {
  const Tensor chosen = winners(cut_windows(images, windows, -INFINITY));
  return add_windows(selected(chosen, expand_dims(cotangent, {-3, -2})), windows);
}

/// From (images, cotangent) to the cotangent of the images.
constexpr Primitive kMaxPoolBackward{
    .name = "max_pool_backward",
    .infer = infer_like_input,
    .kernel =
        [](const Call& call, std::span<Tensor> outputs) {
          const Tensor images = dense_host_array(call[0]);
          const Tensor cotangent = dense_host_array(call[1]);
          cpu::max_pool_backward(view_of(outputs[0]), view_of(images), view_of(cotangent),
                                 windows_of(call));
        },
    .definition =
        [](const Call& call, std::span<Tensor> outputs) {
          outputs[0] = added_to_winners(call[0], call[1], windows_of(call));
        },
};

/// `kWindowMax` of the windows of images that `suits_kernel`, in one pass and without them.
constexpr Primitive kMaxPool{
    .name = "max_pool",
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          const Sizes shape = backend::sizes(call[0]);
          outputs[0].shape =
              joined({shape.first(1), window_counts(windows_of(call)), shape.last(1)});
          outputs[0].dtype = call[0].dtype();
        },
    .kernel =
        [](const Call& call, std::span<Tensor> outputs) {
          const Tensor images = dense_host_array(call[0]);
          cpu::max_pool(view_of(outputs[0]), view_of(images), windows_of(call));
        },
    .definition =
        [](const Call& call, std::span<Tensor> outputs) {
          outputs[0] = dispatch(kWindowMax, {cut_windows(call[0], windows_of(call), -INFINITY)});
        },
    .vjp =
        [](Backward& rule) {
          const auto& windows = rule.attributes().as<backend::WindowAttributes>();
          rule.add_cotangent(
              0, is_tracking_zeros()
                     ? added_to_winners(rule.input(0), rule.cotangent(), windows)
                     : dispatch(kMaxPoolBackward, {rule.input(0), rule.cotangent()}, windows));
        },
    .residuals = always({.inputs = 1}),
    .selects = true,
};

/// Padding no longer than the images keeps the kernel's offsets from overflowing.
bool suits_kernel(const Tensor& images, const backend::WindowAttributes& windows) {
  const auto is_modest = [&](int axis) {
    return std::max(windows.before[axis], windows.after[axis]) <= windows.image[axis];
  };
  return (images.dtype() == float32 || images.dtype() == float64) && images.size() > 0 &&
         is_modest(0) && is_modest(1) && product(window_counts(windows)) > 0;
}

Scalar lowest_value(DType dtype) {
  if (is_floating(dtype)) {
    return -INFINITY;
  }
  return dtype == bool_ ? 0 : iinfo(dtype).min;
}

template <class Options>
backend::WindowAttributes pool_windows(std::string_view op, const Images& images,
                                       const Shape& window, const Options& options) {
  const Shape& stride = options.stride.empty() ? window : options.stride;
  return windows_over({op, images.rank, window, stride, options.dilation, options.padding},
                      images.size);
}

Tensor as_batch(const Tensor& x, const Images& images) {
  return reshape(x, {product(images.batch), images.size[0], images.size[1], images.channels});
}

Tensor max_pool(std::string_view op, std::size_t rank, const Tensor& x, const Shape& window,
                const MaxPoolOptions& options) {
  const Images images(op, x, rank);
  const auto windows = pool_windows(op, images, window, options);
  const Tensor batch = as_batch(x, images);
  const Tensor pooled =
      suits_kernel(batch, windows)
          ? dispatch(kMaxPool, {batch}, windows)
          : dispatch(kWindowMax, {cut_windows(batch, windows, lowest_value(x.dtype()))});
  return reshape(pooled, images.result_shape(window_counts(windows), images.channels));
}

Tensor avg_pool(std::string_view op, std::size_t rank, const Tensor& x, const Shape& window,
                const AvgPoolOptions& options) {
  const Images images(op, x, rank);
  const auto windows = pool_windows(op, images, window, options);
  const DType dtype = floating_dtype(x.dtype());
  const DType working = working_dtype(dtype);
  Tensor means = mean(cut_windows(as_batch(x, images).astype(working), windows), {-3, -2});
  if (!options.count_include_pad) {
    const Tensor present = filled({{images.size[0], images.size[1], 1}, 1, working, x.device()});
    means /= mean(cut_windows(present, windows), {-3, -2});
  }
  return reshape(means.astype(dtype), images.result_shape(window_counts(windows), images.channels));
}

}  // namespace

PrimitiveList pooling_primitives() {
  return list_primitives<kWindowMax, kMaxPool, kMaxPoolBackward>();
}

}  // namespace detail

Tensor max_pool1d(const Tensor& x, const Shape& window, const MaxPoolOptions& options) {
  return detail::max_pool("max_pool1d", 1, x, window, options);
}

Tensor max_pool2d(const Tensor& x, const Shape& window, const MaxPoolOptions& options) {
  return detail::max_pool("max_pool2d", 2, x, window, options);
}

Tensor avg_pool1d(const Tensor& x, const Shape& window, const AvgPoolOptions& options) {
  return detail::avg_pool("avg_pool1d", 1, x, window, options);
}

Tensor avg_pool2d(const Tensor& x, const Shape& window, const AvgPoolOptions& options) {
  return detail::avg_pool("avg_pool2d", 2, x, window, options);
}

}  // namespace tendril
