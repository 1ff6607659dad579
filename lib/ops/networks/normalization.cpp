// Layer norm (x, scale, bias), RMS norm (x, scale) and batch norm (x, scale, bias). Their
// primitives take float32 or float64, and parameters with one entry for each column.

#include "cpu/networks/normalization.hpp"

#include <cmath>

#include <absl/container/inlined_vector.h>

#include <tendril/ops/batch_norm.hpp>

#include "core/tracer.hpp"
#include "core/transfer.hpp"
#include "cpu/layout/copy.hpp"
#include "cpu/networks/channels.hpp"
#include "ops/creation/creation.hpp"
#include "ops/family.hpp"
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
    .definition =
        [](const Call& call, std::span<Tensor> outputs) {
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
        },
};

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
    .definition =
        [](const Call& call, std::span<Tensor> outputs) {
          outputs[0] = standardize(Kind, call[0], eps_of(call)).unit * call[1];
          if (Kind == Normalization::layer) {
            outputs[0] += call[2];
          }
        },
    .vjp =
        [](Backward& rule) {
          const std::array<Input, 3> inputs{rule.cotangent(), rule.input(0), rule.input(1)};
          Tensors cotangents(rule.input_count());
          dispatch({kNormBackward<Kind>, inputs, rule.attributes()}, cotangents);
          for (std::size_t i = 0; i < cotangents.size(); ++i) {
            rule.add_cotangent(i, std::move(cotangents[i]));
          }
        },
    .batch =
        [](Batch& rule) {
          Tensors parameters;
          for (std::size_t i = 1; i < rule.call().inputs.size(); ++i) {
            parameters.push_back(rule.aligned_input(i, rule.example_sizes(0).size()));
          }
          rule.set_output(
              0, normalize(Kind, rule.input(0), std::move(parameters), eps_of(rule.call())));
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

Tensor checked_norm(std::string_view op, Normalization kind, const Tensor& x,
                    std::initializer_list<Operand> given, double eps) {
  const Sizes shape = checked_sizes(op, x);
  checked_axis(op, -1, shape);
  if (!(eps >= 0)) {
    fail<ValueError>(op, ": eps must be 0 or more, not ", eps);
  }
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
  Tensors parameters;
  for (const Operand& parameter : given) {
    parameters.push_back(as_tensor(op, parameter, working_dtype(dtype), x.device()));
  }
  return normalize(kind, x.astype(working_dtype(dtype)), std::move(parameters), eps).astype(dtype);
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
                         kBatchNorm, kBatchNormBackward>();
}

}  // namespace detail

Tensor layer_norm(const Tensor& x, Operand scale, Operand bias, double eps) {
  return detail::checked_norm("layer_norm", detail::Normalization::layer, x, {scale, bias}, eps);
}

Tensor rms_norm(const Tensor& x, Operand scale, double eps) {
  return detail::checked_norm("rms_norm", detail::Normalization::rms, x, {scale}, eps);
}

}  // namespace tendril
