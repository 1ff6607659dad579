#include "cpu/fft/fft.hpp"

#include "core/transfer.hpp"
#include "cpu/fft/plan.hpp"
#include "ops/creation/creation.hpp"
#include "ops/family.hpp"
#include "ops/layout/slice.hpp"
#include "ops/structural_zeros.hpp"

namespace tendril {
namespace detail {
namespace {

using fft::Norm;

enum class Direction : std::uint8_t { forward, inverse, from_real, to_real };

struct FftAttributes {
  Direction direction;
  /// Counted from the back. It is -1 unless both sides are complex and the length `fits_lanes`.
  int axis;
  /// Of the signal.
  std::int64_t length;
  double scale;
  bool operator==(const FftAttributes&) const = default;
};

void infer_fft(const Call& call, std::span<Spec> outputs) {
  const auto& wanted = call.attributes.as<FftAttributes>();
  const DType dtype = call[0].dtype();
  outputs[0].shape = call[0].shape();
  outputs[0].shape[wanted.axis] =
      wanted.direction == Direction::from_real ? wanted.length / 2 + 1 : wanted.length;
  outputs[0].dtype =
      wanted.direction == Direction::to_real ? component_dtype(dtype) : complex_dtype(dtype);
}

void fft_kernel(const Call& call, std::span<Tensor> outputs) {
  const auto& [direction, axis, length, scale] = call.attributes.as<FftAttributes>();
  if (outputs[0].size() == 0) {
    return;
  }
  const Tensor x = dense_host_array(call[0]);
  if (direction == Direction::from_real) {
    cpu::real_fft(view_of(outputs[0]), view_of(x), scale);
  } else if (direction == Direction::to_real) {
    cpu::inverse_real_fft(view_of(outputs[0]), view_of(x), scale);
  } else {
    cpu::fft(view_of(outputs[0]), view_of(x), x.ndim() + axis, direction == Direction::inverse,
             scale);
  }
}

/// The adjoint is the transform in the other direction. In a half spectrum, each frequency but 0
/// and length / 2 also stands for its mirror image.
void fft_vjp(Backward& rule) {
  FftAttributes back = rule.attributes().as<FftAttributes>();
  const Direction direction = back.direction;
  back.direction = static_cast<Direction>(static_cast<int>(direction) ^ 1);
  const Tensor& d = rule.cotangent();
  const auto copies = [&] {
    const Tensor k = iota(back.length / 2 + 1, d.device());
    return where(2 * k % back.length == 0, 1, 2).astype(component_dtype(d.dtype()));
  };
  const Tensor found =
      dispatch(rule.primitive(), {direction == Direction::from_real ? d / copies() : d}, back);
  rule.add_cotangent(0, direction == Direction::to_real ? found * copies() : found);
}

constexpr Primitive kFft{
    .name = "fft",
    .infer = infer_fft,
    .kernel = fft_kernel,
    .jvp = backend::linear_jvp,
    .vjp = fft_vjp,
    .batch = backend::broadcasting_batch,
    .takes_complex = true,
    .sparse =
        [](Sparse& rule) {
          rule.run();
          rule.mark(
              any(rule.pattern(0), rule.call().attributes.as<FftAttributes>().axis, keepdims));
        },
};

void require_length(std::string_view op, std::int64_t length) {
  if (length < 1) {
    fail<ShapeError>(op, ": the length is ", length, ", but must be at least 1");
  }
}

/// `x`, cut or padded to `size` along an axis.
Tensor resized(const Tensor& x, std::size_t axis, std::int64_t size) {
  Shape missing = x.shape();
  missing[axis] = size - missing[axis];
  if (missing[axis] > 0) {
    return concat({x, filled_like(x, missing, 0)}, axis);
  }
  return missing[axis] == 0 ? x : slice_along(x, axis, 0, size);
}

Tensor transformed(std::string_view op, Direction direction, const Tensor& x, OptionalInteger n,
                   std::int64_t axis, Norm norm) {
  const Sizes shape = checked_sizes(op, x);
  const std::size_t along = checked_axis(op, axis, shape);
  const bool is_to_real = direction == Direction::to_real;
  const bool is_from_real = direction == Direction::from_real;
  const std::int64_t length = n.get().value_or(is_to_real ? 2 * (shape[along] - 1) : shape[along]);
  require_length(op, length);
  const bool is_back = is_to_real || direction == Direction::inverse;
  const double share = 1 / static_cast<double>(length);
  const double scale = norm == Norm::ortho                   ? std::sqrt(share)
                       : (norm == Norm::backward) == is_back ? share
                                                             : 1;
  const DType dtype = complex_dtype(x.dtype());
  const Tensor signal = resized(promoted(op, x, is_from_real ? component_dtype(dtype) : dtype),
                                along, is_to_real ? length / 2 + 1 : length);
  const int from_back = static_cast<int>(along) - x.ndim();
  if (from_back == -1 || (!is_to_real && !is_from_real && cpu::fits_lanes(length))) {
    return dispatch(kFft, {signal}, FftAttributes{direction, from_back, length, scale});
  }
  return moveaxis(
      dispatch(kFft, {moveaxis(signal, along, -1)}, FftAttributes{direction, -1, length, scale}),
      -1, along);
}

Tensor transformed(std::string_view op, Direction direction, Tensor x, const Shape& sizes,
                   const Axes& axes, Norm norm) {
  const Shape every = axes_in(checked_axes(op, axes, checked_sizes(op, x)));
  const Sizes listed =
      !axes.all()
          ? axes.list()
          : Sizes(every).last(sizes.empty() ? every.size() : std::min(sizes.size(), every.size()));
  if (listed.empty() || (!sizes.empty() && sizes.size() != listed.size())) {
    fail<ShapeError>(op, ": the sizes ", sizes, " do not fit the axes ", Shape(listed),
                     "; give at least one axis, and a size for each or for none");
  }
  const auto along = [&](std::size_t i, Direction own) {
    x = transformed(op, own, x, sizes.empty() ? OptionalInteger(none) : sizes[i], listed[i], norm);
  };
  const std::size_t last = listed.size() - 1;
  const bool is_back = direction == Direction::to_real || direction == Direction::inverse;
  if (!is_back) {
    along(last, direction);
  }
  for (std::size_t i = 0; i < last; ++i) {
    along(i, is_back ? Direction::inverse : Direction::forward);
  }
  if (is_back) {
    along(last, direction);
  }
  return x;
}

Norm opposite(Norm norm) {
  return norm == Norm::ortho ? norm : norm == Norm::forward ? Norm::backward : Norm::forward;
}

Tensor frequencies(std::string_view op, std::int64_t n, double spacing, std::optional<DType> dtype,
                   bool is_half) {
  require_length(op, n);
  if (dtype && !has_derivative(*dtype)) {
    fail<DTypeError>(op, ": frequencies are fractions, which ", *dtype, " cannot hold");
  }
  const Tensor cycles = is_half ? arange(n / 2 + 1) : (arange(n) + n / 2) % n - n / 2;
  return in_dtype_or_default(cycles.astype(float64) / (static_cast<double>(n) * spacing), dtype);
}

Tensor shifted(std::string_view op, const Tensor& x, const Axes& axes, int sign) {
  const Shape listed = axes_in(checked_axes(op, axes, checked_sizes(op, x)));
  Shape shifts;
  for (const std::int64_t axis : listed) {
    shifts.push_back(x.shape()[axis] / 2 * sign);
  }
  return listed.empty() ? x : roll(x, shifts, listed);
}

}  // namespace

PrimitiveList fft_primitives() { return list_primitives<kFft>(); }

}  // namespace detail

using namespace detail;

Tensor fft::fft(const Tensor& x, OptionalInteger n, Integer axis, Norm norm) {
  return transformed("fft", Direction::forward, x, n, axis, norm);
}

Tensor fft::ifft(const Tensor& x, OptionalInteger n, Integer axis, Norm norm) {
  return transformed("ifft", Direction::inverse, x, n, axis, norm);
}

Tensor fft::rfft(const Tensor& x, OptionalInteger n, Integer axis, Norm norm) {
  return transformed("rfft", Direction::from_real, x, n, axis, norm);
}

Tensor fft::irfft(const Tensor& x, OptionalInteger n, Integer axis, Norm norm) {
  return transformed("irfft", Direction::to_real, x, n, axis, norm);
}

Tensor fft::hfft(const Tensor& x, OptionalInteger n, Integer axis, Norm norm) {
  return transformed("hfft", Direction::to_real, conj(x), n, axis, opposite(norm));
}

Tensor fft::ihfft(const Tensor& x, OptionalInteger n, Integer axis, Norm norm) {
  return conj(transformed("ihfft", Direction::from_real, x, n, axis, opposite(norm)));
}

Tensor fft::fft2(const Tensor& x, const Shape& sizes, const Axes& axes, Norm norm) {
  return fftn(x, sizes, axes, norm);
}

Tensor fft::fftn(const Tensor& x, const Shape& sizes, const Axes& axes, Norm norm) {
  return transformed("fftn", Direction::forward, x, sizes, axes, norm);
}

Tensor fft::ifft2(const Tensor& x, const Shape& sizes, const Axes& axes, Norm norm) {
  return ifftn(x, sizes, axes, norm);
}

Tensor fft::ifftn(const Tensor& x, const Shape& sizes, const Axes& axes, Norm norm) {
  return transformed("ifftn", Direction::inverse, x, sizes, axes, norm);
}

Tensor fft::rfft2(const Tensor& x, const Shape& sizes, const Axes& axes, Norm norm) {
  return rfftn(x, sizes, axes, norm);
}

Tensor fft::rfftn(const Tensor& x, const Shape& sizes, const Axes& axes, Norm norm) {
  return transformed("rfftn", Direction::from_real, x, sizes, axes, norm);
}

Tensor fft::irfft2(const Tensor& x, const Shape& sizes, const Axes& axes, Norm norm) {
  return irfftn(x, sizes, axes, norm);
}

Tensor fft::irfftn(const Tensor& x, const Shape& sizes, const Axes& axes, Norm norm) {
  return transformed("irfftn", Direction::to_real, x, sizes, axes, norm);
}

Tensor fft::fftfreq(Integer n, double spacing, std::optional<DType> dtype) {
  return frequencies("fftfreq", n, spacing, dtype, false);
}

Tensor fft::rfftfreq(Integer n, double spacing, std::optional<DType> dtype) {
  return frequencies("rfftfreq", n, spacing, dtype, true);
}

Tensor fft::fftshift(const Tensor& x, const Axes& axes) { return shifted("fftshift", x, axes, 1); }
Tensor fft::ifftshift(const Tensor& x, const Axes& axes) {
  return shifted("ifftshift", x, axes, -1);
}

Tensor fft::stft(const Tensor& x, Integer n, const StftOptions& options) {
  const Sizes shape = checked_sizes("stft", x);
  const std::int64_t length = n;
  const std::int64_t hop = options.hop.get().value_or(std::max<std::int64_t>(length / 4, 1));
  require_length("stft", std::min(length, hop));
  if (shape.empty() || shape.back() < (options.center ? length / 2 + 1 : length)) {
    fail<ShapeError>("stft: a signal of shape ", x.shape(), " is too short for frames of ", length);
  }
  if (options.window.defined() && options.window.shape() != Shape{length}) {
    fail<ShapeError>("stft: the window has shape ", options.window.shape(), ", but a frame has ",
                     length, " samples");
  }
  std::vector<PadWidth> widths(shape.size());
  widths.back() = {length / 2, length / 2};
  const Tensor signal = options.center ? pad(x, widths, {.mode = PadMode::reflect}) : x;
  const std::int64_t count = (signal.shape()[-1] - length) / hop + 1;
  Tensor frames =
      take(signal, leading_iota(count, 2, x.device()) * hop + iota(length, x.device()), -1);
  frames = options.window.defined() ? frames * options.window : frames;
  return matrix_transpose(
      (is_complex(frames.dtype()) ? fft : rfft)(frames, none, -1, options.norm));
}

}  // namespace tendril
