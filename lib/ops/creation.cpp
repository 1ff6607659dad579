#include "ops/creation.hpp"

#include <cmath>
#include <numeric>

#include "cpu/copy.hpp"
#include "ops/family.hpp"

namespace tendril {
namespace detail {
namespace {

using backend::FullAttributes;
using backend::IotaAttributes;

constexpr Primitive kFull{
    .name = "full",
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          const auto& full = call.attributes.as<FullAttributes>();
          outputs[0] = {full.shape, full.dtype, full.device};
        },
    .kernel =
        [](const Call& call, std::span<Tensor> outputs) {
          const auto& full = call.attributes.as<FullAttributes>();
          const Tensor value = boxed("full", full.value, full.dtype, {});
          cpu::copy(view_of(outputs[0]), view_of(value));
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
};

Tensor checked_full(std::string_view op, const FullAttributes& attributes) {
  checked_size(op, attributes.shape);
  check_fits(op, attributes.value, attributes.dtype);
  return filled(attributes);
}

Tensor constant(std::string_view op, const Shape& shape, Scalar value, DType dtype) {
  return checked_full(op, {shape, value, dtype, default_device()});
}

Tensor like(std::string_view op, const Tensor& x, Scalar value, std::optional<DType> dtype) {
  const Header& header = checked(op, x);
  return checked_full(op, {x.shape(), value, dtype.value_or(header.dtype), header.device});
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
  Tensor values = iota(static_cast<std::int64_t>(count), default_device());
  if (stride != 1 || widened(start) != 0) {
    values = std::move(values) * step.as<std::int64_t>() + start.as<std::int64_t>();
  }
  return (std::max(widened(start), last) > INT64_MAX ? values.astype(uint64) : values)
      .astype(dtype);
}

Tensor floating_range(double start, double stop, double step, DType dtype) {
  if (!std::isfinite(start) || !std::isfinite(stop) || !std::isfinite(step)) {
    fail<ValueError>("arange: start, stop and step must be finite, not ", start, ", ", stop,
                     " and ", step);
  }
  const auto count =
      static_cast<std::int64_t>(std::clamp(std::ceil((stop - start) / step), 0., 0x1p62));
  if (count > 0) {
    check_fits("arange", start, dtype);
    check_fits("arange", start + static_cast<double>(count - 1) * step, dtype);
  }
  return (iota(count, default_device()).astype(float64) * step + start).astype(dtype);
}

}  // namespace

PrimitiveList creation_primitives() { return list_primitives<kFull, kIota>(); }

Tensor filled(const FullAttributes& attributes) { return dispatch(kFull, {}, attributes); }

Tensor iota(std::int64_t count, Device device) {
  checked_size("arange", Sizes(&count, 1));
  return dispatch(kIota, {}, IotaAttributes{count, device});
}

Tensor leading_iota(std::int64_t count, std::size_t rank, Device device) {
  return reshape(iota(count, device), with_leading(count, repeated(rank - 1, 1)));
}

}  // namespace detail

using namespace detail;

Tensor zeros(const Shape& shape, DType dtype) { return constant("zeros", shape, 0, dtype); }

Tensor ones(const Shape& shape, DType dtype) { return constant("ones", shape, 1, dtype); }

Tensor full(const Shape& shape, Scalar value, std::optional<DType> dtype) {
  return constant("full", shape, value, dtype.value_or(weak_dtype(value)));
}

Tensor asarray(const Tensor& x, std::optional<DType> dtype) {
  return x.astype(dtype.value_or(checked("asarray", x).dtype));
}

Tensor empty(const Shape& shape, DType dtype) { return constant("empty", shape, 0, dtype); }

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
  return floating_range(start.as<double>(), stop.as<double>(), step.as<double>(),
                        dtype.value_or(default_dtype()));
}

Tensor arange(Scalar start, Scalar stop, DType dtype) { return arange(start, stop, 1, dtype); }

Tensor arange(Scalar stop, std::optional<DType> dtype) { return arange(0, stop, 1, dtype); }

Tensor linspace(double start, double stop, Integer count, DType dtype) {
  checked_size("linspace", Shape{count});
  check_fits("linspace", std::floor(start), dtype);
  check_fits("linspace", std::floor(stop), dtype);
  const auto spaced = [&] {
    const double step = (stop - start) / static_cast<double>(count - 1);
    return (iota(count, default_device()).astype(float64) * step + start).at(-1).set(stop);
  };
  const Tensor values = count < 2 ? full({count}, start, float64) : spaced();
  return (is_integer(dtype) ? floor(values) : values).astype(dtype);
}

Tensor eye(Integer rows, DType dtype) { return eye(rows, rows, dtype); }

Tensor eye(Integer rows, Integer columns, DType dtype) {
  if (checked_size("eye", Shape{rows, columns}) == 0) {
    return zeros({rows, columns}, dtype);
  }
  const Device device = default_device();
  return (leading_iota(rows, 2, device) == iota(columns, device)).astype(dtype);
}

}  // namespace tendril
