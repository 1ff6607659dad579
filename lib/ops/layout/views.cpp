// Ops that rearrange axes without moving elements. They need no kernel on any device.

#include <algorithm>

#include "lowering/rules.hpp"
#include "ops/family.hpp"
#include "ops/structural_zeros.hpp"

namespace tendril {
namespace detail {
namespace {

struct ShapeAttributes {
  Shape shape;
  bool operator==(const ShapeAttributes&) const = default;
};

struct TransposeAttributes {
  Shape axes;
  bool operator==(const TransposeAttributes&) const = default;
};

const Shape& target_of(const Call& call) { return call.attributes.as<ShapeAttributes>().shape; }

void infer_target(const Call& call, std::span<Spec> outputs) {
  outputs[0].shape = target_of(call);
  outputs[0].dtype = call[0].dtype();
}

/// The strides that show the elements of a non-empty array as `shape`, if there are any.
std::optional<Shape> reshaped_strides(const ArrayHeader& array, Sizes shape) {
  Shape strides = repeated(shape.size(), 0);
  int from = array.rank;
  // A run of source axes that steps evenly through memory, of which `left` elements are unused.
  std::int64_t left = 1;
  std::int64_t stride = 0;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    while (left % shape[axis] != 0) {
      --from;
      if (left == 1) {
        stride = array.strides()[from];
      } else if (array.shape[from] != 1 && array.strides()[from] != stride * left) {
        return {};
      }
      left *= array.shape[from];
    }
    strides[axis] = stride;
    stride *= shape[axis];
    left /= shape[axis];
  }
  return strides;
}

constexpr Primitive kReshape{
    .name = "reshape",
    .infer = infer_target,
    .shortcut =
        [](const Call& call) {
          const Shape& shape = target_of(call);
          if (array_of(call[0]).has(Header::kDense)) {
            return make_dense_view(call[0], shape);
          }
          if (const std::optional<Shape> strides = reshaped_strides(array_of(call[0]), shape)) {
            return make_view(call[0], shape, *strides);
          }
          return make_dense_view(contiguous(call[0]), shape);
        },
    .jvp = backend::linear_jvp,
    .vjp =
        [](Backward& rule) {
          rule.add_cotangent(0, reshape(rule.cotangent(), rule.input_sizes(0)));
        },
    .batch =
        [](Batch& rule) {
          rule.set_output(
              0, reshape(rule.input(0), with_leading(rule.size(), target_of(rule.call()))));
        },
    .kind = PrimitiveKind::view,
    .sparse = rearranging_sparse,
    .lower = lowering::lower_reshape,
};

constexpr Primitive kBroadcastTo{
    .name = "broadcast_to",
    .infer = infer_target,
    .shortcut =
        [](const Call& call) {
          const Shape& shape = target_of(call);
          const ArrayHeader& array = array_of(call[0]);
          Shape strides = repeated(shape.size() - array.rank, 0);
          for (int axis = 0; axis < array.rank; ++axis) {
            strides.push_back(array.shape[axis] == 1 ? 0 : array.strides()[axis]);
          }
          return make_view(call[0], shape, strides);
        },
    .jvp = backend::linear_jvp,
    .vjp =
        [](Backward& rule) {
          rule.add_cotangent(0, backend::sum_to_shape(rule.cotangent(), rule.input_sizes(0)));
        },
    .batch =
        [](Batch& rule) {
          const Shape& shape = target_of(rule.call());
          rule.set_output(0, broadcast_to(rule.aligned_input(0, shape.size()),
                                          with_leading(rule.size(), shape)));
        },
    .kind = PrimitiveKind::broadcast,
    .sparse = rearranging_sparse,
    .lower = lowering::lower_broadcast,
};

Shape permuted(const std::int64_t* values, const Call& call) {
  Shape result;
  for (const std::int64_t axis : call.attributes.as<TransposeAttributes>().axes) {
    result.push_back(values[axis]);
  }
  return result;
}

Tensor permute(const Tensor& x, const TransposeAttributes& attributes);

constexpr Primitive kTranspose{
    .name = "transpose",
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          outputs[0].shape = permuted(header_of(call[0]).shape, call);
          outputs[0].dtype = call[0].dtype();
        },
    .shortcut =
        [](const Call& call) {
          const ArrayHeader& array = array_of(call[0]);
          return make_view(call[0], permuted(array.shape, call), permuted(array.strides(), call));
        },
    .jvp = backend::linear_jvp,
    .vjp =
        [](Backward& rule) {
          const Shape& axes = rule.attributes().as<TransposeAttributes>().axes;
          TransposeAttributes inverse{axes};
          for (std::size_t axis = 0; axis < axes.size(); ++axis) {
            inverse.axes[axes[axis]] = static_cast<std::int64_t>(axis);
          }
          rule.add_cotangent(0, permute(rule.cotangent(), inverse));
        },
    .batch =
        [](Batch& rule) {
          TransposeAttributes batched{{0}};
          for (const std::int64_t axis : rule.call().attributes.as<TransposeAttributes>().axes) {
            batched.axes.push_back(axis + 1);
          }
          rule.set_output(0, permute(rule.input(0), batched));
        },
    .kind = PrimitiveKind::view,
    .sparse = rearranging_sparse,
    .lower =
        [](const lowering::Step& step) {
          lowering::lower_transpose(step, step.attributes.as<TransposeAttributes>().axes);
        },
};

Tensor permute(const Tensor& x, const TransposeAttributes& attributes) {
  return std::ranges::is_sorted(attributes.axes) ? x : dispatch(kTranspose, {x}, attributes);
}

Tensor checked_permute(std::string_view op, const Tensor& x, const Axes& axes) {
  const Sizes shape = checked_sizes(op, x);
  TransposeAttributes attributes{axes_in(checked_axes(op, axes, shape))};
  if (attributes.axes.size() != shape.size()) {
    fail<ShapeError>(op, ": the axes ", Shape(axes.list()), " must name each axis of shape ",
                     Shape(shape), " once");
  }
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    attributes.axes[axis] = static_cast<std::int64_t>(
        axes.all() ? shape.size() - 1 - axis : checked_axis(op, axes.list()[axis], shape));
  }
  return permute(x, attributes);
}

