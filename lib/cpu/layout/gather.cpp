#include "cpu/layout/gather.hpp"

#include <algorithm>
#include <array>
#include <concepts>
#include <cstring>

#include <tendril/error.hpp>

#include "base/fail.hpp"
#include "base/pool.hpp"
#include "cpu/elementwise/elementwise.hpp"
#include "cpu/runtime/kernel_table.hpp"
#include "cpu/runtime/odometer.hpp"
#include "cpu/runtime/parallel.hpp"
#include "formulas/all.hpp"

namespace tendril::detail::cpu {
namespace {

using Offsets = PooledVector<std::int64_t>;

constexpr std::int64_t kBytesPerThread = 1 << 17;
// Finding a run costs as much as copying this many bytes more.
constexpr std::int64_t kBytesPerRun = 16;
// Indices become offsets a block at a time, so that those stay in the first-level cache.
constexpr std::int64_t kMostBlock = 1024;
constexpr std::int64_t kLeastSteady = 32;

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

/// One array of indices, and the axis that it indexes.
class IndexedAxis {
 public:
  IndexedAxis(const ArrayView& indices, const ArrayView& array, int axis, std::string_view op)
      : indices_(reinterpret_cast<const std::int64_t*>(indices.data)),
        size_(array.shape[axis]),
        step_(array.strides[axis] * itemsize(array.dtype)),
        op_(op) {
    for (int own = 0; own < indices.rank; ++own) {
      const Loop next{indices.shape[own], {indices.strides[own]}};
      if (row_.count == 1 || row_.steps[0] == next.count * next.steps[0]) {
        row_ = {row_.count * next.count, next.steps};
      } else if (next.count > 1) {
        rows_.push_back(std::exchange(row_, next));
      }
    }
  }

  /// How often each index is repeated in a row by broadcasting.
  std::int64_t repeats() const { return row_.steps[0] == 0 ? row_.count : 1; }

  /// Calls `use(i, offset)` with the byte offset that index number `first + i` stands for.
  template <std::invocable<std::int64_t, std::int64_t> Use>
  void for_each(std::int64_t first, std::int64_t count, Use use) const {
    const auto offset_of = [size = size_, step = step_, this](std::int64_t index) {
      if (static_cast<std::uint64_t>(index) >= static_cast<std::uint64_t>(size)) [[unlikely]] {
        if (index < -size || index >= size) {
          throw_out_of_range(op_, index, size);
        }
        index += size;
      }
      return index * step;
    };
    const std::int64_t stride = row_.steps[0];
    Odometer<1> row(rows_, first / row_.count);
    std::int64_t column = first % row_.count;
    for (std::int64_t i = 0; i < count; column = 0, row.advance()) {
      const std::int64_t end = std::min(count, i + row_.count - column);
      const std::int64_t* index = indices_ + row.offset(0) + column * stride;
      if (stride == 0) {
        for (const std::int64_t same = offset_of(*index); i < end; ++i) {
          use(i, same);
        }
      }
#pragma GCC unroll 4
      for (; i < end; ++i, index += stride) {
        use(i, offset_of(*index));
      }
    }
  }

 private:
  using Loop = Odometer<1>::Loop;

  const std::int64_t* indices_;
  std::int64_t size_;
  std::int64_t step_;
  std::string_view op_;
  PooledVector<Loop> rows_;
  Loop row_{1, {0}};
};

/// The selected elements of an array, as runs of adjacent ones in the order of the dense side. A
/// task takes one block of the indices at one position of the axes before the indexed ones.
class Runs {
 public:
  Runs(const ArrayView& array, const Selection& selection)
      : first_(array.data), count_(selection.indices[0].size) {
    int inner_axis = selection.axis;
    axes_.reserve(selection.indices.size());
    for (const ArrayView& indices : selection.indices) {
      steady_ = axes_.empty() ? steady_ : std::min(steady_, axes_.back().repeats());
      axes_.emplace_back(indices, array, inner_axis++, selection.op);
    }
    if (array.size == 0) {
      return;
    }
    int run_axis = array.rank;
    while (run_axis > inner_axis &&
           (array.shape[run_axis - 1] == 1 || array.strides[run_axis - 1] == length_)) {
      length_ *= array.shape[--run_axis];
    }
    bytes_ = length_ * itemsize(array.dtype);
    outer_ = axis_offsets(array, 0, selection.axis);
    inner_ = axis_offsets(array, inner_axis, run_axis);
    block_ = std::clamp<std::int64_t>(kBytesPerThread / 4 / entry_cost(), 1, kMostBlock);
  }

