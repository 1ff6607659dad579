// Layer, RMS, batch and group norm. Their primitives take x, a scale and, but for RMS norm, a bias,
// all float32 or all float64; on a GPU, layer and RMS norm also take half types. The parameters
// have one entry for each channel.

#include "cpu/networks/normalization.hpp"

#include <cmath>

#include <absl/container/inlined_vector.h>

#include <tendril/ops/batch_norm.hpp>
#include <tendril/ops/norms.hpp>

#include "core/gpu.hpp"
#include "core/tracer.hpp"
#include "core/transfer.hpp"
#include "cpu/layout/copy.hpp"
#include "cpu/networks/channels.hpp"
#include "ops/creation/creation.hpp"
#include "ops/family.hpp"
#include "ops/rare_cases.hpp"
#include "ops/reduction/moments.hpp"

namespace tendril {
namespace detail {
namespace {

using backend::NormAttributes;
using cpu::Normalization;
using Tensors = absl::InlinedVector<Tensor, 3>;
using Views = absl::InlinedVector<cpu::ArrayView, 3>;

double eps_of(const Call& call) { return call.attributes.as<NormAttributes>().eps; }

Tensors dense_inputs(const Call& call) {
  Tensors dense;
  for (const Input& input : call.inputs) {
    dense.push_back(dense_host_array(*input));
  }
  return dense;
}

Views views_of(std::span<const Tensor> tensors) {
  Views views;
  for (const Tensor& tensor : tensors) {
    views.push_back(view_of(tensor));
  }
  return views;
}

Tensor row_mean(const Tensor& x) { return mean(x, -1, keepdims); }

struct Standardized {
  Tensor unit;
  Tensor inverse_deviation;
};

/// Divides distances by the root of their mean square and eps.
Standardized standardize(const Distances& distances, AxisSet axes, double eps) {
  const auto& [values, factor] = distances;
  if (values.size() == 0) {
    // An empty row has the mean NaN, which must not reach a derivative.
    return {values, values};
  }
  const Tensor root_eps = factor * std::sqrt(eps);
  const Tensor scaling =
      range_factor(kept_moment(Moment::mean_square, values, axes) + square(root_eps));
  Tensor scaled = values * scaling;
  const Tensor deviation =
      sqrt(kept_moment(Moment::mean_square, scaled, axes) + square(root_eps * scaling));
  return {std::move(scaled) / deviation, factor * scaling / deviation};
}

Standardized standardize(Normalization kind, const Tensor& x, double eps) {
  const AxisSet last{std::uint64_t{1} << (x.ndim() - 1)};
  return standardize(kind == Normalization::layer
                         ? distances_from_mean(x, last)
                         : Distances{x, filled({{}, 1, x.dtype(), x.device()})},
                     last, eps);
}

/// `Definition`, computed in float32 for the half types that a GPU's kernels take.
template <void (*Definition)(const Call&, std::span<Tensor>)>
void in_working_dtype(const Call& call, std::span<Tensor> outputs) {
  const DType dtype = call[0].dtype();
  Tensors wide;
  for (const Input& input : call.inputs) {
    wide.push_back(input->astype(working_dtype(dtype)));
  }
  const absl::InlinedVector<Input, 3> inputs(wide.begin(), wide.end());
  Definition({call.primitive, inputs, call.attributes}, outputs);
  for (Tensor& output : outputs) {
    output = output.astype(dtype);
  }
}

template <Normalization Kind>
void define_norm(const Call& call, std::span<Tensor> outputs) {
  outputs[0] = standardize(Kind, call[0], eps_of(call)).unit * call[1];
  if (Kind == Normalization::layer) {
    outputs[0] += call[2];
  }
}

template <Normalization Kind>
void define_norm_backward(const Call& call, std::span<Tensor> outputs) {
  const Tensor& d = call[0];
  const auto [unit, inverse_deviation] = standardize(Kind, call[1], eps_of(call));
  const Tensor d_unit = d * call[2];
  Tensor d_x = d_unit - unit * row_mean(d_unit * unit);
  if (Kind == Normalization::layer) {
    d_x -= row_mean(d_unit);
    outputs[2] = backend::sum_to_shape(d, backend::sizes(call[2]));
  }
  outputs[0] = std::move(d_x) * inverse_deviation;
  outputs[1] = backend::sum_to_shape(d * unit, backend::sizes(call[2]));
}

/// From (cotangent, x, scale) to the cotangents of the inputs. It measures the rows again, which
/// costs little while they are in cache, and spares the forward pass any extra outputs.
template <Normalization Kind>
constexpr Primitive kNormBackward{
    .name = Kind == Normalization::layer ? "layer_norm_backward" : "rms_norm_backward",
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          for (std::size_t i = 0; i < outputs.size(); ++i) {
            outputs[i] = backend::spec_of(call[i == 0 ? 1 : 2]);
          }
        },
    .kernel =
        [](const Call& call, std::span<Tensor> outputs) {
          const Tensors in = dense_inputs(call);
          cpu::normalize_backward(Kind, views_of(outputs), view_of(in[0]), view_of(in[1]),
                                  view_of(in[2]), eps_of(call));
        },
    .definition = in_working_dtype<define_norm_backward<Kind>>,
};

/// `Pullback` takes (cotangent, x, scale).
template <const Primitive& Pullback>
void norm_vjp(Backward& rule) {
  const std::array<Input, 3> inputs{rule.cotangent(), rule.input(0), rule.input(1)};
  Tensors cotangents(rule.input_count());
  dispatch({Pullback, inputs, rule.attributes()}, cotangents);
  for (std::size_t i = 0; i < cotangents.size(); ++i) {
    rule.add_cotangent(i, std::move(cotangents[i]));
  }
}

/// Like the primitive, but with parameters of any shape that broadcasts with `x`.
Tensor normalize(Normalization kind, const Tensor& x, Tensors parameters, double eps);

template <Normalization Kind>
constexpr Primitive kNorm{
    .name = Kind == Normalization::layer ? "layer_norm" : "rms_norm",
    .infer = infer_like_input,
    .kernel =
        [](const Call& call, std::span<Tensor> outputs) {
          const Tensors in = dense_inputs(call);
          cpu::normalize(Kind, view_of(outputs[0]), view_of(in[0]),
                         views_of(std::span(in).subspan(1)), eps_of(call));
        },
    .definition = in_working_dtype<define_norm<Kind>>,
    .vjp = norm_vjp<kNormBackward<Kind>>,
    .batch =
        [](Batch& rule) {
          const DType dtype = rule.input(0).dtype();
          const DType working = working_dtype(dtype);
          Tensors parameters;
          for (std::size_t i = 1; i < rule.call().inputs.size(); ++i) {
            parameters.push_back(
                rule.aligned_input(i, rule.example_sizes(0).size()).astype(working));
          }
          rule.set_output(0, normalize(Kind, rule.input(0).astype(working), std::move(parameters),
                                       eps_of(rule.call()))
                                 .astype(dtype));
        },
    .residuals = always({.inputs = 0b11}),
};

Tensor normalize(Normalization kind, const Tensor& x, Tensors parameters, double eps) {
  const Sizes columns = backend::sizes(x).last(1);
  // A parameter that varies from row to row is applied after the kernel, and so is all that
  // follows.
  Tensors later(parameters.size());
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (parameters[i].ndim() > 1 || later[0].defined()) {
      later[i] = std::exchange(parameters[i], filled({columns, i == 0, x.dtype(), x.device()}));
    }
    parameters[i] = broadcast_to(parameters[i], columns);
  }
  const NormAttributes attributes{eps};
  Tensor result =
      kind == Normalization::layer
          ? dispatch(kNorm<Normalization::layer>, {x, parameters[0], parameters[1]}, attributes)
          : dispatch(kNorm<Normalization::rms>, {x, parameters[0]}, attributes);
  for (std::size_t i = 0; i < later.size(); ++i) {
    if (later[i].defined()) {
      result = (i == 0 ? multiply : add)(std::move(result), later[i]);
    }
  }
  return result;
}

void require_eps(std::string_view op, double eps) {
  if (!(eps >= 0)) {
    fail<ValueError>(op, ": eps must be 0 or more, not ", eps);
  }
}

enum class Halves : std::uint8_t { widened, kept };

/// Checks the arguments, and calls `norm(x, parameters)` with them in one floating dtype.
template <std::invocable<Tensor, Tensors> Norm>
Tensor checked_norm(std::string_view op, const Tensor& x, std::initializer_list<Operand> given,
                    double eps, const Norm& norm, Halves halves = Halves::widened) {
  const Sizes shape = checked_sizes(op, x);
  checked_axis(op, -1, shape);
  require_eps(op, eps);
  DType dtype = x.dtype();
  for (const Operand& parameter : given) {
    if (!parameter.is_tensor()) {
      continue;
    }
    if (!broadcasts_to(checked_sizes(op, parameter.tensor()), shape)) {
      fail<ShapeError>(op, ": a ", &parameter == given.begin() ? "scale" : "bias", " of shape ",
                       parameter.tensor().shape(), " does not broadcast to the input's shape ",
                       Shape(shape), "; give one entry for each of the last axis's ", shape.back());
    }
    dtype = tendril::result_type(dtype, parameter.tensor().dtype());
  }
  dtype = floating_dtype(dtype);
  const DType passed = halves == Halves::kept ? dtype : working_dtype(dtype);
  Tensors parameters;
  for (const Operand& parameter : given) {
    parameters.push_back(as_tensor(op, parameter, passed, x.device()));
  }
  return norm(x.astype(passed), std::move(parameters)).astype(dtype);
}

Tensor checked_norm(std::string_view op, Normalization kind, const Tensor& x,
                    std::initializer_list<Operand> given, double eps) {
  // A GPU's kernels widen half types themselves, which spares it a launch for each conversion.
  const auto is_row = [&](Operand each) {
    return each.is_tensor() && checked(op, each.tensor()).rank == 1 && each.tensor().size() > 1;
  };
  const bool keeps = is_gpu(checked(op, x).device) && std::ranges::all_of(given, is_row);
  const auto norm = [&](const Tensor& rows, Tensors parameters) {
    return normalize(kind, rows, std::move(parameters), eps);
  };
  return checked_norm(op, x, given, eps, norm, keeps ? Halves::kept : Halves::widened);
}

/// One output like input `Rows`, and two like the scale that follows it.
template <std::size_t Rows>
void infer_rows_and_channels(const Call& call, std::span<Spec> outputs) {
  outputs[0] = backend::spec_of(call[Rows]);
  outputs[1] = outputs[2] = backend::spec_of(call[Rows + 1]);
}

/// The kernel `Run`, or the primitive's definition for values that are beyond it.
template <auto Run>
void run_or_define(const Call& call, std::span<Tensor> outputs) {
  const Tensors in = dense_inputs(call);
  if (Run(views_of(outputs), views_of(in), eps_of(call))) {
    return;
  }
  const ChainScope untraced(nullptr);
  Tensors defined(outputs.size());
  call.primitive.definition(call, defined);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    cpu::copy(view_of(outputs[i]), view_of(defined[i]));
  }
}

