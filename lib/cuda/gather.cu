// Reading and writing at the positions that other arrays give. A scatter sorts its indices, and
// one thread then applies all the values for an element in their order. So it needs no atomics,
// the last `set` wins, and a sum has the bits that it has on the CPU.

#include <bit>
#include <cstdint>

#include <tendril/backend/builtin_attributes.hpp>

#include "cuda/copy.hpp"
#include "cuda/indexer.cuh"
#include "cuda/kernels.hpp"
#include "cuda/launch.cuh"
#include "cuda/reducers.cuh"
#include "cuda/scan.hpp"
#include "cuda/selection.hpp"
#include "cuda/sort.hpp"

namespace tendril::detail::gpu {
namespace {

/// The shape that the indices broadcast to, found in an array that has it in their axes' place.
Sizes index_shape(const Selection& selection, const View& selected) {
  const int rank = selected.rank - selection.array.rank + selection.end_axis() - selection.axis;
  return selected.sizes().subspan(selection.axis, rank);
}

constexpr std::int64_t kSkipped = INT64_MIN;

/// `indexer` gives an offset in `from`, and the number of the entry of `offsets` to add to it.
template <class T, int Lanes>
__global__ void __launch_bounds__(kBlock)
    read_selected(const __grid_constant__ Indexer<2> indexer, std::int64_t count, T* to,
                  const T* from, const std::int64_t* offsets) {
  for (std::int64_t item = first_item(); item < count; item += item_step()) {
    const Offsets<2> at = indexer(item);
    const std::int64_t offset = offsets[at.of[1]];
    Pack<T, Lanes> pack{};
    if (offset != kSkipped) {
      pack = load_pack<Lanes>(from + (at.of[0] + offset));
    }
    store_pack(to + item * Lanes, pack);
  }
}

bool suits_packs(const Selection& selection, const Walk<2>& walk, int lanes) {
  for (int axis = selection.axis; axis < selection.end_axis(); ++axis) {
    if (selection.array.strides[axis] % lanes != 0) {
      return false;
    }
  }
  return walk.inner().strides.of[0] == 1 && walk.inner().size % lanes == 0 &&
         walk.strides_divide_by(0, lanes, 1) && is_aligned(selection.array.data, kPackBytes);
}

void gather_from(Stream& stream, const View& out, const Selection& selection) {
  const View& x = selection.array;
  if (x.rank - std::ssize(selection.indices) >= kIndexerAxes && !is_dense(x)) {
    const Dense merged(stream, x);
    gather_from(stream, out, {merged.view(), selection.axis, selection.indices, selection.op});
    return;
  }
  const Sizes shape = index_shape(selection, out);
  const Scratch<std::int64_t> offsets = selected_offsets(stream, selection, shape, kSkipped);
  if (out.size() == 0) {
    return;
  }
  Walk<2> walk;
  for (int axis = 0; axis < x.rank; ++axis) {
    if (axis == selection.axis) {
      walk.push(out.size(axis, axis + static_cast<int>(shape.size())), {{0, 1}});
    } else if (axis < selection.axis || axis >= selection.end_axis()) {
      walk.push(x.shape[axis], {{x.strides[axis], 0}});
    }
  }
  with_word_type(x.dtype, [&]<class T>(Tag<T>) {
    const bool packed = suits_packs(selection, walk, kPackLanes<T>);
    walk.step_by(packed ? kPackLanes<T> : 1);
    launch(stream, packed ? read_selected<T, kPackLanes<T>> : read_selected<T, 1>,
           grid_for(stream, walk.count()), walk.indexer(), walk.count(), out.as<T>(),
           x.as<const T>(), offsets.get());
  });
}

void gather(Stream& stream, const Job& job) {
  const auto& where = job.attributes<backend::GatherAttributes>();
  gather_from(stream, job.outputs[0], {job.inputs[0], where.axis, job.inputs.subspan(1), where.op});
}

enum class Update { set, add, multiply, min, max };

/// Dense values [outer, entries, inner] go to a dense output [outer, slab].
struct ScatterPlan {
  Update update;
  DType dtype;
  void* out;
  const void* values;
  std::int64_t count;
  Divisor entries;
  Divisor inner;
  std::int64_t slab;
  /// Each entry's offset within a slab; `slab` itself for one that is skipped.
  const std::int64_t* offsets;
  /// The entries in the order of their offsets.
  const std::int64_t* order;
};

template <class Wide>
__device__ Wide updated(Update update, Wide old, Wide value) {
  switch (update) {
    case Update::add:
      return Sum<Wide>{}(old, value);
    case Update::multiply:
      return Product<Wide>{}(old, value);
    case Update::min:
      return Min<Wide>{}(old, value);
    case Update::max:
      return Max<Wide>{}(old, value);
    default:
      return value;
  }
}

template <class Wide>
__global__ void __launch_bounds__(kBlock) write_runs(const __grid_constant__ ScatterPlan plan) {
  const std::int64_t entries = plan.entries.value();
  const std::int64_t inner = plan.inner.value();
  for (std::int64_t item = first_item(); item < plan.count; item += item_step()) {
    const std::int64_t line = plan.inner.quotient(item);
    const std::int64_t column = item - line * inner;
    const std::int64_t outer = plan.entries.quotient(line);
    const std::int64_t first = line - outer * entries;
    const auto offset_at = [&](std::int64_t rank) { return plan.offsets[plan.order[rank]]; };
    const std::int64_t offset = offset_at(first);
    if (offset == plan.slab || (first > 0 && offset_at(first - 1) == offset)) {
      continue;
    }
    const std::int64_t place = outer * plan.slab + offset + column;
    Wide element = load_as<Wide>(plan.out, place, plan.dtype);
    for (std::int64_t rank = first; rank < entries && offset_at(rank) == offset; ++rank) {
      const std::int64_t source = (outer * entries + plan.order[rank]) * inner + column;
      element = updated(plan.update, element, load_as<Wide>(plan.values, source, plan.dtype));
    }
    store_as(plan.out, place, plan.dtype, element);
  }
}

template <Update How>
void scatter(Stream& stream, const Job& job) {
  const auto& where = job.attributes<backend::GatherAttributes>();
  const View& out = job.outputs[0];
  const Dense values(stream, job.inputs[1]);
  copy(stream, out, job.inputs[0]);

  const Selection selection{out, where.axis, job.inputs.subspan(2), where.op};
  const Sizes shape = index_shape(selection, values.view());
  const std::int64_t slab = out.size(where.axis, out.rank);
  const Scratch<std::int64_t> offsets = selected_offsets(stream, selection, shape, slab);
  if (values.view().size() == 0 || out.size() == 0) {
    return;
  }
  const std::int64_t entries =
      values.view().size(where.axis, where.axis + static_cast<int>(shape.size()));
  const Scratch<std::int64_t> order(stream, entries);
  sort_positions(stream, order.get(),
                 {reinterpret_cast<const std::uint64_t*>(offsets.get()), 1, entries,
                  static_cast<int>(std::bit_width(static_cast<std::uint64_t>(slab)))});

  const ScatterPlan plan{.update = How,
                         .dtype = How == Update::set ? raw_dtype(out.dtype) : out.dtype,
                         .out = out.data,
                         .values = values.as<void>(),
                         .count = values.view().size(),
                         .entries = Divisor(entries),
                         .inner = Divisor(out.size(selection.end_axis(), out.rank)),
                         .slab = slab,
                         .offsets = offsets.get(),
                         .order = order.get()};
  with_wide_type(plan.dtype, [&]<class Wide>(Tag<Wide>) {
    launch(stream, write_runs<Wide>, grid_for(stream, plan.count), plan);
  });
}

/// `counts` is the running sum of a mask.
__global__ void write_true_positions(std::int64_t* to, const std::int64_t* counts,
                                     std::int64_t size) {
  for (std::int64_t item = first_item(); item < size; item += item_step()) {
    const std::int64_t before = item == 0 ? 0 : counts[item - 1];
    if (counts[item] != before) {
      to[before] = item;
    }
  }
}

/// The one kernel that waits for the stream: the host must know how many there are.
void nonzero(Stream& stream, const Job& job) {
  const std::int64_t size = job.inputs[0].size();
  const Dense mask(stream, job.inputs[0], int64);
  const View counts = dense_view(mask.view().data, {&size, 1}, int64);
  cumulative_sum(stream, counts, counts, 0);
  std::int64_t total = 0;
  if (size > 0) {
    stream.download(&total, counts.as<std::int64_t>() + size - 1, sizeof(total));
  }
  launch(stream, write_true_positions, grid_for(stream, size),
         job.late_output->allocate(total, int64).as<std::int64_t>(),
         counts.as<const std::int64_t>(), size);
}

}  // namespace

Entries gather_kernels() {
  static constexpr Entry kEntries[] = {
      {"gather", gather},
      {"nonzero", nonzero},
      {"scatter_add", scatter<Update::add>},
      {"scatter_max", scatter<Update::max>},
      {"scatter_min", scatter<Update::min>},
      {"scatter_multiply", scatter<Update::multiply>},
      {"scatter_set", scatter<Update::set>},
  };
  return kEntries;
}

}  // namespace tendril::detail::gpu