  std::int64_t length() const { return length_; }
  std::int64_t bytes() const { return bytes_; }
  std::int64_t task_count() const { return (count_ + block_ - 1) / block_ * std::ssize(outer_); }
  std::int64_t task_cost() const { return std::min(block_, count_) * entry_cost(); }

  /// Throws for an index out of range.
  void check() const {
    std::array<std::int64_t, kMostBlock> room;
    for (std::int64_t first = 0; first < count_; first += block_) {
      block_from(first, room);
    }
  }

  /// Calls `visit(run, dense_run)` for the runs of a range of tasks.
  template <std::invocable<std::byte*, std::byte*> Visit>
  void for_each(std::byte* dense, std::int64_t task, std::int64_t end, Visit visit) const {
    if (steady_ >= kLeastSteady && outer_.size() == 1 && inner_.size() == 1) {
      for_each_directly(dense, task * block_, std::min(end * block_, count_), visit);
      return;
    }
    const std::span inner(inner_);
    const std::int64_t step = bytes_;
    std::array<std::int64_t, kMostBlock> room;
    while (task < end) {
      const std::int64_t first = task / std::ssize(outer_) * block_;
      const std::span selected = block_from(first, room);
      for (auto outer = task % std::ssize(outer_); outer < std::ssize(outer_) && task < end;
           ++outer, ++task) {
        std::byte* const base = first_ + outer_[outer];
        std::byte* next = dense + (outer * count_ + first) * std::ssize(inner) * step;
        if (inner.size() == 1) {
#pragma GCC unroll 4
          for (const std::int64_t entry : selected) {
            visit(base + entry, std::exchange(next, next + step));
          }
          continue;
        }
        for (const std::int64_t entry : selected) {
          for (const std::int64_t offset : inner) {
            visit(base + entry + offset, std::exchange(next, next + step));
          }
        }
      }
    }
  }

 private:
  std::int64_t entry_cost() const { return std::ssize(inner_) * (bytes_ + kBytesPerRun); }

  std::span<const std::int64_t> block_from(std::int64_t first, std::span<std::int64_t> room) const {
    const std::span sums = room.first(std::min(block_, count_ - first));
    axes_[0].for_each(first, std::ssize(sums), [sums](auto i, auto offset) { sums[i] = offset; });
    for (const IndexedAxis& axis : std::span(axes_).subspan(1)) {
      axis.for_each(first, std::ssize(sums), [sums](auto i, auto offset) { sums[i] += offset; });
    }
    return sums;
  }

  /// Where each index stands for one run, and only the last axis's change quickly.
  template <class Visit>
  void for_each_directly(std::byte* dense, std::int64_t first, std::int64_t end,
                         Visit visit) const {
    while (first < end) {
      std::byte* base = first_;
      for (const IndexedAxis& axis : std::span(axes_).first(axes_.size() - 1)) {
        axis.for_each(first, 1, [&base](auto /*i*/, auto offset) { base += offset; });
      }
      const std::int64_t count = std::min(end - first, steady_ - first % steady_);
      axes_.back().for_each(first, count,
                            [=, step = bytes_, next = dense + first * bytes_](auto i, auto offset) {
                              visit(base + offset, next + i * step);
                            });
      first += count;
    }
  }