/// `(x - mean) / deviation`. It works on halves, whose difference cannot overflow.
Tensor in_deviations(const Tensor& x, const Tensor& mean, const Tensor& deviation) {
  return (0.5 * x - 0.5 * mean) / (0.5 * deviation);
}

constexpr AxisSet kRows{1};

/// From (cotangent, x, scale, mean, deviation) to the cotangents of x, scale and bias.
constexpr Primitive kBatchNormBackward{
    .name = "batch_norm_backward",
    .infer = infer_rows_and_channels<1>,
    .kernel = run_or_define<cpu::batch_norm_backward>,
    .definition =
        [](const Call& call, std::span<Tensor> outputs) {
          const Tensor& d = call[0];
          const std::int64_t rows = backend::sizes(d)[0];
          // Measured again, because the deviation has no second derivative where it is 0.
          const auto [unit, inverse_deviation] =
              standardize(distances_from_mean(call[1], kRows), kRows, eps_of(call));
          outputs[1] = sum(d * unit, 0);
          outputs[2] = sum(d, 0);
          outputs[0] =
              (d - outputs[2] / rows - unit * (outputs[1] / rows)) * (call[2] * inverse_deviation);
        },
};

void batch_norm_vjp(Backward& rule);

/// From (x, scale, bias) to the result, the mean and the standard deviation.
constexpr Primitive kBatchNorm{
    .name = "batch_norm",
    .infer = infer_rows_and_channels<0>,
    .kernel = run_or_define<cpu::batch_norm>,
    .definition =
        [](const Call& call, std::span<Tensor> outputs) {
          const Distances distances = distances_from_mean(call[0], kRows);
          outputs[0] = standardize(distances, kRows, eps_of(call)).unit * call[1] + call[2];
          outputs[1] = mean(call[0], 0);
          outputs[2] = squeeze(kept_moment(Moment::std, call[0], kRows), 0);
        },
    .vjp = batch_norm_vjp,
    .residuals = always({.inputs = 0b11, .outputs = 0b110}),
};

