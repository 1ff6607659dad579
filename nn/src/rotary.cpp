// With the two features (a, b) of each pair along an axis of their own, the rotation is
//   (a, b) * cos + (b, a) * (-sin, sin),
// and (b, a) is a flipped view. So applying it is three elementwise ops.

#include <cmath>
#include <vector>

#include <tendril/core.hpp>
#include <tendril/nn/rotary.hpp>

#include "parameters.hpp"

namespace tendril::nn {

using namespace detail;

namespace {

constexpr std::string_view kOp = "Rotary";

std::int64_t pair_axis(bool interleaved) { return interleaved ? -1 : -2; }

Tensor angles_of(const Tensor& positions, std::int64_t width, const RotaryOptions& options) {
  if (positions.ndim() == 0) {
    fail<ShapeError>(kOp, ": the positions must be [..., length], not 0-d; for one position, pass ",
                     "expand_dims(position)");
  }
  const DefaultDevice beside_positions(positions.device());
  const Tensor frequencies = options.frequencies ? options.frequencies->to(positions.device())
                                                 : rotary_frequencies(width, options.base);
  if (frequencies.ndim() != 1 || frequencies.size() == 0 || 2 * frequencies.size() > width) {
    fail<ShapeError>(kOp, ": the frequencies have shape ", frequencies.shape(),
                     ", but must be [pairs], with 1 to ", width / 2, " pairs for a width of ",
                     width);
  }
  // In float32, an angle at position 100,000 would be off by up to 0.004.
  const Tensor angles =
      expand_dims(positions.astype(float64), {-2, -1}) * frequencies.astype(float64);
  return expand_dims(angles, pair_axis(options.interleaved));
}

Tensor signed_sines(const Tensor& angles, bool interleaved) {
  const Tensor sines = sin(angles);
  return concat({-sines, sines}, pair_axis(interleaved));
}

/// Whether `x` is [..., length, heads, width] for angles of shape `table`.
bool fits(const Shape& x, const Shape& table, std::int64_t width) {
  if (x.size() + 1 < table.size() || x[-1] != width || x[-3] != table[-4]) {
    return false;
  }
  for (int axis = -5; axis >= -static_cast<int>(table.size()); --axis) {
    if (table[axis] != 1 && table[axis] != x[axis + 1]) {
      return false;
    }
  }
  return true;
}

}  // namespace

Tensor rotary_frequencies(Integer width, double base) {
  const std::int64_t features = positive("rotary_frequencies", "the width", width);
  if (features % 2 != 0) {
    fail<ValueError>("rotary_frequencies: the width must be even, not ", features);
  }
  if (!(base > 0)) {
    fail<ValueError>("rotary_frequencies: the base must be positive, not ", base);
  }
  std::vector<double> frequencies;
  for (std::int64_t feature = 0; feature < features; feature += 2) {
    frequencies.push_back(
        std::pow(base, -static_cast<double>(feature) / static_cast<double>(features)));
  }
  return tensor(frequencies, float64);
}

Rotary::Rotary(const Tensor& positions, Integer width, const RotaryOptions& options)
    : angles_(angles_of(positions, positive(kOp, "the width", width), options)),
      cosines_(cos(angles_).astype(float32)),
      sines_(signed_sines(angles_, options.interleaved).astype(float32)),
      width_(std::int64_t{width}),
      interleaved_(options.interleaved) {}

Tensor Rotary::operator()(const Tensor& x) const {
  const Shape shape = x.shape();
  const Shape table = sines_.shape();
  if (!fits(shape, table, width_)) {
    fail<ShapeError>(kOp, ": the input has shape ", shape, ", but positions of shape ",
                     Shape(std::span(table.data(), table.size() - 3)), " take [..., ", table[-4],
                     ", heads, ", width_.value(), "]");
  }
  const DType dtype = floating(kOp, x.dtype());
  const bool is_double = dtype == float64;
  const std::int64_t turned = table[-1] * table[-2];
  const bool is_partial = turned < shape[-1];

  Shape in_pairs = shape;
  in_pairs[-1] = table[-2];
  in_pairs.push_back(table[-1]);
  const Tensor pairs = reshape(is_partial ? x(ellipsis, slice(0, turned)) : x, in_pairs)
                           .astype(at_least_single(dtype));
  Tensor y = pairs * (is_double ? cos(angles_) : cosines_) +
             flip(pairs, pair_axis(interleaved_)) *
                 (is_double ? signed_sines(angles_, interleaved_) : sines_);
  y = flatten(y.astype(dtype), -2);
  return is_partial ? concat({y, x(ellipsis, slice(turned, shape[-1]))}, -1) : y;
}

Tensor rotary_embedding(const Tensor& x, Operand positions, const RotaryOptions& options) {
  if (x.ndim() < 3) {
    fail<ShapeError>("rotary_embedding: the input has shape ", x.shape(),
                     ", but must be [..., length, heads, width]");
  }
  const DefaultDevice beside_x(x.device());
  const bool is_start = !positions.is_tensor() || positions.tensor().ndim() == 0;
  return Rotary(is_start ? arange(x.shape()[-3], float64) + positions : positions.tensor(),
                x.shape()[-1], options)(x);
}

}  // namespace tendril::nn
