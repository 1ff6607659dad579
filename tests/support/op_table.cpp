#include "support/op_table.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tendril::testing {
namespace {

/// A linear congruential generator: the standard distributions differ between libraries.
double next_fraction(std::uint64_t& state) {
  state = state * 6364136223846793005U + 1442695040888963407U;
  return static_cast<double>(state >> 11) * 0x1p-53;
}

Tensor draw(const Argument& from, const Shape& shape, DType dtype, std::uint64_t& state) {
  const bool whole = !is_floating(dtype);
  const double low = whole ? std::ceil(from.low) : from.low;
  const double high = dtype == bool_ ? std::min(from.high, 1.0) : from.high;
  const double width = whole ? std::floor(high) + 1 - low : high - low;
  const bool either_sign = from.either_sign && (!whole || is_signed_integer(dtype));
  std::vector<double> values(std::accumulate(shape.begin(), shape.end(), 1U, std::multiplies()));
  for (double& value : values) {
    value = low + width * next_fraction(state);
    if (next_fraction(state) < 0.5 && either_sign) {
      value = -value;
    }
    value = whole ? std::trunc(value) : value;
  }
  return tensor(values, shape, dtype);
}

}  // namespace

OpRow row(std::string name, Tensor (*op)(const Tensors&), Exact (*reference)(const Exacts&),
          std::vector<Shapes> calls, RowTraits traits) {
  return {std::move(name), op, reference, std::move(calls), std::move(traits)};
}

const std::vector<OpRow>& op_table() {
  static const std::vector<OpRow> table = [] {
    std::vector<OpRow> rows;
    for (const auto family :
         {elementwise_rows, math_rows, special_rows, reduction_rows, layout_rows, creation_rows,
          array_rows, linalg_rows, network_rows, attention_rows, update_rows}) {
      std::ranges::move(family(), std::back_inserter(rows));
    }
    return rows;
  }();
  return table;
}

Tensors Sample::arguments(std::uint64_t seed) const {
  std::uint64_t state = (seed + 1) * 0x9e37'79b9'7f4a'7c15;
  Tensors drawn;
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    const Argument& from = i < row.traits.from.size() ? row.traits.from[i] : kAnywhere;
    drawn.push_back(draw(from, shapes[i], from.dtype.value_or(dtype), state));
  }
  return drawn;
}

Exact Sample::expected(const Tensors& arguments) const {
  Exacts values(arguments.size());
  std::ranges::transform(arguments, values.begin(), exact);
  return row.reference(values);
}

std::string Sample::description() const {
  std::string text = row.name + " in " + std::string(to_string(dtype)) + " of";
  for (const Shape& shape : shapes) {
    text.append(" ").append(to_string(shape));
  }
  return text;
}

}  // namespace tendril::testing
