#include "ops/creation/creation.hpp"

#include <cmath>
#include <numeric>

#include <tendril/dtype_info.hpp>

#include "core/evaluate.hpp"
#include "core/recipe.hpp"
#include "core/tracer.hpp"
#include "cpu/layout/copy.hpp"
#include "lowering/rules.hpp"
#include "ops/family.hpp"

namespace tendril {
namespace detail {
namespace {

using backend::FullAttributes;
using backend::IotaAttributes;

void infer_full(const Call& call, std::span<Spec> outputs) {
  const auto& full = call.attributes.as<FullAttributes>();
  outputs[0] = {full.shape, full.dtype, full.device};
}

constexpr Primitive kFull{
    .name = "full",
    .infer = infer_full,
    .kernel =
        [](const Call& call, std::span<Tensor> outputs) {
          const auto& full = call.attributes.as<FullAttributes>();
          const Tensor value = boxed("full", full.value, full.dtype, {});
          cpu::copy(view_of(outputs[0]), view_of(value));
        },
    .kind = PrimitiveKind::fill,
    .lower = lowering::lower_full,
};

constexpr Primitive kFilledConstant{
    .name = "full",
    .infer = infer_full,
    .definition =
        [](const Call& call, std::span<Tensor> outputs) {
          const auto& full = call.attributes.as<FullAttributes>();
          outputs[0] = filled_like(call[0], full.shape, full.value);
        },
    .shortcut =
        [](const Call& call) {
          FullAttributes full = call.attributes.as<FullAttributes>();
          Tensor constant;
          evaluate_with_kernel({kFull, {}, full}, {&constant, 1});
          if (call.inputs.empty() || !is_data(call[0])) {
            full.dtype = float64;
            attach_recipe({kFull, {}, full}, {&constant, 1});
          }
          return constant;
        },
};

constexpr Primitive kIota{
    .name = "iota",
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          const auto& iota = call.attributes.as<IotaAttributes>();
          outputs[0] = {{iota.count}, int64, iota.device};
        },
    .kernel =
        [](const Call& /*call*/, std::span<Tensor> outputs) {
          auto* first = elements_of<std::int64_t>(outputs[0]);
          std::iota(first, first + outputs[0].size(), std::int64_t{0});
        },
    .lower = lowering::lower_iota,
};

Tensor uniformly(std::string_view op, const Shape& shape, Scalar value,
                 std::optional<DType> dtype) {
  const FullAttributes full{shape, value, dtype.value_or(default_dtype()), default_device()};
  checked_size(op, shape);
  check_fits(op, value, full.dtype);
  return !dtype && full.dtype == float32 ? filled_constant(full) : filled(full);
}

Tensor like(std::string_view op, const Tensor& x, Scalar value, std::optional<DType> dtype) {
  const Header& header = checked(op, x);
  if (!dtype) {
    check_holds(op, value, header.dtype);
    return filled_like(x, x.shape(), value);
  }
  check_fits(op, value, *dtype);
  return filled({x.shape(), value, *dtype, header.device});
}

/// `start + i * step` for each i below `count`, as int64 or float64.
struct Progression {
  Scalar start;
  Scalar step;
  std::int64_t count;
  DType dtype;
  Device device;
  /// Whether the last value is `last`, which the formula might miss by a rounding.
  bool has_last = false;
  double last = 0;
  bool operator==(const Progression&) const = default;
};

Tensor values_of(const Progression& range) {
  Tensor values = iota(range.count, range.device).astype(range.dtype);
  if (range.step.as<double>() != 1 || range.start.as<double>() != 0) {
    values = std::move(values) * range.step + range.start;
  }
  return range.has_last ? std::move(values).at(-1).set(range.last) : values;
}

constexpr Primitive kProgression{
    .name = "arange",
    .definition =
        [](const Call& call, std::span<Tensor> outputs) {
          outputs[0] = values_of(call.attributes.as<Progression>());
        },
};

/// A long range gets a recipe, so that the constants that are made of it need not keep it.
Tensor progression(const Progression& range) {
  constexpr std::int64_t kLong = 1024;
  Tensor values = values_of(range);
  if (range.count > kLong && !is_tracer(values)) {
    attach_recipe({kProgression, {}, range}, {&values, 1});
  }
  return values;
}

/// Wide enough for the distance between any two 64-bit integers.
__extension__ using Wide = __int128;

Wide widened(Scalar number) {
  return number.kind() == Scalar::Kind::signed_integer ? Wide{number.as<std::int64_t>()}
                                                       : Wide{number.as<std::uint64_t>()};
}

Tensor integer_range(Scalar start, Scalar stop, Scalar step, DType dtype) {
  const Wide stride = widened(step);
  const Wide distance = widened(stop) - widened(start);
  const Wide count =
      std::clamp<Wide>((distance + stride - (stride > 0 ? 1 : -1)) / stride, 0, INT64_MAX);
  const Wide last = widened(start) + (count - 1) * stride;
  if (count > 0) {
    check_fits("arange", start, dtype);
    check_fits("arange",
               last < 0 ? Scalar(static_cast<std::int64_t>(last))
                        : Scalar(static_cast<std::uint64_t>(last)),
               dtype);
  }
  // int64 arithmetic wraps, so it also serves values that only uint64 holds.
  const Tensor values = progression({start.as<std::int64_t>(), step.as<std::int64_t>(),
                                     static_cast<std::int64_t>(count), int64, default_device()});
  return (std::max(widened(start), last) > INT64_MAX ? values.astype(uint64) : values)
      .astype(dtype);
}

/// How many values come before `stop`. One that misses it only by rounding errors is `stop`.
std::int64_t count_before(double start, double stop, double step, DType dtype) {
  const auto count =
      static_cast<std::int64_t>(std::clamp(std::ceil((stop - start) / step), 0., 0x1p62));
  const double steps_left = (stop - (start + static_cast<double>(count - 1) * step)) / step;
  const double precision = std::max(is_floating(dtype) ? finfo(dtype).eps : 0, 0x1p-51);
  const double error = precision * std::max(std::abs(start), std::abs(stop)) / std::abs(step);
  return count > 1 && steps_left <= error && steps_left < 0.5 ? count - 1 : count;
}

Tensor floating_range(double start, double stop, double step, std::optional<DType> given) {
  if (!std::isfinite(start) || !std::isfinite(stop) || !std::isfinite(step)) {
    fail<ValueError>("arange: start, stop and step must be finite, not ", start, ", ", stop,
                     " and ", step);
  }
  const DType dtype = given.value_or(default_dtype());
  const std::int64_t count = count_before(start, stop, step, dtype);
  if (count > 0) {
    check_fits("arange", start, dtype);
    check_fits("arange", start + static_cast<double>(count - 1) * step, dtype);
  }
  return in_dtype_or_default(progression({start, step, count, float64, default_device()}), given);
}

/// The values of `linspace` in float64.
Tensor evenly_spaced(double start, double stop, std::int64_t count, bool endpoint) {
  if (count < 2) {
    return full({count}, start, float64);
  }
  if (std::isinf(start) || std::isinf(stop)) {
    Tensor values = full({count}, start + stop, float64).at(0).set(start);
    return endpoint ? std::move(values).at(-1).set(stop) : values;
  }
  if (std::isinf(stop - start)) {
    return 2 * evenly_spaced(start / 2, stop / 2, count, endpoint);
  }
  const double step = (stop - start) / static_cast<double>(endpoint ? count - 1 : count);
  return progression({start, step, count, float64, default_device(), endpoint, stop});
}

}  // namespace

PrimitiveList creation_primitives() { return list_primitives<kFull, kIota>(); }

Tensor filled(const FullAttributes& attributes) {
  if (is_complex(attributes.dtype)) {
    return complex(filled({attributes.shape, attributes.value, component_dtype(attributes.dtype),
                           attributes.device}),
                   0);
  }
  return dispatch(kFull, {}, attributes);
}

Tensor filled_constant(const FullAttributes& attributes) {
  return dispatch(kFilledConstant, {}, attributes);
}

Tensor filled_like(const Tensor& x, const Shape& shape, Scalar value) {
  const FullAttributes full{shape, value, x.dtype(), x.device()};
  if (full.dtype != float32 || is_data(x)) {
    return filled(full);
  }
  const Tensor* inner = &x;
  while (is_tracer(*inner) && tracer_of(*inner).value.defined()) {
    inner = &tracer_of(*inner).value;
  }
  if (!is_tracer(*inner)) {
    return filled_constant(full);
  }
  // A recorded program learns whether the value is a constant only when it runs.
  return is_in_chain(tracer_of(*inner).tag) ? dispatch(kFilledConstant, {*inner}, full)
                                            : filled(full);
}

Tensor in_dtype_or_default(const Tensor& values, std::optional<DType> dtype) {
  return !dtype && default_dtype() == float32 ? float32_constant(values)
                                              : values.astype(dtype.value_or(default_dtype()));
}

const Primitive& full_primitive() { return kFull; }
const Primitive& filled_constant_primitive() { return kFilledConstant; }

Tensor iota(std::int64_t count, Device device) {
  checked_size("arange", Sizes(&count, 1));
  return dispatch(kIota, {}, IotaAttributes{count, device});
}

Tensor leading_iota(std::int64_t count, std::size_t rank, Device device) {
  return reshape(iota(count, device), with_leading(count, repeated(rank - 1, 1)));
}

}  // namespace detail

