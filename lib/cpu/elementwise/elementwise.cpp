#include "cpu/elementwise/elementwise.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include <tendril/dtype.hpp>
#include <tendril/error.hpp>

#include "base/array_view.hpp"
#include "base/fail.hpp"
#include "cpu/layout/copy.hpp"
#include "cpu/layout/copy_kernels.hpp"
#include "cpu/runtime/kernel_table.hpp"
#include "cpu/runtime/parallel.hpp"
#include "cpu/runtime/tiling.hpp"
#include "formulas/all.hpp"

namespace tendril::detail::cpu {
namespace {

/// What an addition gets through in about the time that it takes to wake a thread and join it.
constexpr std::int64_t kGrainBytes = std::int64_t{128} * 1024;
constexpr std::int64_t kBufferBytes = 8192;
/// Rows shorter than this are cheaper to gather into one run than to loop over one at a time.
constexpr std::int64_t kShortRowBytes = 256;
constexpr std::int64_t kTransposedWidth = 64;

std::int64_t grain_of(std::size_t formula, DType dtype) {
  const std::int64_t cheapest = kGrainBytes >> width_index(is_half(dtype) ? float32 : dtype);
  return std::max(cheapest / formula::kDescriptions[formula].cost, kSerialElements / 2);
}

/// A formula on a run of elements, of any dtype. Each operand is adjacent elements or a scalar.
template <std::size_t Arity>
class Run {
 public:
  using Operands = std::array<const std::byte*, Arity>;
  using Flags = std::array<bool, Arity>;

  /// Clears the flags of operands that the loops cannot take as scalars.
  static Flags allowed_scalars(Flags flags) {
    flags[0] = Arity == 2 && flags[0] && !flags[Arity - 1];
    return flags;
  }

  Run(std::size_t formula, DType dtype, DType out_dtype, Flags is_scalar)
      : dtype_(dtype), out_dtype_(out_dtype), is_scalar_(is_scalar) {
    if constexpr (Arity < 3) {
      const Form form = is_scalar[0]           ? Form::scalar_first
                        : is_scalar[Arity - 1] ? Form::scalar_second
                                               : Form::arrays;
      widens_ = is_half(dtype) && loop(formula, dtype, form) == nullptr;
      loop_ = loop(formula, widens_ ? float32 : dtype, form);
    }
  }

  void operator()(std::byte* out, const Operands& in, std::int64_t count) const {
    if constexpr (Arity == 3) {
      kernels().copy->where[width_index(dtype_)](out, in[0], in[1], is_scalar_[1], in[2],
                                                 is_scalar_[2], count);
    } else if (widens_) {
      through_float32(out, in, count);
    } else {
      loop_(out, in[0], in[Arity - 1], count);
    }
  }

 private:
  [[gnu::noinline]] void through_float32(std::byte* out, Operands in, std::int64_t count) const {
    constexpr std::int64_t kBlock = 1024;
    alignas(64) float wide[Arity + 1][kBlock];
    for (std::int64_t done = 0; done < count; done += kBlock) {
      const std::int64_t length = std::min(kBlock, count - done);
      for (std::size_t index = 0; index < Arity; ++index) {
        const bool is_scalar = is_scalar_[index];
        convert(wide[index], float32, in[index] + (is_scalar ? 0 : done * itemsize(dtype_)), dtype_,
                is_scalar ? 1 : length);
      }
      if (out_dtype_ == bool_) {
        loop_(out + done, wide[0], wide[Arity - 1], length);
      } else {
        loop_(wide[Arity], wide[0], wide[Arity - 1], length);
        convert(out + done * itemsize(dtype_), dtype_, wide[Arity], float32, length);
      }
    }
  }

  Loop loop_ = nullptr;
  bool widens_ = false;
  DType dtype_;
  DType out_dtype_;
  Flags is_scalar_;
};

/// How the tiles of a strided op are computed. Array 0 is the result, and operands follow.
template <std::size_t Arity>
struct Plan {
  Plan(const ArrayView& out, const ArrayView* inputs) : tiling(arrays(out, inputs)) {
    const std::size_t width_shift = width_index(inputs[Arity - 1].dtype);
    capacity = kBufferBytes >> width_shift;
    width = capacity;
    is_one_run = tiling.columns() < kShortRowBytes >> width_shift;
    for (std::size_t index = 0; index < Arity && !is_one_run; ++index) {
      if (tiling.find_transposition(index + 1)) {
        width = kTransposedWidth;
        break;
      }
    }
    for (std::size_t index = 0; index < Arity; ++index) {
      const Steps steps = tiling.steps(index + 1);
      is_scalar[index] = steps.column == 0 && (!is_one_run || steps.row == 0);
    }
    is_scalar = Run<Arity>::allowed_scalars(is_scalar);

    bool only_repeats = true;
    for (std::size_t index = 0; index < Arity; ++index) {
      const Steps steps = tiling.steps(index + 1);
      const bool is_ready = is_one_run ? tiling.is_adjacent(index + 1) : steps.column == 1;
      is_gathered[index] = !is_ready && !is_scalar[index];
      only_repeats = only_repeats && (!is_gathered[index] || steps.row == 0);
    }
    // A repeated row is gathered once for all tiles, so smaller tiles mean less to gather.
    if (is_one_run && only_repeats) {
      capacity = std::clamp(out.size / 4, capacity / 8, capacity);
    }
  }