  std::byte* first_;
  std::int64_t count_;
  /// The indices of all axes but the last stay the same for stretches of this length.
  std::int64_t steady_ = count_;
  PooledVector<IndexedAxis> axes_;
  Offsets outer_;
  Offsets inner_;
  std::int64_t length_ = 1;
  std::int64_t bytes_ = 0;
  std::int64_t block_ = kMostBlock;
};

/// Calls `use(copy)` with a function that copies `bytes`, without a call if they are few.
template <std::int64_t Move = 1, class Use>
void with_copier(std::int64_t bytes, const Use& use) {
  if constexpr (Move > 16) {
    use([bytes](std::byte* to, const std::byte* from) {
      std::memcpy(to, from, static_cast<std::size_t>(bytes));
    });
  } else if (bytes == Move) {
    use([](std::byte* to, const std::byte* from) { std::memcpy(to, from, Move); });
  } else if (Move >= 8 && bytes > Move && bytes <= 2 * Move) {
    use([rest = bytes - Move](std::byte* to, const std::byte* from) {
      std::memcpy(to, from, Move);
      std::memcpy(to + rest, from + rest, Move);
    });
  } else {
    with_copier<2 * Move>(bytes, use);
  }
}

/// For runs too short to be worth the call of a vector loop.
template <class T>
void add_short_runs(const Runs& runs, std::byte* values) {
  const auto add = [](std::byte* run, const std::byte* dense, std::int64_t i = 0) {
    reinterpret_cast<T*>(run)[i] += reinterpret_cast<const T*>(dense)[i];
  };
  if (runs.length() == 1) {
    runs.for_each(values, 0, runs.task_count(), add);
    return;
  }
  runs.for_each(values, 0, runs.task_count(), [=, length = runs.length()](auto run, auto dense) {
    for (std::int64_t i = 0; i < length; ++i) {
      add(run, dense, i);
    }
  });
}

}  // namespace

void gather(const ArrayView& out, const ArrayView& from, const Selection& selection) {
  const Runs runs(from, selection);
  if (out.size == 0 || from.size == 0) {
    runs.check();
    return;
  }
  with_copier(runs.bytes(), [&](const auto& copy) {
    parallel_for(runs.task_count(), kBytesPerThread / runs.task_cost(),
                 [&](std::int64_t begin, std::int64_t end) {
                   runs.for_each(out.data, begin, end,
                                 [copy](std::byte* run, std::byte* dense) { copy(dense, run); });
                 });
  });
}

void scatter_set(const ArrayView& out, const ArrayView& values, const Selection& selection) {
  const Runs runs(out, selection);
  runs.check();
  if (values.size > 0) {
    with_copier(runs.bytes(),
                [&](const auto& copy) { runs.for_each(values.data, 0, runs.task_count(), copy); });
  }
}

void scatter_combine(std::size_t formula, const ArrayView& out, const ArrayView& values,
                     const Selection& selection) {
  const Runs runs(out, selection);
  runs.check();
  if (values.size == 0) {
    return;
  }
  const std::int64_t length = runs.length();
  if (formula == formula::kIndex<formula::Add> && length < 8 && itemsize(out.dtype) >= 4) {
    const auto add = out.dtype == float32       ? add_short_runs<float>
                     : out.dtype == float64     ? add_short_runs<double>
                     : itemsize(out.dtype) == 4 ? add_short_runs<std::uint32_t>
                                                : add_short_runs<std::uint64_t>;
    add(runs, values.data);
    return;
  }
  const std::int64_t stride = 1;
  const Loop combine = loop(formula, out.dtype, Form::arrays);
  runs.for_each(values.data, 0, runs.task_count(), [&](std::byte* run, std::byte* dense) {
    if (combine != nullptr) {
      combine(run, run, dense, length);
      return;
    }
    const ArrayView entry{run, &length, &stride, length, 1, out.dtype, true};
    map(formula, entry,
        std::array{entry, ArrayView{dense, &length, &stride, length, 1, out.dtype, true}});
  });
}

void throw_out_of_range(std::string_view op, std::int64_t index, std::int64_t size) {
  fail<IndexError>(op, ": index ", index, " is out of range for an axis of size ", size);
}

}  // namespace tendril::detail::cpu