void batch_norm_vjp(Backward& rule) {
  const Tensor& x = rule.input(0);
  const Tensor d = rule.cotangent().defined() ? rule.cotangent() : zeros_like(x);
  const std::array<Input, 5> inputs{d, x, rule.input(1), rule.output(1), rule.output(2)};
  std::array<Tensor, 3> cotangents;
  dispatch({kBatchNormBackward, inputs, rule.attributes()}, cotangents);
  const std::int64_t rows = backend::sizes(x)[0];
  if (rule.cotangent(1).defined()) {
    cotangents[0] += rule.cotangent(1) / rows;
  }
  if (rule.cotangent(2).defined()) {
    const Tensor deviation = where(rule.output(2) == 0, INFINITY, rule.output(2));
    cotangents[0] += in_deviations(x, rule.output(1), deviation) * (rule.cotangent(2) / rows);
  }
  for (std::size_t i = 0; i < cotangents.size(); ++i) {
    rule.add_cotangent(i, std::move(cotangents[i]));
  }
}

// Group norm takes x as [..., rows, groups, width], and parameters as [..., 1, groups, width]. With
// parameters for each example, a batch is just one more leading axis.

Standardized standardize_groups(const Tensor& x, double eps) {
  const AxisSet rows_and_width{std::uint64_t{0b101} << (x.ndim() - 3)};
  return standardize(distances_from_mean(x, rows_and_width), rows_and_width, eps);
}

