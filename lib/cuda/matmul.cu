// Matrix products. Floating ones go to cuBLAS, which reads the operands in place wherever it can.
// It has no products that wrap, so integers have a plain tiled kernel.

#include <cstdint>
#include <optional>

#include <tendril/backend/builtin_attributes.hpp>

#include "cuda/blas.hpp"
#include "cuda/copy.hpp"
#include "cuda/elements.cuh"
#include "cuda/indexer.cuh"
#include "cuda/kernels.hpp"
#include "cuda/launch.cuh"

namespace tendril::detail::gpu {
namespace {

/// The axes of `view` before `end`, merged.
Walk<1> leading_axes(const View& view, int end) {
  Walk<1> walk;
  for (int axis = 0; axis < end; ++axis) {
    walk.push(view.shape[axis], {{view.strides[axis]}});
  }
  return walk;
}

/// One side of a product, with the stack's whole shape, in a layout that cuBLAS can read.
class Factor {
 public:
  Factor(Stream& stream, const View& view) {
    if (describe(view)) {
      return;
    }
    // A matrix that the whole stack shares is copied once.
    View distinct = view;
    const Walk<1> stack = leading_axes(view, view.rank - 2);
    if (stack.rank == 1 && stack.inner().strides.of[0] == 0) {
      for (int axis = 0; axis < view.rank - 2; ++axis) {
        distinct.shape[axis] = 1;
      }
    }
    describe(broadcast(copy_.emplace(stream, distinct).view(), view.sizes()));
  }

  const Matrices& matrices() const { return matrices_; }

 private:
  bool describe(const View& view) {
    const Walk<1> stack = leading_axes(view, view.rank - 2);
    const std::int64_t step = stack.inner().strides.of[0];
    for (const bool column_major : {false, true}) {
      const int along = view.rank - (column_major ? 2 : 1);
      const int across = view.rank - (column_major ? 1 : 2);
      const std::int64_t length = view.shape[along];
      const std::int64_t leading = view.shape[across] == 1 ? length : view.strides[across];
      if (stack.rank == 1 && step >= 0 && (length == 1 || view.strides[along] == 1) &&
          leading >= length) {
        matrices_ = {view.data, column_major, leading, step};
        return true;
      }
    }
    return false;
  }

  std::optional<Dense> copy_;
  Matrices matrices_{};
};

constexpr int kTile = 16;

/// One element of a stack of integer matrices, or 0 outside them. Only the low bits of a product
/// are kept, so signs do not matter.
__device__ std::uint64_t element_of(const Matrices& stack, DType dtype, std::int64_t matrix,
                                    std::int64_t row, std::int64_t column, bool exists) {
  const std::int64_t within =
      stack.column_major ? column * stack.leading + row : row * stack.leading + column;
  return exists ? load_as<std::uint64_t>(stack.data, matrix * stack.step + within, dtype) : 0;
}

__global__ void __launch_bounds__(kTile* kTile)
    multiply_integers(Products products, Divisor tiles_across, Divisor tiles_down) {
  auto* a = shared_memory<std::uint64_t>();
  std::uint64_t* b = a + std::ptrdiff_t{kTile} * kTile;
  const int y = thread_in_block() / kTile;
  const int x = thread_in_block() % kTile;
  const std::int64_t tiles = products.count * tiles_down.value() * tiles_across.value();
  for (std::int64_t tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
    const std::int64_t band = tiles_across.quotient(tile);
    const std::int64_t matrix = tiles_down.quotient(band);
    const std::int64_t row = (band - matrix * tiles_down.value()) * kTile + y;
    const std::int64_t column = (tile - band * tiles_across.value()) * kTile + x;
    const bool has_row = row < products.rows;
    const bool has_column = column < products.columns;
    std::uint64_t total = 0;
    for (std::int64_t first = 0; first < products.depth; first += kTile) {
      a[y * kTile + x] = element_of(products.a, products.dtype, matrix, row, first + x,
                                    has_row && first + x < products.depth);
      b[y * kTile + x] = element_of(products.b, products.dtype, matrix, first + y, column,
                                    has_column && first + y < products.depth);
      __syncthreads();
      for (int k = 0; k < kTile; ++k) {
        total += a[y * kTile + k] * b[k * kTile + x];
      }
      __syncthreads();
    }
    if (has_row && has_column) {
      const std::int64_t place = (matrix * products.rows + row) * products.columns + column;
      store_as(products.out, place, products.dtype, total);
    }
  }
}

void multiply(Stream& stream, Products products) {
  if (is_floating(products.dtype)) {
    stream.blas().multiply(products);
    return;
  }
  products.dtype = raw_dtype(products.dtype);
  const Divisor across(divide_up(products.columns, kTile));
  const Divisor down(divide_up(products.rows, kTile));
  const Grid grid{capped_blocks(stream, products.count * down.value() * across.value()),
                  kTile * kTile, 2 * sizeof(std::uint64_t) * kTile * kTile};
  launch(stream, multiply_integers, grid, products, across, down);
}

/// An operand as it is read, broadcast to the stack of `out`.
View operand(const View& given, bool transposed, const View& out) {
  const View read = transposed ? swapped(given, given.rank - 2, given.rank - 1) : given;
  View whole = out;
  whole.shape[out.rank - 2] = read.shape[read.rank - 2];
  whole.shape[out.rank - 1] = read.shape[read.rank - 1];
  return broadcast(read, whole.sizes());
}

void matmul(Stream& stream, const Job& job) {
  const auto& read = job.attributes<backend::MatmulAttributes>();
  const View& out = job.outputs[0];
  const View a = operand(job.inputs[0], read.transpose_a, out);
  const View b = operand(job.inputs[1], read.transpose_b, out);
  if (out.size() == 0 || a.size() == 0) {
    fill(stream, out, 0);
    return;
  }
  const Factor left(stream, a);
  const Factor right(stream, b);
  Products products{.dtype = out.dtype,
                    .count = out.size(0, out.rank - 2),
                    .rows = out.shape[out.rank - 2],
                    .depth = a.sizes().back(),
                    .columns = out.sizes().back(),
                    .a = left.matrices(),
                    .b = right.matrices(),
                    .out = out.data};
  // A stack of rows by one matrix, as in a linear layer, is one tall product.
  if (Matrices& rows = products.a; products.b.step == 0 && !rows.column_major) {
    rows.leading = products.rows == 1 ? most(rows.step, rows.leading) : rows.leading;
    if (rows.step == products.rows * rows.leading) {
      products.rows *= products.count;
      products.count = 1;
    }
  }
  multiply(stream, products);
}

}  // namespace

Entries matmul_kernels() {
  static constexpr Entry kEntries[] = {{"matmul", matmul}};
  return kEntries;
}

}  // namespace tendril::detail::gpu
