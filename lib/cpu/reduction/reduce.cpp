// Note [Reducing in passes]
// A pass cuts one reduced axis into blocks of a bounded length and leaves one partial result per
// block. Passes repeat until no reduced axis is left. So sums are blocked along any axis, every
// block is a task for any thread, and the bits do not depend on the number of threads.

#include "cpu/reduction/reduce.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <optional>
#include <span>

#include <tendril/dtype.hpp>

#include "base/pool.hpp"
#include "cpu/layout/copy.hpp"
#include "cpu/reduction/reduce_kernels.hpp"
#include "cpu/runtime/kernel_table.hpp"
#include "cpu/runtime/odometer.hpp"
#include "cpu/runtime/parallel.hpp"

namespace tendril::detail::cpu {
namespace {

// The length of a block, along and across the direction of memory.
constexpr std::int64_t kRowBlock = 16384;
constexpr std::int64_t kColumnBlock = 256;
// The most elements that a task gathers or converts before reducing them.
constexpr std::int64_t kStagedElements = kRowBlock;
// The least input that pays for a thread.
constexpr std::int64_t kBytesPerThread = std::int64_t{128} << 10;

constexpr std::int64_t blocks_in(std::int64_t size, std::int64_t block) {
  return (size - 1) / block + 1;
}

/// The size of the fewest blocks of at most `most` that are about equal, in whole groups of 8.
constexpr std::int64_t even_part(std::int64_t size, std::int64_t most) {
  return std::min(size, blocks_in(blocks_in(size, blocks_in(size, most)), 8) * 8);
}

const ReduceLoops& loops_of(Reduction reduction, DType dtype) {
  return kernels().reduce->loops[static_cast<std::size_t>(reduction)][index_of(dtype)];
}

struct Axis {
  std::int64_t size;
  std::int64_t stride;
  std::int64_t out_stride;  ///< Zero exactly when the axis is reduced.

  bool reduced() const { return out_stride == 0; }
};

/// The input or the partial results: axes longer than 1, outermost in memory first, with neighbours
/// merged where they can be.
struct Operand {
  std::byte* data;
  DType dtype;
  std::size_t rank;
  std::array<Axis, kMaxRank> axes;

  void merge_axes() {
    std::size_t merged = 0;
    for (const Axis& axis : std::span(axes.data(), rank)) {
      if (axis.size == 1) {
        continue;
      }
      if (merged > 0 && axes[merged - 1].stride == axis.size * axis.stride &&
          axes[merged - 1].out_stride == axis.size * axis.out_stride) {
        axes[merged - 1] = {axes[merged - 1].size * axis.size, axis.stride, axis.out_stride};
      } else {
        axes[merged++] = axis;
      }
    }
    rank = merged;
  }