using namespace detail;

Tensor zeros(const Shape& shape, std::optional<DType> dtype) {
  return uniformly("zeros", shape, 0, dtype);
}

Tensor ones(const Shape& shape, std::optional<DType> dtype) {
  return uniformly("ones", shape, 1, dtype);
}

Tensor full(const Shape& shape, Scalar value, std::optional<DType> dtype) {
  const bool is_whole = value.kind() != Scalar::Kind::floating;
  return uniformly("full", shape, value, is_whole ? dtype.value_or(weak_dtype(value)) : dtype);
}

Tensor asarray(const Tensor& x, std::optional<DType> dtype) {
  return x.astype(dtype.value_or(checked("asarray", x).dtype));
}

Tensor empty(const Shape& shape, std::optional<DType> dtype) {
  return uniformly("empty", shape, 0, dtype);
}

Tensor empty_like(const Tensor& x, std::optional<DType> dtype) {
  return like("empty_like", x, 0, dtype);
}

Tensor zeros_like(const Tensor& x) { return like("zeros_like", x, 0, {}); }

Tensor ones_like(const Tensor& x) { return like("ones_like", x, 1, {}); }

Tensor full_like(const Tensor& x, Scalar value, std::optional<DType> dtype) {
  return like("full_like", x, value, dtype);
}