/// The kernel `Run`, and the primitive's definition for just the examples that are beyond it.
template <auto Run>
void run_on_examples(const Call& call, std::span<Tensor> outputs) {
  const Tensors in = dense_inputs(call);
  Shape examples = in[0].shape();
  examples[-3] = examples[-2] = examples[-1] = 1;
  const Tensor is_done = allocate(call.primitive.name, examples, bool_);
  const std::span flags(elements_of<bool>(is_done), static_cast<std::size_t>(is_done.size()));
  Run(views_of(outputs), views_of(in), eps_of(call), flags);
  if (std::ranges::all_of(flags, std::identity())) {
    return;
  }
  const ChainScope untraced(nullptr);
  Tensors defined(outputs.size());
  call.primitive.definition(call, defined);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    cpu::copy(view_of(outputs[i]), view_of(where(is_done, outputs[i], defined[i])));
  }
}

void batch_examples(Batch& rule) {
  const Tensors batched{rule.batched_input(0), rule.batched_input(1), rule.batched_input(2)};
  const std::array<Input, 3> inputs{batched[0], batched[1], batched[2]};
  dispatch({rule.call().primitive, inputs, rule.call().attributes}, rule.outputs());
}

/// From (cotangent, x, scale) to the cotangents of x, scale and bias.
constexpr Primitive kGroupNormBackward{
    .name = "group_norm_backward",
    .infer = infer_rows_and_channels<1>,
    .kernel = run_on_examples<cpu::group_norm_backward>,
    .definition =
        [](const Call& call, std::span<Tensor> outputs) {
          const Tensor& d = call[0];
          const auto [unit, inverse_deviation] = standardize_groups(call[1], eps_of(call));
          outputs[1] = sum(d * unit, -3, keepdims);
          outputs[2] = sum(d, -3, keepdims);
          const auto group_mean = [&](const Tensor& sums) {
            return row_mean(sums * call[2]) / d.shape()[-3];
          };
          outputs[0] = (d * call[2] - group_mean(outputs[2]) - unit * group_mean(outputs[1])) *
                       inverse_deviation;
        },
    .batch = batch_examples,
};

constexpr Primitive kGroupNorm{
    .name = "group_norm",
    .infer = infer_like_input,
    .kernel = run_on_examples<cpu::group_norm>,
    .definition =
        [](const Call& call, std::span<Tensor> outputs) {
          outputs[0] = standardize_groups(call[0], eps_of(call)).unit * call[1] + call[2];
        },
    .vjp = norm_vjp<kGroupNormBackward>,
    .batch = batch_examples,
    .residuals = always({.inputs = 0b11}),
};