  std::optional<std::size_t> innermost_reduced() const {
    for (std::size_t axis = rank; axis-- > 0;) {
      if (axes[axis].reduced()) {
        return axis;
      }
    }
    return std::nullopt;
  }
};

void describe(Operand& operand, const ArrayView& in, std::uint64_t reduced_axes) {
  operand.data = in.data;
  operand.dtype = in.dtype;
  operand.rank = static_cast<std::size_t>(in.rank);
  // An axis that only repeats its data goes outermost, leaving the inside to those that move.
  const auto distance = [](const Axis& axis) {
    return axis.stride == 0 ? std::numeric_limits<std::int64_t>::max() : std::abs(axis.stride);
  };
  std::int64_t out_stride = 1;
  for (std::size_t index = operand.rank; index-- > 0;) {
    Axis axis{in.shape[index], in.strides[index], 0};
    if ((reduced_axes >> index & 1U) == 0) {
      axis.out_stride = out_stride;
      out_stride *= axis.size;
    } else if (axis.stride < 0) {
      operand.data += (axis.size - 1) * axis.stride * itemsize(in.dtype);
      axis.stride = -axis.stride;
    }
    std::size_t place = index;
    for (; place + 1 < operand.rank && distance(operand.axes[place + 1]) > distance(axis);
         ++place) {
      operand.axes[place] = operand.axes[place + 1];
    }
    operand.axes[place] = axis;
  }
  operand.merge_axes();
}

/// One pass over an operand. Each task reduces a matrix that spans a block of the reduced axis and
/// some positions of one other axis, its lanes.
class Pass {
 public:
  Pass(const Operand& in, std::size_t reduced, DType dtype)
      : in_(in), reduced_(reduced), dtype_(dtype), along_rows_(reduced + 1 == in.rank) {
    const std::size_t lanes = along_rows_ ? in.rank - 2 : in.rank - 1;
    length_ = {in.axes[reduced].size, {in.axes[reduced].stride, 0}};
    staged_ = in.dtype == float16 || in.axes[in.rank - 1].stride != 1;
    block_ =
        along_rows_ ? std::min(length_.count, kRowBlock) : even_part(length_.count, kColumnBlock);

    // The loops over tasks are those over the other axes, then blocks, then groups of lanes.
    const std::size_t others = in.rank == 1 ? 0 : in.rank - 2;
    std::size_t next = others;
    for (std::size_t axis = in.rank; axis-- > 0;) {
      const Loop loop{in.axes[axis].size, {in.axes[axis].stride, result_size_}};
      if (axis == reduced) {
        length_ = loop;
      } else if (axis == lanes) {
        lanes_ = loop;
      } else {
        loops_[--next] = loop;
      }
      result_size_ *= axis == reduced ? blocks_in(loop.count, block_) : loop.count;
    }
    group_ =
        std::min(along_rows_ || staged_ ? kStagedElements / block_ : lanes_.count, lanes_.count);
    group_ = along_rows_ ? group_ : std::min(group_, kMostReducedColumns);
    loops_[others] = {blocks_in(length_.count, block_),
                      {block_ * length_.steps[0], length_.steps[1]}};
    loops_[others + 1] = {blocks_in(lanes_.count, group_),
                          {group_ * lanes_.steps[0], group_ * lanes_.steps[1]}};
    depth_ = others + 2;
  }

  std::int64_t result_size() const { return result_size_; }

  /// The dense results as the operand of what follows, still without their memory.
  void describe_result(Operand& result) const {
    result.dtype = dtype_;
    result.rank = in_.rank;
    std::int64_t stride = 1;
    for (std::size_t axis = in_.rank; axis-- > 0;) {
      const std::int64_t size = axis == reduced_ ? loops_[depth_ - 2].count : in_.axes[axis].size;
      result.axes[axis] = {size, stride, in_.axes[axis].out_stride};
      stride *= size;
    }
    result.merge_axes();
  }

  void run(Reduction reduction, std::byte* out) const {
    const ReduceLoops& kernel = loops_of(reduction, staged_ ? dtype_ : in_.dtype);
    std::int64_t tasks = 1;
    for (const Loop& loop : std::span(loops_.data(), depth_)) {
      tasks *= loop.count;
    }
    // Gathering an element, or starting on a row, takes as long as reading several in a run.
    const std::int64_t row_bytes = (along_rows_ ? block_ : group_) * itemsize(dtype_);
    const std::int64_t task_bytes =
        (along_rows_ ? group_ : block_) * ((staged_ ? 4 : 1) * row_bytes + 64);
    parallel_for(tasks, blocks_in(kBytesPerThread, task_bytes),
                 [&](std::int64_t begin, std::int64_t end) { run_tasks(kernel, out, begin, end); });
  }

 private:
  /// Steps through the input and the results.
  using Loop = Odometer<2>::Loop;

  void run_tasks(const ReduceLoops& kernel, std::byte* results, std::int64_t begin,
                 std::int64_t end) const {
    std::optional<Scratch> stage;
    if (staged_) {
      stage.emplace(static_cast<std::size_t>(block_ * group_ * itemsize(dtype_)));
    }
    const std::array strides = along_rows_ ? std::array{lanes_.steps[0], length_.steps[0]}
                                           : std::array{length_.steps[0], lanes_.steps[0]};
    Odometer<2> task(std::span(loops_.data(), depth_), begin);
    for (std::int64_t i = begin; i < end; ++i, task.advance()) {
      const std::int64_t length = std::min(block_, length_.count - task.index(depth_ - 2) * block_);
      const std::int64_t lanes = std::min(group_, lanes_.count - task.index(depth_ - 1) * group_);
      const std::array shape = along_rows_ ? std::array{lanes, length} : std::array{length, lanes};
      std::byte* matrix = in_.data + task.offset(0) * itemsize(in_.dtype);
      std::int64_t row_stride = strides[0];
      if (stage) {
        const std::array<std::int64_t, 2> dense{shape[1], 1};
        copy({stage->as<std::byte>(), shape.data(), dense.data(), length * lanes, 2, dtype_, true},
             {matrix, shape.data(), strides.data(), length * lanes, 2, in_.dtype, false});
        matrix = stage->as<std::byte>();
        row_stride = shape[1];
      }
      std::byte* out = results + task.offset(1) * itemsize(dtype_);
      if (along_rows_) {
        kernel.each_row(out, lanes_.steps[1], matrix, row_stride, lanes, length);
      } else {
        kernel.each_column(out, matrix, row_stride, length, lanes);
      }
    }
  }

