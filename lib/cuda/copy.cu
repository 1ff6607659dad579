// Copies, and the primitives that are nothing more.

#include <array>
#include <cstring>

#include <tendril/backend/builtin_attributes.hpp>

#include "cuda/cast.hpp"
#include "cuda/copy.hpp"
#include "cuda/elementwise.hpp"
#include "cuda/kernels.hpp"
#include "cuda/map.cuh"

namespace tendril::detail::gpu {
namespace {

struct Same {
  std::uint64_t unused;

  template <class T>
  __device__ T operator()(T x) const {
    return x;
  }
};

template <class T>
struct Constant {
  std::uint64_t bits;

  __device__ T operator()() const { return static_cast<T>(bits); }
};

__global__ void count_up(std::int64_t* to, std::int64_t count) {
  for (std::int64_t item = first_item(); item < count; item += item_step()) {
    to[item] = item;
  }
}

template <std::size_t Size>
struct Bytes {
  std::byte bytes[Size];
};

template <std::size_t Size>
__global__ void store_bytes(std::byte* to, const __grid_constant__ Bytes<Size> from,
                            std::int64_t count) {
  for (std::int64_t item = first_item(); item < count; item += item_step()) {
    to[item] = from.bytes[item];
  }
}

template <std::size_t Size>
void write_through(Stream& stream, void* to, const void* from, std::size_t bytes) {
  Bytes<Size> copy{};
  std::memcpy(copy.bytes, from, bytes);
  const auto count = static_cast<std::int64_t>(bytes);
  launch(stream, store_bytes<Size>, grid_for(stream, count), static_cast<std::byte*>(to), copy,
         count);
}

constexpr int kTile = 32;
/// The extra element puts those of a column in different banks.
constexpr int kTilePitch = kTile + 1;

/// A stack of matrices whose rows are adjacent elements in `to`, and whose columns are in `from`.
struct TransposePlan {
  Indexer<2> stack;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t to_row_stride;
  std::int64_t from_column_stride;
  Divisor tiles_across;
  Divisor tiles_down;
  std::int64_t tiles;
};

/// Passing tiles through shared memory lets a warp both read and write adjacent elements.
template <class T>
__global__ void __launch_bounds__(kBlock)
    transpose_tiles(const __grid_constant__ TransposePlan plan, T* to, const T* from) {
  constexpr int kLines = kBlock / kTile;
  T* tile = shared_memory<T>();
  const int lane = thread_in_block() % kTile;
  const int first_line = thread_in_block() / kTile;
  for (std::int64_t index = blockIdx.x; index < plan.tiles; index += gridDim.x) {
    const std::int64_t band = plan.tiles_across.quotient(index);
    const std::int64_t matrix = plan.tiles_down.quotient(band);
    const std::int64_t left = (index - band * plan.tiles_across.value()) * kTile;
    const std::int64_t top = (band - matrix * plan.tiles_down.value()) * kTile;
    const Offsets<2> base = plan.stack(matrix);
#pragma unroll
    for (int pass = 0; pass < kTile / kLines; ++pass) {
      const int line = first_line + pass * kLines;
      if (left + line < plan.columns && top + lane < plan.rows) {
        tile[line * kTilePitch + lane] =
            from[base.of[1] + (left + line) * plan.from_column_stride + top + lane];
      }
    }
    __syncthreads();
#pragma unroll
    for (int pass = 0; pass < kTile / kLines; ++pass) {
      const int line = first_line + pass * kLines;
      if (top + line < plan.rows && left + lane < plan.columns) {
        to[base.of[0] + (top + line) * plan.to_row_stride + left + lane] =
            tile[lane * kTilePitch + line];
      }
    }
    __syncthreads();
  }
}

/// Does nothing, and gives false, unless the two run along different axes that both suit a tile.
bool copy_transposed(Stream& stream, const View& to, const View& from) {
  constexpr std::int64_t kShortestSide = kTile / 2;
  Walk<2> walk;
  for (int axis = 0; axis < to.rank; ++axis) {
    walk.push(to.shape[axis], {{to.strides[axis], from.strides[axis]}});
  }
  const Walk<2>::Axis& across = walk.inner();
  if (across.strides.of[0] != 1 || across.strides.of[1] <= 1 || across.size < kShortestSide) {
    return false;
  }
  const Walk<2>::Axis* down = nullptr;
  Walk<2> stack;
  for (int index = 0; index < walk.rank - 1; ++index) {
    const Walk<2>::Axis& axis = walk.axes[index];
    if (down == nullptr && axis.strides.of[1] == 1 && axis.size >= kShortestSide) {
      down = &axis;
    } else {
      stack.push(axis.size, axis.strides);
    }
  }
  if (down == nullptr || !stack.fits_indexer()) {
    return false;
  }
  const Divisor tiles_across(divide_up(across.size, kTile));
  const Divisor tiles_down(divide_up(down->size, kTile));
  const TransposePlan plan{.stack = stack.indexer(),
                           .rows = down->size,
                           .columns = across.size,
                           .to_row_stride = down->strides.of[0],
                           .from_column_stride = across.strides.of[1],
                           .tiles_across = tiles_across,
                           .tiles_down = tiles_down,
                           .tiles = stack.count() * tiles_down.value() * tiles_across.value()};
  with_word_type(to.dtype, [&]<class T>(Tag<T>) {
    const Grid grid{capped_blocks(stream, plan.tiles), kBlock, sizeof(T) * kTile * kTilePitch};
    launch(stream, transpose_tiles<T>, grid, plan, to.as<T>(), from.as<const T>());
  });
  return true;
}

void copy_input(Stream& stream, const Job& job) { copy(stream, job.outputs[0], job.inputs[0]); }

void full(Stream& stream, const Job& job) {
  const Scalar value = job.attributes<backend::FullAttributes>().value;
  const View& out = job.outputs[0];
  const std::uint64_t bits = with_element_type(out.dtype, [&]<class T>(Tag<T>) -> std::uint64_t {
    const T element = value.kind() == Scalar::Kind::floating ? convert<T>(value.as<double>())
                      : value.kind() == Scalar::Kind::signed_integer
                          ? convert<T>(value.as<std::int64_t>())
                          : convert<T>(value.as<std::uint64_t>());
    return same_bits<WordOf<sizeof(T)>>(element);
  });
  fill(stream, out, bits);
}

void iota_of_output(Stream& stream, const Job& job) {
  iota(stream, job.outputs[0].as<std::int64_t>(), job.outputs[0].size());
}

/// Copies the first input to the output, and gives the slice of that.
View slice_of_copy(Stream& stream, const Job& job) {
  const auto& slice = job.attributes<backend::SliceAttributes>();
  View part = job.outputs[0];
  copy(stream, part, job.inputs[0]);
  for (int axis = 0; axis < part.rank; ++axis) {
    part = sliced(part, axis, slice.starts.data()[axis], slice.counts.data()[axis],
                  slice.steps.data()[axis]);
  }
  return part;
}

void set_slice(Stream& stream, const Job& job) {
  copy(stream, slice_of_copy(stream, job), job.inputs[1]);
}

void add_slice(Stream& stream, const Job& job) {
  const View part = slice_of_copy(stream, job);
  add(stream, part, part, job.inputs[1]);
}

}  // namespace

void copy(Stream& stream, const View& to, const View& from) {
  if (to.size() == 0 || to.data == from.data) {
    return;
  }
  if (to.dtype != from.dtype) {
    cast(stream, to, from);
  } else if (!copy_transposed(stream, to, broadcast(from, to.sizes()))) {
    const MapKernel kernel =
        with_word_type(to.dtype, []<class T>(Tag<T>) { return map_kernel_of<Same, T, T>(); });
    map(stream, kernel, to, {&from, 1});
  }
}

void fill(Stream& stream, const View& to, std::uint64_t bits) {
  const MapKernel kernel = with_word_type(
      to.dtype, [&]<class T>(Tag<T>) { return map_kernel_of<Constant<T>, T>(bits); });
  map(stream, kernel, to, {});
}

void write_bytes(Stream& stream, void* to, const void* from, std::size_t bytes) {
  constexpr std::size_t kFew = 32;
  (bytes <= kFew ? write_through<kFew> : write_through<kMostWrittenBytes>)(stream, to, from, bytes);
}

void iota(Stream& stream, std::int64_t* to, std::int64_t count) {
  launch(stream, count_up, grid_for(stream, count), to, count);
}

Dense::Dense(Stream& stream, const View& from, DType dtype)
    : copy_(stream, is_dense(from) && dtype == from.dtype ? 0 : from.size() * itemsize(dtype)),
      view_(dense_view(copy_.get() != nullptr ? copy_.get() : from.data, from.sizes(), dtype)) {
  copy(stream, view_, from);
}

Entries copy_kernels() {
  static constexpr Entry kEntries[] = {
      {"add_slice", add_slice, nullptr, takes_any_number},
      {"astype", copy_input, nullptr, takes_any_number},
      {"contiguous", copy_input, nullptr, takes_any_number},
      {"full", full, nullptr, takes_any_number},
      {"iota", iota_of_output},
      {"set_slice", set_slice, nullptr, takes_any_number},
  };
  return kEntries;
}

}  // namespace tendril::detail::gpu
