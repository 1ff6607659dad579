#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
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

/// A number that ascends as the element descends. `bits` hold a float64, an int64 or a uint64.
std::uint64_t descending_key(std::uint64_t bits, DType dtype) {
  constexpr std::uint64_t kSign = std::uint64_t{1} << 63;
  if (dtype != float64) {
    return dtype == int64 ? ~(bits ^ kSign) : ~bits;
  }
  const auto value = std::bit_cast<double>(bits);
  if (std::isnan(value)) {
    return 0;
  }
  return value < 0 ? bits : ~(bits | kSign);
}

void topk_kernel(const Call& call, std::span<Tensor> outputs) {
  if (outputs[0].size() == 0) {
    return;
  }
  const Tensor& x = call[0];
  const DType dtype = is_floating(x.dtype()) ? float64 : x.dtype() == uint64 ? uint64 : int64;
  const Tensor wide = allocate("topk", backend::sizes(x), dtype);
  cpu::copy(view_of(wide), view_of(x));
  const std::int64_t length = backend::sizes(x).back();
  const std::int64_t count = backend::sizes(outputs[0]).back();
  const auto select_rows = [&](std::int64_t begin, std::int64_t end) {
    // The position breaks ties, which makes the order total and the result stable.
    using Entry = std::pair<std::uint64_t, std::int64_t>;
    std::vector<Entry, PoolAllocator<Entry>> row(static_cast<std::size_t>(length));
    for (std::int64_t line = begin; line < end; ++line) {
      const std::byte* elements = elements_of<const std::byte>(wide) + line * length * 8;
      for (std::int64_t i = 0; i < length; ++i) {
        std::uint64_t bits = 0;
        std::memcpy(&bits, elements + i * 8, sizeof(bits));
        row[i] = {descending_key(bits, dtype), i};
      }
      std::nth_element(row.begin(), row.begin() + count, row.end());
      std::sort(row.begin(), row.begin() + count);
      std::ranges::transform(row.begin(), row.begin() + count,
                             elements_of<std::int64_t>(outputs[0]) + line * count, &Entry::second);
    }
  };
  cpu::parallel_for(x.size() / length, kElementsPerThread / length, select_rows);
}

constexpr Primitive kTopK{
    .name = "topk",
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          infer_like_input(call, outputs);
          outputs[0].shape[-1] = call.attributes.as<backend::TopKAttributes>().count;
          outputs[0].dtype = int64;
        },
    .kernel = topk_kernel,
    .batch = backend::broadcasting_batch,
    .piecewise_constant = true,
};

Tensor largest_positions(const Tensor& x, std::size_t axis, std::int64_t count) {
  return swapaxes(dispatch(kTopK, {swapaxes(x, axis, -1)}, backend::TopKAttributes{count}), axis,
                  -1);
}

Tensor sorted_positions(std::string_view op, const Tensor& x, std::int64_t axis,
                        const SortOptions& options) {
  if (!options.descending) {
    return sorted_positions(op, x, axis);
  }
  const Sizes shape = checked_sizes(op, x);
  const std::size_t along = checked_axis(op, axis, shape);
  return largest_positions(x, along, shape[along]);
}

}  // namespace

PrimitiveList sorting_primitives() { return list_primitives<kArgsort, kTopK>(); }

}  // namespace detail

Tensor argsort(const Tensor& x, Integer axis) {
  return detail::sorted_positions("argsort", x, axis);
}

Tensor sort(const Tensor& x, Integer axis) {
  return take_along_axis(x, detail::sorted_positions("sort", x, axis), axis);
}

Tensor argsort(const Tensor& x, Integer axis, const SortOptions& options) {
  return detail::sorted_positions("argsort", x, axis, options);
}

Tensor sort(const Tensor& x, Integer axis, const SortOptions& options) {
  return take_along_axis(x, detail::sorted_positions("sort", x, axis, options), axis);
}

TopK topk(const Tensor& x, Integer k, Integer axis) {
  const backend::Sizes shape = detail::checked_sizes("topk", x);
  const std::size_t along = detail::checked_axis("topk", axis, shape);
  if (k < 0 || k > shape[along]) {
    detail::fail<ShapeError>("topk: k is ", std::int64_t{k}, ", and for axis ", along, " of shape ",
                             Shape(shape), " it must be from 0 to ", shape[along]);
  }
  const Tensor indices = detail::largest_positions(x, along, k);
  return {take_along_axis(x, indices, along), indices};
}

}  // namespace tendril