  static std::array<const ArrayView*, Arity + 1> arrays(const ArrayView& out,
                                                        const ArrayView* inputs) {
    std::array<const ArrayView*, Arity + 1> all{&out};
    for (std::size_t index = 0; index < Arity; ++index) {
      all[index + 1] = inputs + index;
    }
    return all;
  }

  Tiling<Arity + 1> tiling;
  std::int64_t width;
  std::int64_t capacity;
  bool is_one_run;  ///< Whether a tile is computed in one call, and not row by row.
  std::array<bool, Arity> is_scalar;
  std::array<bool, Arity> is_gathered;
};

/// One thread's share of a strided op.
template <std::size_t Arity>
class TileVisitor {
 public:
  TileVisitor(const Plan<Arity>& plan, const Run<Arity>& run, const ArrayView& out,
              const ArrayView* inputs)
      : plan_(plan), run_(run), out_(out), inputs_(inputs) {}

  void operator()(const Tile<Arity + 1>& tile) {
    typename Run<Arity>::Operands in;
    std::array<std::int64_t, Arity> pitch;
    for (std::size_t index = 0; index < Arity; ++index) {
      const std::int64_t bytes = itemsize(inputs_[index].dtype);
      in[index] = inputs_[index].data + tile.offsets[index + 1] * bytes;
      pitch[index] = plan_.tiling.steps(index + 1).row * bytes;
      if (plan_.is_gathered[index]) {
        in[index] = gather(index, in[index], tile);
        pitch[index] = tile.columns * bytes;
      }
    }
    std::byte* out = out_.data + tile.offsets[0] * itemsize(out_.dtype);
    if (plan_.is_one_run) {
      run_(out, in, tile.rows * tile.columns);
      return;
    }
    const std::int64_t out_pitch = plan_.tiling.steps(0).row * itemsize(out_.dtype);
    for (std::int64_t row = 0; row < tile.rows; ++row) {
      typename Run<Arity>::Operands starts;
      for (std::size_t index = 0; index < Arity; ++index) {
        starts[index] = in[index] + row * pitch[index];
      }
      run_(out + row * out_pitch, starts, tile.columns);
    }
  }

 private:
  struct Held {
    const std::byte* source = nullptr;
    std::int64_t rows = 0;
    std::int64_t columns = 0;
  };

  const std::byte* gather(std::size_t index, const std::byte* source, const Tile<Arity + 1>& tile) {
    Held& held = held_[index];
    if (held.source != source || held.rows < tile.rows || held.columns != tile.columns) {
      kernels().copy->matrix[width_index(inputs_[index].dtype)](
          buffers_[index], {.row = tile.columns, .column = 1}, source,
          plan_.tiling.steps(index + 1), tile.rows, tile.columns);
      held = {source, tile.rows, tile.columns};
    }
    return buffers_[index];
  }

