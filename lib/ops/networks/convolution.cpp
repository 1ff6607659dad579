// Note [The three sides of a convolution]
// The sum of y * conv(x, w) is linear in each of x, w and y. Its derivative by any one of them is a
// function of the other two, and these three functions are each other's derivatives, to any order.
// So they are one primitive, whose parameter is the side that it gives:
//
//   input    x [batch, height, width, groups, in]
//   weights  w [window height, window width, in, groups, out]
//   output   y [batch, rows, columns, groups, out]

#include <algorithm>
#include <vector>

#include "core/gpu.hpp"
#include "core/registered_kernels.hpp"
#include "core/transfer.hpp"
#include "cpu/networks/convolution_library.hpp"
#include "ops/family.hpp"
#include "ops/layout/slice.hpp"
#include "ops/networks/windows.hpp"
#include "ops/structural_zeros.hpp"

namespace tendril {
namespace detail {
namespace {

using backend::WindowAttributes;
using cpu::kInputSide;
using cpu::kOutputSide;
using cpu::kWeightsSide;
using Side = std::size_t;
using Sides = std::array<Tensor, 3>;

constexpr int kGroupsAxis = 3;

/// `kSharedAxis[a][b]` is the axis of side a that side b has too, and the third side lacks.
constexpr int kSharedAxis[3][3] = {{kGroupsAxis, 4, 0}, {2, kGroupsAxis, 4}, {0, 4, kGroupsAxis}};

// The general path copies every window, so it takes as many images at a time as fill this.
constexpr std::int64_t kPatchElements = std::int64_t{1} << 22;
// A GPU needs more at a time to be busy.
constexpr std::int64_t kDevicePatchElements = std::int64_t{1} << 26;

/// The side that a primitive's input is.
constexpr Side side_of(std::size_t input, Side result) {
  return input < result ? input : input + 1;
}

/// The side `result`, from the other two.
Tensor convolve(Side result, const Sides& sides, const WindowAttributes& windows);

Shape result_shape(Side result, const Call& call) {
  const auto& windows = call.attributes.as<WindowAttributes>();
  Shape shape =
      result == kWeightsSide
          ? joined({windows.window, Shape{0, 0, 0}})
          : joined({Shape{0}, result == kInputSide ? windows.image : window_counts(windows),
                    Shape{0, 0}});
  shape[kGroupsAxis] = backend::sizes(call[0])[kGroupsAxis];
  for (const std::size_t input : {0U, 1U}) {
    const Side side = side_of(input, result);
    shape[kSharedAxis[result][side]] = backend::sizes(call[input])[kSharedAxis[side][result]];
  }
  return shape;
}

/// The sides as one matrix for each group, whose product is the convolution.
Tensor input_matrices(const Tensor& x, const WindowAttributes& windows) {
  const Shape shape = x.shape();
  const Tensor patches =
      cut_windows(reshape(x, {shape[0], shape[1], shape[2], shape[3] * shape[4]}), windows);
  const Sizes places = backend::sizes(patches).first(5);
  return reshape(moveaxis(reshape(patches, joined({places, Sizes(shape).last(2)})), 5, 0),
                 {shape[3], product(places.first(3)), -1});
}

Tensor side_matrices(const Tensor& side) {
  const Sizes shape = backend::sizes(side);
  return swapaxes(reshape(side, {-1, shape[3], shape[4]}), 0, 1);
}

/// Requires sides that are not empty.
Tensor convolve_by_matmul(Side result, const Tensor& a, const Tensor& b, const Shape& shape,
                          const WindowAttributes& windows) {
  if (result == kInputSide) {
    const Tensor rows = matmul(side_matrices(b), matrix_transpose(side_matrices(a)));
    const Shape places = joined({backend::sizes(b).first(3), windows.window});
    const Tensor patches =
        moveaxis(reshape(rows, joined({Shape{shape[3]}, places, Shape{-1}})), 0, 5);
    const Tensor terms =
        reshape(patches, joined({places, Shape{-1}})).astype(working_dtype(a.dtype()));
    return reshape(add_windows(terms, windows), shape).astype(a.dtype());
  }
  const Tensor patches = input_matrices(a, windows);
  const Tensor rows =
      matmul(result == kWeightsSide ? matrix_transpose(patches) : patches, side_matrices(b));
  return reshape(swapaxes(rows, 0, 1), shape);
}

template <Side Result>
void convolution_definition(const Call& call, std::span<Tensor> outputs) {
  const auto& windows = call.attributes.as<WindowAttributes>();
  Shape shape = result_shape(Result, call);
  if (checked_size(call.primitive.name, shape) == 0 || call[0].size() == 0 || call[1].size() == 0) {
    outputs[0] = backend::zeros({shape, call[0].dtype(), call[0].device()});
    return;
  }
  const Shape input = Result == kInputSide ? shape : call[0].shape();
  const std::int64_t per_image = checked_size(
      call.primitive.name, joined({window_counts(windows), windows.window, Sizes(input).last(2)}));
  const std::int64_t room =
      call[0].device() == tendril::cpu ? kPatchElements : kDevicePatchElements;
  const std::int64_t step = std::max<std::int64_t>(room / per_image, 1);
  std::vector<Tensor> parts;
  for (std::int64_t first = 0; first < input[0]; first += step) {
    const std::int64_t count = std::min(step, input[0] - first);
    const auto part_of = [&](std::size_t i) {
      return side_of(i, Result) == kWeightsSide ? call[i] : slice_along(call[i], 0, first, count);
    };
    shape[0] = Result == kWeightsSide ? shape[0] : count;
    Tensor part = convolve_by_matmul(Result, part_of(0), part_of(1), shape, windows);
    if (Result == kWeightsSide && !parts.empty()) {
      const DType sum_dtype = working_dtype(part.dtype());
      parts[0] = parts[0].astype(sum_dtype) + std::move(part);
    } else {
      parts.push_back(std::move(part));
    }
  }
  outputs[0] = parts.size() == 1 ? parts[0].astype(call[0].dtype()) : concat(parts);
}

/// Undefined where the library is absent, has no kernel, or would be slower than the definition.
template <Side Result>
Tensor convolve_in_library(const Call& call) {
  const auto& windows = call.attributes.as<WindowAttributes>();
  if (call[0].dtype() != float32 || call[0].device() != tendril::cpu ||
      call[1].device() != tendril::cpu || has_registered_cpu_kernel(call.primitive)) {
    return {};
  }
  std::array<Shape, 3> shapes;
  shapes[Result] = result_shape(Result, call);
  shapes[side_of(0, Result)] = call[0].shape();
  shapes[side_of(1, Result)] = call[1].shape();
  checked_size(call.primitive.name, shapes[Result]);
  if (!cpu::suits_library(shapes, windows)) {
    return {};
  }
  Sides sides;
  sides[Result] = allocate(call.primitive.name, shapes[Result], float32);
  sides[side_of(0, Result)] = dense_host_array(call[0]);
  sides[side_of(1, Result)] = dense_host_array(call[1]);
  const std::array views{view_of(sides[0]), view_of(sides[1]), view_of(sides[2])};
  return cpu::convolve_in_library(Result, views, windows) ? sides[Result] : Tensor();
}

template <Side Result>
void convolution_jvp(Forward& rule) {
  Tensor total;
  for (const std::size_t input : {0U, 1U}) {
    if (rule.tangent(input).defined()) {
      Sides sides;
      sides[side_of(input, Result)] = rule.tangent(input);
      sides[side_of(1 - input, Result)] = rule.input(1 - input);
      Tensor term = convolve(Result, sides, rule.call().attributes.as<WindowAttributes>());
      total = total.defined() ? std::move(total) + std::move(term) : std::move(term);
    }
  }
  rule.set_tangent(0, std::move(total));
}

template <Side Result>
void convolution_vjp(Backward& rule) {
  for (const std::size_t input : {0U, 1U}) {
    if (rule.needs(input)) {
      Sides sides;
      sides[Result] = rule.cotangent();
      sides[side_of(1 - input, Result)] = rule.input(1 - input);
      rule.add_cotangent(
          input, convolve(side_of(input, Result), sides, rule.attributes().as<WindowAttributes>()));
    }
  }
}

/// The batch joins the axis that just the batched inputs share with the result.
template <Side Result>
void convolution_batch(Batch& rule) {
  const bool both = rule.batched(0) && rule.batched(1);
  Sides sides;
  int result_axis = 0;
  std::int64_t example_size = 0;
  for (const std::size_t input : {0U, 1U}) {
    const Side side = side_of(input, Result);
    sides[side] = rule.input(input);
    if (rule.batched(input)) {
      const int axis = both ? kGroupsAxis : kSharedAxis[side][Result];
      result_axis = both ? kGroupsAxis : kSharedAxis[Result][side];
      Shape merged = rule.example_sizes(input);
      example_size = merged[axis];
      merged[axis] *= rule.size();
      sides[side] = reshape(moveaxis(sides[side], 0, axis), merged);
    }
  }
  const Tensor all = convolve(Result, sides, rule.call().attributes.as<WindowAttributes>());
  const Sizes shape = backend::sizes(all);
  const Shape apart = joined(
      {shape.first(result_axis), Shape{rule.size(), example_size}, shape.subspan(result_axis + 1)});
  rule.set_output(0, moveaxis(reshape(all, apart), result_axis, 0));
}

constexpr std::array<std::string_view, 3> kNames{"conv_input", "conv_weights", "conv"};

template <Side Result>
constexpr Primitive kConvolution{
    .name = kNames[Result],
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          outputs[0].shape = result_shape(Result, call);
          outputs[0].dtype = call[0].dtype();
        },
    .definition = convolution_definition<Result>,
    .shortcut = convolve_in_library<Result>,
    .jvp = convolution_jvp<Result>,
    .vjp = convolution_vjp<Result>,
    .batch = convolution_batch<Result>,
    .residuals = {{{.inputs = 0b10}, {.inputs = 0b01}}},
    .sparse = bilinear_sparse,
};

Tensor convolve(Side result, const Sides& sides, const WindowAttributes& windows) {
  return dispatch(*convolution_primitives()[result],
                  {sides[side_of(0, result)], sides[side_of(1, result)]}, windows);
}

/// A user's call. The plain convolution is the one without `output_padding`.
Tensor convolve_images(std::string_view op, std::size_t rank, const Tensor& x,
                       const Tensor& weights, const ConvOptions& options,
                       const Shape* output_padding = nullptr) {
  const bool transposed = output_padding != nullptr;
  const Images images(op, x, rank);
  const Sizes filter = checked_sizes(op, weights);
  const std::int64_t groups = options.groups;
  if (groups < 1) {
    fail<ValueError>(op, ": groups must be at least 1, not ", groups);
  }
  if (filter.size() != rank + 2 || filter.back() % groups != 0 || images.channels % groups != 0 ||
      images.channels / groups != (transposed ? filter.back() / groups : filter[rank])) {
    fail<ShapeError>(op, ": an input of shape ", x.shape(), " and weights of shape ", Shape(filter),
                     " do not fit with groups = ", groups, "; the input is [..., ",
                     rank == 1 ? "length" : "height, width", ", in], the weights are [",
                     rank == 1 ? "window, " : "window height, window width, ",
                     transposed ? "out / groups, in" : "in / groups, out",
                     "], and groups divides both in and out");
  }
  const Shape window = filter.first(rank);
  const WindowRequest request{op, rank, window, options.stride, options.dilation, options.padding};
  const WindowAttributes windows = transposed
                                       ? windows_giving(request, images.size, *output_padding)
                                       : windows_over(request, images.size);
  const Shape size = transposed ? windows.image : window_counts(windows);
  const std::int64_t per_group = transposed ? filter[rank] : filter.back() / groups;
  checked_size(op, joined({images.batch, size, Shape{groups, per_group}}));

  const DType dtype = tendril::result_type(x.dtype(), weights.dtype());
  // A GPU's products of half types add in float32 by themselves, on its tensor cores.
  const DType working = dtype == bool_ ? int64 : is_gpu(x.device()) ? dtype : working_dtype(dtype);
  Sides sides;
  sides[transposed ? kOutputSide : kInputSide] = reshape(
      promoted(op, x, working),
      {product(images.batch), images.size[0], images.size[1], groups, images.channels / groups});
  sides[kWeightsSide] =
      reshape(promoted(op, weights, working),
              {windows.window[0], windows.window[1], filter[rank], groups, filter.back() / groups});
  const Tensor result = convolve(transposed ? kInputSide : kOutputSide, sides, windows);
  return reshape(result, images.result_shape(size, groups * per_group)).astype(dtype);
}

Tensor convolve_transposed(std::string_view op, std::size_t rank, const Tensor& x,
                           const Tensor& weights, const ConvTransposeOptions& options) {
  return convolve_images(op, rank, x, weights,
                         {options.stride, options.padding, options.dilation, options.groups},
                         &options.output_padding);
}

}  // namespace

/// By side.
PrimitiveList convolution_primitives() {
  return list_primitives<kConvolution<kInputSide>, kConvolution<kWeightsSide>,
                         kConvolution<kOutputSide>>();
}

}  // namespace detail

Tensor conv1d(const Tensor& x, const Tensor& weights, const ConvOptions& options) {
  return detail::convolve_images("conv1d", 1, x, weights, options);
}

Tensor conv2d(const Tensor& x, const Tensor& weights, const ConvOptions& options) {
  return detail::convolve_images("conv2d", 2, x, weights, options);
}

Tensor conv_transpose1d(const Tensor& x, const Tensor& weights,
                        const ConvTransposeOptions& options) {
  return detail::convolve_transposed("conv_transpose1d", 1, x, weights, options);
}

Tensor conv_transpose2d(const Tensor& x, const Tensor& weights,
                        const ConvTransposeOptions& options) {
  return detail::convolve_transposed("conv_transpose2d", 2, x, weights, options);
}

}  // namespace tendril