Tensor normalize_groups(const Tensor& x, std::int64_t groups, const Tensors& parameters,
                        double eps) {
  const Tensor& scale = parameters[0];
  const Tensor& bias = parameters[1];
  if (x.size() == 0) {
    return x * scale + bias;
  }
  const std::int64_t examples = x.shape()[0];
  const std::int64_t channels = x.shape()[-1];
  const std::int64_t width = channels / groups;
  // With one row, a group is a row of layer norm.
  if (x.size() == examples * channels) {
    const Tensor unit = layer_norm(reshape(x, {examples, groups, width}), 1, 0, eps);
    return reshape(unit, x.shape()) * scale + bias;
  }
  Shape one_row = x.shape();
  std::fill(one_row.begin() + 1, one_row.end() - 1, 1);
  if (!broadcasts_to(backend::sizes(scale), one_row) ||
      !broadcasts_to(backend::sizes(bias), one_row)) {
    return group_norm(x, groups, 1, 0, eps) * scale + bias;
  }
  const auto grouped = [&](const Tensor& rows) {
    return reshape(rows, {examples, -1, groups, width});
  };
  return reshape(dispatch(kGroupNorm,
                          {grouped(x), grouped(broadcast_to(scale, one_row)),
                           grouped(broadcast_to(bias, one_row))},
                          NormAttributes{eps}),
                 x.shape());
}

}  // namespace

BatchNormalized batch_norm(const Tensor& x, const Tensor& scale, const Tensor& bias, double eps) {
  constexpr std::string_view kOp = kBatchNorm.name;
  const Sizes shape = checked_sizes(kOp, x);
  for (const Sizes sizes : {checked_sizes(kOp, scale), checked_sizes(kOp, bias)}) {
    if (shape.size() != 2 || x.size() == 0 || !same_sizes(sizes, shape.last(1))) {
      fail<ShapeError>(kOp, ": it takes [rows, channels] and [channels], neither empty, not ",
                       x.shape(), " and ", Shape(sizes));
    }
  }
  for (const Tensor* parameter : {&scale, &bias}) {
    if (parameter->dtype() != x.dtype() || (x.dtype() != float32 && x.dtype() != float64)) {
      fail<DTypeError>(kOp, ": it takes all float32 or all float64, not ", x.dtype(), " and ",
                       parameter->dtype());
    }
  }
  const std::array<Input, 3> inputs{x, scale, bias};
  const NormAttributes attributes{eps};
  std::array<Tensor, 3> outputs;
  dispatch({kBatchNorm, inputs, attributes}, outputs);
  return {std::move(outputs[0]), std::move(outputs[1]), std::move(outputs[2])};
}

PrimitiveList normalization_primitives() {
  return list_primitives<kNorm<Normalization::layer>, kNorm<Normalization::rms>,
                         kNormBackward<Normalization::layer>, kNormBackward<Normalization::rms>,
                         kBatchNorm, kBatchNormBackward, kGroupNorm, kGroupNormBackward>();
}

}  // namespace detail

Tensor layer_norm(const Tensor& x, Operand scale, Operand bias, double eps) {
  return detail::checked_norm("layer_norm", detail::Normalization::layer, x, {scale, bias}, eps);
}

Tensor rms_norm(const Tensor& x, Operand scale, double eps) {
  return detail::checked_norm("rms_norm", detail::Normalization::rms, x, {scale}, eps);
}

Tensor group_norm(const Tensor& x, Integer groups, Operand scale, Operand bias, double eps) {
  using namespace detail;
  constexpr std::string_view kOp = kGroupNorm.name;
  const Sizes shape = checked_sizes(kOp, x);
  if (shape.size() < 2 || groups < 1 || shape.back() % groups != 0) {
    fail<ShapeError>(kOp, ": an input of shape ", x.shape(), " cannot have ", std::int64_t{groups},
                     " groups; it must be [batch, ..., channels], and the groups must divide the "
                     "channels");
  }
  return checked_norm(kOp, x, {scale, bias}, eps,
                      [&](const Tensor& wide, const Tensors& parameters) {
                        return normalize_groups(wide, groups, parameters, eps);
                      });
}

Tensor normalize(const Tensor& x, double p, const Axes& axes, double eps) {
  using namespace detail;
  constexpr std::string_view kOp = "normalize";
  checked_axes(kOp, axes, checked_sizes(kOp, x));
  require_eps(kOp, eps);
  const DType dtype = floating_dtype(x.dtype());
  Tensor wide = x.astype(working_dtype(dtype));
  Tensor length = norms::lp(wide, p, axes, keepdims);
  // A length may overflow where the direction does not.
  if (const Tensor overflows = isinf(length); may_hold(overflows)) {
    wide = wide * where(overflows, 0x1p-64, ones_like(length));
    length = norms::lp(wide, p, axes, keepdims);
  }
  return (wide / maximum(length, eps)).astype(dtype);
}

}  // namespace tendril
