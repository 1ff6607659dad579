// Joining arrays, many of them in one launch. Each is seen as rows that start at the joined axis.

#include <cstdint>
#include <optional>
#include <vector>

#include <tendril/backend/builtin_attributes.hpp>

#include "cuda/copy.hpp"
#include "cuda/elements.cuh"
#include "cuda/indexer.cuh"
#include "cuda/kernels.hpp"
#include "cuda/parts.cuh"

namespace tendril::detail::gpu {
namespace {

constexpr int kItemsPerBlock = 4 * kBlock;

/// Its numbers count the words that the kernel moves.
struct Piece {
  const void* from;
  /// Within a row of the output.
  std::int64_t start;
  int length;
  int row_stride;
  int stride;
  int first_block;
};

using Pieces = Parts<Piece, 3 * sizeof(std::int64_t)>;

template <class Word>
__global__ void __launch_bounds__(kBlock)
    join_pieces(const __grid_constant__ Pieces pieces, Word* to, std::int64_t rows,
                std::int64_t row_length) {
  const Piece& piece = pieces.own();
  const auto length = static_cast<unsigned>(piece.length);
  const auto first = static_cast<unsigned>(block_within(piece)) * kItemsPerBlock + threadIdx.x;
#pragma unroll
  for (unsigned turn = 0; turn < kItemsPerBlock / kBlock; ++turn) {
    const unsigned item = first + turn * kBlock;
    const std::int64_t row = item / length;
    const std::int64_t column = item % length;
    if (row < rows) {
      to[row * row_length + piece.start + column] =
          static_cast<const Word*>(piece.from)[row * piece.row_stride + column * piece.stride];
    }
  }
}

/// In elements. Nothing if two strides of 32 bits do not describe the array.
std::optional<Piece> piece_of(const View& view, int axis, std::int64_t start) {
  Walk<1> rows;
  Walk<1> columns;
  for (int own = 0; own < view.rank; ++own) {
    (own < axis ? rows : columns).push(view.shape[own], {{view.strides[own]}});
  }
  const std::int64_t row_stride = rows.inner().strides.of[0];
  const std::int64_t stride = columns.inner().strides.of[0];
  if (rows.rank > 1 || columns.rank > 1 ||
      most(view.size(), most(std::abs(row_stride), std::abs(stride))) > INT32_MAX) {
    return std::nullopt;
  }
  return Piece{view.data,
               start,
               static_cast<int>(columns.count()),
               static_cast<int>(row_stride),
               static_cast<int>(stride),
               0};
}

template <class Word>
void join(Stream& stream, const View& out, int axis, const std::vector<Piece>& all) {
  const auto lanes = static_cast<int>(sizeof(Word) / itemsize(out.dtype));
  const std::int64_t rows = out.size(0, axis);
  Pieces pieces;
  const auto submit = [&] {
    launch(stream, join_pieces<Word>, {pieces.blocks}, pieces, out.as<Word>(), rows,
           out.size(axis, out.rank) / lanes);
    pieces = {};
  };
  for (Piece piece : all) {
    piece.start /= lanes;
    piece.length /= lanes;
    piece.row_stride /= lanes;
    const std::int64_t blocks = divide_up(rows * piece.length, kItemsPerBlock);
    if (!pieces.has_room(blocks)) {
      submit();
    }
    pieces.add(piece, blocks);
  }
  submit();
}

void concat(Stream& stream, const Job& job) {
  const int axis = job.attributes<backend::ConcatAttributes>().axis;
  const View& out = job.outputs[0];
  const std::int64_t lanes = kPackBytes / itemsize(out.dtype);
  const std::int64_t inner = out.size(axis + 1, out.rank);
  bool is_packed = is_aligned(out.data, kPackBytes) && out.shape[axis] * inner % lanes == 0;
  std::vector<Piece> pieces;
  std::int64_t start = 0;
  for (const View& part : job.inputs) {
    if (part.size() == 0) {
      continue;
    }
    if (const std::optional<Piece> piece = piece_of(part, axis, start * inner)) {
      pieces.push_back(*piece);
      is_packed = is_packed && is_aligned(part.data, kPackBytes) && piece->stride == 1 &&
                  (piece->start | piece->length | piece->row_stride) % lanes == 0;
    } else {
      copy(stream, sliced(out, axis, start, part.shape[axis]), part);
    }
    start += part.shape[axis];
  }
  if (is_packed) {
    join<Pack<std::uint32_t, kPackLanes<std::uint32_t>>>(stream, out, axis, pieces);
  } else {
    with_word_type(out.dtype, [&]<class T>(Tag<T>) { join<T>(stream, out, axis, pieces); });
  }
}

}  // namespace

Entries concat_kernels() {
  static constexpr Entry kEntries[] = {{"concat", concat}};
  return kEntries;
}

}  // namespace tendril::detail::gpu