  alignas(64) std::byte buffers_[Arity][kBufferBytes];
  const Plan<Arity>& plan_;
  const Run<Arity>& run_;
  const ArrayView& out_;
  const ArrayView* inputs_;
  std::array<Held, Arity> held_;
};

template <std::size_t Arity>
[[gnu::noinline]] void map_strided(std::size_t formula, const ArrayView& out,
                                   const ArrayView* inputs) {
  const DType dtype = inputs[Arity - 1].dtype;
  const Plan<Arity> plan(out, inputs);
  const Run<Arity> run(formula, dtype, out.dtype, plan.is_scalar);
  const std::int64_t grain = out.size < kSerialElements ? out.size : grain_of(formula, dtype);
  plan.tiling.for_each_tile(plan.width, plan.capacity, grain,
                            [&] { return TileVisitor<Arity>(plan, run, out, inputs); });
}

/// Whether the dense `row` spans the last axes of `out`, so that broadcasting only repeats it.
bool is_trailing(const ArrayView& row, const ArrayView& out) {
  std::int64_t size = 1;
  for (int back = 1; size < row.size; ++back) {
    if (row.shape[row.rank - back] != out.shape[out.rank - back]) {
      return false;
    }
    size *= row.shape[row.rank - back];
  }
  return true;
}

/// A small matrix and a row, such as a bias, for which a Plan would take as long as the arithmetic.
/// Returns false for other operands.
bool map_matrix_and_row(std::size_t formula, const ArrayView& out, const ArrayView* inputs) {
  const bool row_first = inputs[0].size != out.size;
  const ArrayView& row = inputs[row_first ? 0 : 1];
  const ArrayView& matrix = inputs[row_first ? 1 : 0];
  const Loop run = loop(formula, row.dtype, Form::arrays);
  if (out.size >= kSerialElements || run == nullptr || matrix.size != out.size || !matrix.dense ||
      !row.dense || !is_trailing(row, out)) {
    return false;
  }

  constexpr std::int64_t kRepeatedBytes = 4 * kShortRowBytes;
  alignas(64) std::byte buffer[kRepeatedBytes];
  const std::int64_t bytes = itemsize(row.dtype);
  const std::int64_t out_bytes = itemsize(out.dtype);
  const std::byte* repeated = row.data;
  std::int64_t period = row.size;
  if (period * bytes < kShortRowBytes && out.size > 4 * period) {
    const std::int64_t rows = std::min(out.size, kRepeatedBytes >> width_index(row.dtype)) / period;
    kernels().copy->matrix[width_index(row.dtype)](buffer, {.row = period, .column = 1}, row.data,
                                                   {.row = 0, .column = 1}, rows, period);
    repeated = buffer;
    period *= rows;
  }
  for (std::int64_t done = 0; done < out.size; done += period) {
    const std::byte* part = matrix.data + done * bytes;
    run(out.data + done * out_bytes, row_first ? repeated : part, row_first ? part : repeated,
        std::min(period, out.size - done));
  }
  return true;
}

template <std::size_t Arity>
void map_operands(std::size_t formula, const ArrayView& out, const ArrayView* inputs) {
  typename Run<Arity>::Flags is_scalar;
  typename Run<Arity>::Operands in;
  for (std::size_t index = 0; index < Arity; ++index) {
    const ArrayView& input = inputs[index];
    is_scalar[index] = input.size != out.size;
    in[index] = input.data;
    if (input.size != 1 && (is_scalar[index] || !input.dense)) {
      if (Arity != 2 || !map_matrix_and_row(formula, out, inputs)) {
        map_strided<Arity>(formula, out, inputs);
      }
      return;
    }
  }
  if (is_scalar[0] && !Run<Arity>::allowed_scalars(is_scalar)[0]) {
    map_strided<Arity>(formula, out, inputs);
    return;
  }

  const DType dtype = inputs[Arity - 1].dtype;
  const Run<Arity> run(formula, dtype, out.dtype, is_scalar);
  if (out.size < kSerialElements) {
    run(out.data, in, out.size);
    return;
  }
  // Threads meet at the edges of cache lines.
  constexpr std::int64_t kUnit = 64;
  parallel_for((out.size + kUnit - 1) / kUnit, grain_of(formula, dtype) / kUnit,
               [&](std::int64_t first, std::int64_t last) {
                 const std::int64_t begin = first * kUnit;
                 typename Run<Arity>::Operands starts = in;
                 for (std::size_t index = 0; index < Arity; ++index) {
                   starts[index] += is_scalar[index] ? 0 : begin * itemsize(inputs[index].dtype);
                 }
                 run(out.data + begin * itemsize(out.dtype), starts,
                     std::min(last * kUnit, out.size) - begin);
               });
}

}  // namespace

void map(std::size_t formula, const ArrayView& out, std::span<const ArrayView> inputs) {
  const formula::Description& description = formula::kDescriptions[formula];
  if (!formula::accepts(description.domain, inputs.back().dtype)) {
    fail<DTypeError>(description.name, ": no kernel takes operands of this dtype; use astype");
  }
  if (out.size == 0) {
    return;
  }
  if (description.arity == 1) {
    map_operands<1>(formula, out, inputs.data());
  } else if (description.arity == 2) {
    map_operands<2>(formula, out, inputs.data());
  } else {
    map_operands<3>(formula, out, inputs.data());
  }
}

}  // namespace tendril::detail::cpu
