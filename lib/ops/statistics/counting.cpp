// Sums by group: segments, counts of integers and histograms.

#include <tendril/ops/validation.hpp>

#include "ops/creation/creation.hpp"
#include "ops/family.hpp"

namespace tendril {

using namespace detail;

namespace {

Tensor sum_by_id(std::string_view op, const Tensor& data, const Tensor& ids, std::int64_t count) {
  const Sizes shape = checked_sizes(op, data);
  if (checked_sizes(op, ids).size() != 1 || shape.empty() || shape[0] != ids.size()) {
    fail<ShapeError>(op, ": shapes ", data.shape(), " and ", ids.shape(),
                     " do not fit; give a vector with one integer for each row");
  }
  if (!is_integer(ids.dtype())) {
    fail<DTypeError>(op, ": the ids must be integers, not ", ids.dtype());
  }
  const Tensor rows =
      validated(ids, (ids < 0) | (ids >= count), "segment_sum, bincount: id out of range");
  const DType dtype = has_derivative(data.dtype()) || data.dtype() == uint64 ? data.dtype() : int64;
  const Tensor terms = data.astype(working_dtype(dtype));
  return filled_like(terms, with_leading(count, shape.subspan(1)), 0)
      .at(rows)
      .add(terms)
      .astype(dtype);
}

Tensor weights_of(std::string_view op, const Tensor& x, const Tensor& weights) {
  if (weights.defined() && weights.shape() != x.shape()) {
    fail<ShapeError>(op, ": the weights have shape ", weights.shape(), ", but the data has ",
                     x.shape());
  }
  return weights.defined() ? weights : full_like(x, 1, int64);
}

}  // namespace

Tensor segment_sum(const Tensor& data, const Tensor& ids, Integer count) {
  return sum_by_id("segment_sum", data, ids, count);
}

Tensor bincount(const Tensor& x, const BincountOptions& options) {
  const std::int64_t length = options.length.get() ? *options.length.get()
                              : checked("bincount", x).size == 0
                                  ? 0
                                  : std::max<std::int64_t>(max(x).item<std::int64_t>(), 0) + 1;
  return sum_by_id("bincount", weights_of("bincount", x, options.weights), x, length);
}

Histogram histogram(const Tensor& x, const Tensor& edges, const HistogramOptions& options) {
  constexpr std::string_view kOp = "histogram";
  checked(kOp, x);
  if (checked_sizes(kOp, edges).size() != 1 || edges.size() < 2) {
    fail<ShapeError>(kOp, ": the edges have shape ", edges.shape(),
                     "; give a vector of two or more");
  }
  const Tensor rising = validated(edges, ~(edges[slice(0, -1)] <= edges[slice(1, none)]),
                                  "histogram: edges must rise, and no NaN");
  const Tensor values = flatten(x);
  // One more bin at each end takes what lies outside.
  const Tensor bins = searchsorted(rising, values, {.side = Side::right}) - (values == rising[-1]);
  const Tensor counts = sum_by_id(kOp, flatten(weights_of(kOp, x, options.weights)), bins,
                                  edges.size() + 1)[slice(1, -1)];
  return {options.density ? counts / diff(edges) / sum(counts) : counts, edges};
}

Histogram histogram(const Tensor& x, Integer bins, const HistogramOptions& options) {
  if (bins < 1) {
    fail<ValueError>("histogram: there must be at least one bin, not ", std::int64_t{bins});
  }
  const bool spans_data = checked("histogram", x).size > 0 && !options.range;
  const auto [from, to] = options.range.value_or(std::pair(0.0, 1.0));
  const Tensor low =
      spans_data ? min(x).astype(float64) : boxed("histogram", from, float64, x.device());
  const Tensor high =
      spans_data ? max(x).astype(float64) : boxed("histogram", to, float64, x.device());
  const Tensor margin = (low == high).astype(float64) / 2;
  const Tensor steps = iota(bins + 1, x.device());
  const Tensor width = (high - low + 2 * margin) / std::int64_t{bins};
  const Tensor edges =
      where(steps == std::int64_t{bins}, high + margin, low - margin + steps * width);
  return histogram(x, is_floating(x.dtype()) ? edges.astype(working_dtype(x.dtype())) : edges,
                   options);
}

}  // namespace tendril