Tensor swap_axes(std::string_view op, const Tensor& x, std::int64_t first, std::int64_t second) {
  const Sizes shape = checked_sizes(op, x);
  TransposeAttributes attributes{axes_outside({}, shape.size())};
  std::swap(attributes.axes[checked_axis(op, first, shape)],
            attributes.axes[checked_axis(op, second, shape)]);
  return permute(x, attributes);
}

}  // namespace

PrimitiveList view_primitives() { return list_primitives<kReshape, kBroadcastTo, kTranspose>(); }

}  // namespace detail

using namespace detail;

Tensor reshape(const Tensor& x, const Shape& shape) {
  const Sizes from = checked_sizes("reshape", x);
  if (same_sizes(from, shape)) {
    return x;
  }
  const ShapeAttributes attributes{fitted_shape("reshape", shape, from)};
  return dispatch(kReshape, {x}, attributes);
}

Tensor broadcast_to(const Tensor& x, const Shape& shape) {
  const Sizes from = checked_sizes("broadcast_to", x);
  if (same_sizes(from, shape)) {
    return x;
  }
  checked_size("broadcast_to", shape);
  if (!broadcasts_to(from, shape)) {
    fail<ShapeError>("broadcast_to: shape ", Shape(from), " does not broadcast to ", shape,
                     "; counted from the back, each size must match or be 1");
  }
  return dispatch(kBroadcastTo, {x}, ShapeAttributes{shape});
}

Tensor transpose(const Tensor& x, const Axes& axes) {
  return checked_permute("transpose", x, axes);
}