  const Operand& in_;
  std::size_t reduced_;
  DType dtype_;
  bool along_rows_;
  bool staged_;
  Loop length_;
  Loop lanes_{1, {0, 0}};
  std::int64_t block_;
  std::int64_t group_;
  std::int64_t result_size_ = 1;
  std::size_t depth_;
  std::array<Loop, kMaxRank> loops_;
};

/// Moves an operand that has no reduced axis left into the order and dtype of `out`.
void finish(const ArrayView& out, const Operand& in) {
  std::array<std::int64_t, kMaxRank> shape;
  std::array<std::int64_t, kMaxRank> strides;
  std::array<std::int64_t, kMaxRank> out_strides;
  for (std::size_t axis = 0; axis < in.rank; ++axis) {
    shape[axis] = in.axes[axis].size;
    strides[axis] = in.axes[axis].stride;
    out_strides[axis] = in.axes[axis].out_stride;
  }
  const auto rank = static_cast<int>(in.rank);
  copy({out.data, shape.data(), out_strides.data(), out.size, rank, out.dtype, false},
       {in.data, shape.data(), strides.data(), out.size, rank, in.dtype, false});
}

void reduce_in_passes(Reduction reduction, const ArrayView& out, const Operand& in) {
  const std::optional<std::size_t> reduced = in.innermost_reduced();
  if (!reduced) {
    finish(out, in);
    return;
  }
  const DType dtype = is_half(in.dtype) ? float32 : in.dtype;
  const Pass pass(in, *reduced, dtype);
  Operand result;
  pass.describe_result(result);
  // Had its axes been in the order of `out`, they would have merged into one.
  if (dtype == out.dtype && pass.result_size() == out.size && result.rank <= 1) {
    pass.run(reduction, out.data);
    return;
  }
  const Scratch memory(static_cast<std::size_t>(pass.result_size()) *
                       static_cast<std::size_t>(itemsize(dtype)));
  result.data = memory.as<std::byte>();
  pass.run(reduction, result.data);
  reduce_in_passes(reduction, out, result);
}

[[gnu::noinline]] void reduce_any(Reduction reduction, const ArrayView& out, const ArrayView& in,
                                  std::uint64_t axes) {
  if (in.size > 0) {
    Operand operand;
    describe(operand, in, axes);
    reduce_in_passes(reduction, out, operand);
  } else if (out.size > 0) {
    auto identity = static_cast<std::byte>(reduction == Reduction::prod);
    const std::int64_t step = 1;
    copy({out.data, &out.size, &step, out.size, 1, out.dtype, true},
         {&identity, nullptr, nullptr, 1, 0, uint8, true});
  }
}

}  // namespace

void reduce(Reduction reduction, const ArrayView& out, const ArrayView& in, std::uint64_t axes) {
  // A small dense array whose reduced axes all lead or all trail is a single task.
  if (in.dense && in.size > 0 && in.size <= kRowBlock && !is_half(in.dtype) && axes != 0) {
    std::int64_t length = 1;
    for (std::uint64_t left = axes; left != 0; left &= left - 1) {
      length *= in.shape[std::countr_zero(left)];
    }
    const ReduceLoops& kernel = loops_of(reduction, in.dtype);
    const int first = std::countr_zero(axes);
    if (out.size == 1 || (length > 1 && first + std::countr_one(axes >> first) == in.rank)) {
      kernel.each_row(out.data, 1, in.data, length, out.size, length);
      return;
    }
    if ((axes & (axes + 1)) == 0 && length <= kColumnBlock && out.size <= kMostReducedColumns) {
      kernel.each_column(out.data, in.data, out.size, length, out.size);
      return;
    }
  }
  reduce_any(reduction, out, in, axes);
}

}  // namespace tendril::detail::cpu
