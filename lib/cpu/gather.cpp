#include "cpu/gather.hpp"

#include <cstring>
#include <vector>

#include <tendril/error.hpp>

#include "core/fail.hpp"
#include "core/pool.hpp"
#include "cpu/elementwise.hpp"
#include "cpu/kernel_table.hpp"
#include "cpu/parallel.hpp"

namespace tendril::detail::cpu {
namespace {

using Offsets = PooledVector<std::int64_t>;

constexpr std::int64_t kBytesPerThread = 1 << 17;

/// The byte offset of each position of the axes from `first` up to `last`, in row-major order.
Offsets axis_offsets(const ArrayView& array, int first, int last) {
  Offsets offsets{0};
  for (int axis = last; axis-- > first;) {
    const std::int64_t step = array.strides[axis] * itemsize(array.dtype);
    const std::size_t inner = offsets.size();
    offsets.resize(inner * static_cast<std::size_t>(array.shape[axis]));
    for (std::size_t i = inner; i < offsets.size(); ++i) {
      offsets[i] = offsets[i - inner] + step;
    }
  }
  return offsets;
}

Offsets selected_offsets(const ArrayView& array, const Selection& selection) {
  Offsets offsets(static_cast<std::size_t>(selection.indices[0].size));
  int axis = selection.axis;
  for (const ArrayView& index_array : selection.indices) {
    const auto* indices = reinterpret_cast<const std::int64_t*>(index_array.data);
    const std::int64_t size = array.shape[axis];
    const std::int64_t step = array.strides[axis] * itemsize(array.dtype);
    for (std::size_t i = 0; i < offsets.size(); ++i) {
      const std::int64_t index = indices[i];
      if (index < -size || index >= size) {
        fail<IndexError>(selection.op, ": index ", index, " is out of range for an axis of size ",
                         size);
      }
      offsets[i] += (index < 0 ? index + size : index) * step;
    }
    ++axis;
  }
  return offsets;
}

/// The selected elements of an array, as runs of adjacent ones in the order of the dense side.
class Runs {
 public:
  Runs(const ArrayView& array, const Selection& selection)
      : first_(array.data), selected_(selected_offsets(array, selection)) {
    if (array.size == 0) {
      return;
    }
    const int inner_axis = selection.axis + static_cast<int>(selection.indices.size());
    int run_axis = array.rank;
    while (run_axis > inner_axis &&
           (array.shape[run_axis - 1] == 1 || array.strides[run_axis - 1] == length_)) {
      length_ *= array.shape[--run_axis];
    }
    bytes_ = length_ * itemsize(array.dtype);
    outer_ = axis_offsets(array, 0, selection.axis);
    inner_ = axis_offsets(array, inner_axis, run_axis);
  }

  std::int64_t length() const { return length_; }
  std::int64_t bytes() const { return bytes_; }
  std::int64_t entry_count() const { return std::ssize(outer_) * std::ssize(selected_); }
  std::int64_t entry_bytes() const { return std::ssize(inner_) * bytes_; }

  /// Calls `visit(run, dense_run)` for the runs of a non-empty range of entries.
  template <class Visit>
  void for_each(std::byte* dense, std::int64_t begin, std::int64_t end, const Visit& visit) const {
    const std::int64_t count = std::ssize(selected_);
    const std::int64_t* outer = outer_.data() + begin / count;
    const std::span selected(selected_);
    const std::span inner(inner_);
    const std::int64_t step = bytes_;
    std::int64_t position = begin % count;
    dense += begin * entry_bytes();
    for (std::int64_t entry = begin; entry < end; ++entry) {
      std::byte* const base = first_ + *outer + selected[position];
      for (const std::int64_t offset : inner) {
        visit(base + offset, dense);
        dense += step;
      }
      if (++position == count) {
        position = 0;
        ++outer;
      }
    }
  }

 private:
  std::byte* first_;
  Offsets selected_;
  Offsets outer_;
  Offsets inner_;
  std::int64_t length_ = 1;
  std::int64_t bytes_ = 0;
};

/// Calls `use(copy)` with a function that copies `bytes`, without a call for single elements.
template <class Use>
void with_copier(std::int64_t bytes, const Use& use) {
  if (bytes == 4) {
    use([](std::byte* to, const std::byte* from) { std::memcpy(to, from, 4); });
  } else if (bytes == 8) {
    use([](std::byte* to, const std::byte* from) { std::memcpy(to, from, 8); });
  } else {
    use([bytes](std::byte* to, const std::byte* from) {
      std::memcpy(to, from, static_cast<std::size_t>(bytes));
    });
  }
}

}  // namespace

void gather(const ArrayView& out, const ArrayView& from, const Selection& selection) {
  const Runs runs(from, selection);
  if (out.size == 0) {
    return;
  }
  with_copier(runs.bytes(), [&](const auto& copy) {
    parallel_for(runs.entry_count(), kBytesPerThread / runs.entry_bytes(),
                 [&](std::int64_t begin, std::int64_t end) {
                   runs.for_each(out.data, begin, end,
                                 [&](std::byte* run, std::byte* dense) { copy(dense, run); });
                 });
  });
}

void scatter_set(const ArrayView& out, const ArrayView& values, const Selection& selection) {
  const Runs runs(out, selection);
  if (values.size > 0) {
    with_copier(runs.bytes(),
                [&](const auto& copy) { runs.for_each(values.data, 0, runs.entry_count(), copy); });
  }
}

void scatter_combine(std::size_t formula, const ArrayView& out, const ArrayView& values,
                     const Selection& selection) {
  const Runs runs(out, selection);
  if (values.size == 0) {
    return;
  }
  const std::int64_t length = runs.length();
  const std::int64_t stride = 1;
  const Loop combine = loop(formula, out.dtype, Form::arrays);
  runs.for_each(values.data, 0, runs.entry_count(), [&](std::byte* run, std::byte* dense) {
    if (combine != nullptr) {
      combine(run, run, dense, length);
      return;
    }
    const ArrayView entry{run, &length, &stride, length, 1, out.dtype, true};
    map(formula, entry,
        std::array{entry, ArrayView{dense, &length, &stride, length, 1, out.dtype, true}});
  });
}

}  // namespace tendril::detail::cpu