Tensor permute_dims(const Tensor& x, const Axes& axes) {
  return checked_permute("permute_dims", x, axes);
}

Tensor matrix_transpose(const Tensor& x) { return swap_axes("matrix_transpose", x, -2, -1); }

Tensor swapaxes(const Tensor& x, Integer first, Integer second) {
  return swap_axes("swapaxes", x, first, second);
}

Tensor moveaxis(const Tensor& x, const Axes& source, const Axes& destination) {
  constexpr std::string_view kOp = "moveaxis";
  const Sizes shape = checked_sizes(kOp, x);
  if (source.all() || destination.all() || source.list().size() != destination.list().size()) {
    fail<ShapeError>("moveaxis: the source ", Shape(source.list()), " and the destination ",
                     Shape(destination.list()), " must list equally many axes");
  }
  const Shape staying = axes_outside(checked_axes(kOp, source, shape), shape.size());
  const Shape places = axes_outside(checked_axes(kOp, destination, shape), shape.size());
  TransposeAttributes attributes{shape};
  for (std::size_t i = 0; i < staying.size(); ++i) {
    attributes.axes[places[i]] = staying[i];
  }
  for (std::size_t i = 0; i < source.list().size(); ++i) {
    attributes.axes[destination.list()[i]] =
        static_cast<std::int64_t>(checked_axis(kOp, source.list()[i], shape));
  }
  return permute(x, attributes);
}

Tensor expand_dims(const Tensor& x, const Axes& axes) {
  const Sizes from = checked_sizes("expand_dims", x);
  if (axes.all()) {
    fail<ShapeError>("expand_dims: name the positions of the new axes");
  }
  const AxisSet added = checked_axes("expand_dims", axes, from, axes.list().size());
  Shape shape;
  std::size_t next = 0;
  while (shape.size() < from.size() + axes.list().size()) {
    shape.push_back(added.contains(shape.size()) ? 1 : from[next++]);
  }
  return reshape(x, shape);
}

Tensor squeeze(const Tensor& x, const Axes& axes) {
  const Sizes from = checked_sizes("squeeze", x);
  AxisSet removed;
  for (const std::int64_t axis : axes_in(checked_axes("squeeze", axes, from))) {
    if (from[axis] == 1) {
      removed.insert(axis);
    } else if (!axes.all()) {
      fail<ShapeError>("squeeze: axis ", axis, " of shape ", Shape(from), " has size ", from[axis],
                       ", not 1");
    }
  }
  return reshape(x, reduced_shape(from, removed, false));
}

Tensor flatten(const Tensor& x, Integer start, Integer end) {
  const Sizes from = checked_sizes("flatten", x);
  const std::size_t missing = from.empty() ? 1 : 0;
  const std::size_t first = checked_axis("flatten", start, from, missing);
  const std::size_t last = checked_axis("flatten", end, from, missing);
  if (first > last) {
    fail<ShapeError>("flatten: the start, axis ", first, " of shape ", Shape(from),
                     ", comes after the end, axis ", last);
  }
  if (from.empty()) {
    return reshape(x, {1});
  }
  const Shape merged{product(from.subspan(first, last + 1 - first))};
  return reshape(x, joined({from.first(first), merged, from.subspan(last + 1)}));
}

std::vector<Tensor> broadcast_arrays(const std::vector<Tensor>& tensors) {
  Shape shape;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const Shape before = shape;
    if (!broadcast_with(shape, checked_sizes("broadcast_arrays", tensors[i]))) {
      fail<ShapeError>("broadcast_arrays: tensor ", i, " has shape ", tensors[i].shape(),
                       " and those before it give ", before,
                       "; counted from the back, sizes must match or be 1");
    }
  }
  checked_size("broadcast_arrays", shape);
  std::vector<Tensor> views = tensors;
  for (Tensor& view : views) {
    view = broadcast_to(view, shape);
  }
  return views;
}

}  // namespace tendril
