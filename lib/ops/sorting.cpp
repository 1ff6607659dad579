#include <algorithm>
#include <cmath>
#include <vector>

#include "cpu/copy.hpp"
#include "cpu/parallel.hpp"
#include "ops/family.hpp"

namespace tendril {
namespace detail {
namespace {

constexpr std::int64_t kElementsPerThread = 2048;

/// Orders pairs of a key and its position. NaN is last, and positions settle ties, so any sort is
/// stable.
template <Number Key>
bool goes_first(const std::pair<Key, std::int64_t>& a, const std::pair<Key, std::int64_t>& b) {
  if (std::isnan(a.first) != std::isnan(b.first)) {
    return std::isnan(b.first);
  }
  return a.first < b.first || (!(b.first < a.first) && a.second < b.second);
}

/// Sorts each row as `Key`, which holds every value of the tensor's dtype.
template <Number Key>
void argsort_rows(const Tensor& x, std::int64_t* positions) {
  const Tensor keys = allocate("argsort", backend::sizes(x), dtype_of<Key>);
  cpu::copy(view_of(keys), view_of(x));
  const std::int64_t length = backend::sizes(x).back();
  cpu::parallel_for(
      x.size() / length, kElementsPerThread / length, [&](std::int64_t begin, std::int64_t end) {
        std::vector<std::pair<Key, std::int64_t>> row(static_cast<std::size_t>(length));
        for (std::int64_t start = begin * length; start < end * length; start += length) {
          for (std::int64_t i = 0; i < length; ++i) {
            row[i] = {elements_of<const Key>(keys)[start + i], i};
          }
          std::ranges::sort(row, [](const auto& a, const auto& b) { return goes_first(a, b); });
          std::ranges::transform(row, positions + start, &std::pair<Key, std::int64_t>::second);
        }
      });
}

/// Along the last axis.
constexpr Primitive kArgsort{
    .name = "argsort",
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          infer_like_input(call, outputs);
          outputs[0].dtype = int64;
        },
    .kernel =
        [](const Call& call, std::span<Tensor> outputs) {
          const DType dtype = call[0].dtype();
          const auto sort_rows = is_floating(dtype) ? argsort_rows<double>
                                 : dtype == uint64  ? argsort_rows<std::uint64_t>
                                                    : argsort_rows<std::int64_t>;
          if (call[0].size() > 0) {
            sort_rows(call[0], elements_of<std::int64_t>(outputs[0]));
          }
        },
    .batch = backend::broadcasting_batch,
    .piecewise_constant = true,
};

Tensor sorted_positions(std::string_view op, const Tensor& x, std::int64_t axis) {
  const std::size_t along = checked_axis(op, axis, checked_sizes(op, x));
  return swapaxes(dispatch(kArgsort, {swapaxes(x, along, -1)}), along, -1);
}

}  // namespace

PrimitiveList sorting_primitives() { return list_primitives<kArgsort>(); }

}  // namespace detail

Tensor argsort(const Tensor& x, Integer axis) {
  return detail::sorted_positions("argsort", x, axis);
}

Tensor sort(const Tensor& x, Integer axis) {
  return take_along_axis(x, detail::sorted_positions("sort", x, axis), axis);
}

}  // namespace tendril
