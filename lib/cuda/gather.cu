// Reading and writing at the positions that other arrays give. A scatter sorts its indices, and
// one thread then applies all the values for an element in their order, so it needs no atomics.
// Where many values meet, whole spans of them are first combined side by side. The bits are the
// same on every run, and for an element with fewer than kSpan values they are the CPU's.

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

/// A span of level 1 has so many sorted entries, and one of each further level so many spans.
constexpr int kSpanBits = 7;
constexpr std::int64_t kSpan = 1 << kSpanBits;
constexpr int kMostLevels = 4;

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
  /// For each level from 1, [outer, spans, inner]: the combined values of each span that lies
  /// within one element's entries.
  void* spans[kMostLevels];
  int levels;

  __device__ std::int64_t offset_at(std::int64_t rank) const { return offsets[order[rank]]; }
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

/// Applies to `element` the values from rank `first` on that go to `offset`, up to rank `end`.
template <class Wide>
__device__ Wide with_values(const ScatterPlan& plan, Wide element, bool has_element,
                            std::int64_t outer, std::int64_t column, std::int64_t first,
                            std::int64_t end) {
  const std::int64_t entries = plan.entries.value();
  const std::int64_t inner = plan.inner.value();
  const std::int64_t offset = plan.offset_at(first);
  for (std::int64_t rank = first; rank < end && plan.offset_at(rank) == offset;) {
    int level = 0;
    for (std::int64_t span = kSpan; level < plan.levels && (rank & (span - 1)) == 0 &&
                                    rank + span <= end && plan.offset_at(rank + span - 1) == offset;
         span *= kSpan) {
      ++level;
    }
    const int shift = level * kSpanBits;
    const Wide value =
        level == 0
            ? load_as<Wide>(plan.values, (outer * entries + plan.order[rank]) * inner + column,
                            plan.dtype)
            : static_cast<const Wide*>(
                  plan.spans[level - 1])[(outer * (entries >> shift) + (rank >> shift)) * inner +
                                         column];
    element = has_element ? updated(plan.update, element, value) : value;
    has_element = true;
    rank += std::int64_t{1} << shift;
  }
  return element;
}

/// Fills the level after those that the plan has.
template <class Wide>
__global__ void __launch_bounds__(kBlock)
    combine_spans(const __grid_constant__ ScatterPlan plan, Divisor spans, std::int64_t count,
                  Wide* combined) {
  const int shift = (plan.levels + 1) * kSpanBits;
  for (std::int64_t item = first_item(); item < count; item += item_step()) {
    const std::int64_t line = plan.inner.quotient(item);
    const std::int64_t outer = spans.quotient(line);
    const std::int64_t first = (line - outer * spans.value()) << shift;
    const std::int64_t end = first + (std::int64_t{1} << shift);
    if (plan.offset_at(first) == plan.offset_at(end - 1)) {
      combined[item] =
          with_values(plan, Wide{}, false, outer, item - line * plan.inner.value(), first, end);
    }
  }
}

template <class Wide>
__global__ void __launch_bounds__(kBlock) write_runs(const __grid_constant__ ScatterPlan plan) {
  for (std::int64_t item = first_item(); item < plan.count; item += item_step()) {
    const std::int64_t line = plan.inner.quotient(item);
    const std::int64_t column = item - line * plan.inner.value();
    const std::int64_t outer = plan.entries.quotient(line);
    const std::int64_t first = line - outer * plan.entries.value();
    const std::int64_t offset = plan.offset_at(first);
    if (offset == plan.slab || (first > 0 && plan.offset_at(first - 1) == offset)) {
      continue;
    }
    const std::int64_t place = outer * plan.slab + offset + column;
    const Wide old = load_as<Wide>(plan.out, place, plan.dtype);
    store_as(plan.out, place, plan.dtype,
             with_values(plan, old, true, outer, column, first, plan.entries.value()));
  }
}

template <class Wide>
void write_sorted(Stream& stream, ScatterPlan plan) {
  // A few spans are not worth a launch.
  constexpr std::int64_t kFewestSpans = 4;
  Scratch<Wide> levels[kMostLevels];
  for (std::int64_t spans = plan.entries.value() / kSpan;
       spans >= kFewestSpans && plan.levels < kMostLevels; spans /= kSpan) {
    const std::int64_t count = plan.count / plan.entries.value() * spans;
    Wide* combined = (levels[plan.levels] = Scratch<Wide>(stream, count)).get();
    launch(stream, combine_spans<Wide>, grid_for(stream, count), plan, Divisor(spans), count,
           combined);
    plan.spans[plan.levels++] = combined;
  }
  launch(stream, write_runs<Wide>, grid_for(stream, plan.count), plan);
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
                         .order = order.get(),
                         .spans = {},
                         .levels = 0};
  with_wide_type(plan.dtype, [&]<class Wide>(Tag<Wide>) { write_sorted<Wide>(stream, plan); });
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