Tensor arange(Scalar start, Scalar stop, Scalar step, std::optional<DType> dtype) {
  if (step.as<double>() == 0) {
    fail<ValueError>("arange: the step must not be zero");
  }
  const auto is_whole = [](Scalar number) { return number.kind() != Scalar::Kind::floating; };
  if (is_whole(start) && is_whole(stop) && is_whole(step)) {
    return integer_range(start, stop, step, dtype.value_or(int64));
  }
  return floating_range(start.as<double>(), stop.as<double>(), step.as<double>(), dtype);
}

Tensor arange(Scalar start, Scalar stop, DType dtype) { return arange(start, stop, 1, dtype); }

Tensor arange(Scalar stop, std::optional<DType> dtype) { return arange(0, stop, 1, dtype); }

Tensor linspace(double start, double stop, Integer count, std::optional<DType> dtype) {
  return linspace(start, stop, count, LinspaceOptions{}, dtype);
}

Tensor linspace(double start, double stop, Integer count, const LinspaceOptions& options,
                std::optional<DType> dtype) {
  checked_size("linspace", Shape{count});
  const Tensor values = evenly_spaced(start, stop, count, options.endpoint);
  if (!dtype || !is_integer(*dtype)) {
    return in_dtype_or_default(values, dtype);
  }
  const double unused =
      options.endpoint || count == 0 ? 0 : (stop - start) / static_cast<double>(count);
  check_fits("linspace", std::floor(start), *dtype);
  check_fits("linspace", std::floor(stop - unused), *dtype);
  return floor(values).astype(*dtype);
}

Tensor eye(Integer rows, std::optional<DType> dtype) { return eye(rows, rows, dtype); }

Tensor eye(Integer rows, Integer columns, std::optional<DType> dtype) {
  if (checked_size("eye", Shape{rows, columns}) == 0) {
    return zeros({rows, columns}, dtype);
  }
  const Device device = default_device();
  return in_dtype_or_default(leading_iota(rows, 2, device) == iota(columns, device), dtype);
}

}  // namespace tendril
