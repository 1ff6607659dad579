#include "cpu/networks/softmax.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>

#include <tendril/dtype.hpp>

#include "base/pool.hpp"
#include "cpu/layout/copy.hpp"
#include "cpu/networks/softmax_kernels.hpp"
#include "cpu/runtime/kernel_table.hpp"
#include "cpu/runtime/odometer.hpp"
#include "cpu/runtime/parallel.hpp"

namespace tendril::detail::cpu {
namespace {

// The least work that pays for a thread. Starting on a row costs as much as some more elements.
constexpr std::int64_t kElementsPerThread = 16384;
constexpr std::int64_t kElementsPerRowStart = 32;
// How many elements are gathered or converted at a time, unless one row is longer.
constexpr std::int64_t kStagedElements = 32768;

/// Applies a kernel to evenly spaced rows, through dense copies where the kernel cannot read their
/// stride or dtype.
class RowWorker {
 public:
  RowWorker(SoftmaxOutput output, const ArrayView& in, std::int64_t row_stride, std::int64_t rows)
      : dtype_(in.dtype),
        wide_dtype_(in.dtype == float64 ? float64 : float32),
        length_(in.shape[in.rank - 1]),
        out_length_(output == SoftmaxOutput::logsumexp ? 1 : length_),
        strides_{row_stride, length_ == 1 ? 1 : in.strides[in.rank - 1]},
        most_rows_(rows) {
    const SoftmaxKernels& table = *kernels().softmax;
    loop_ = (dtype_ == float64 ? table.float64 : table.float32)[static_cast<std::size_t>(output)];
    if (dtype_ != wide_dtype_ || strides_[1] != 1) {
      most_rows_ = std::clamp<std::int64_t>(kStagedElements / length_, 1, rows);
      stage_.emplace(static_cast<std::size_t>(most_rows_ * (length_ + out_length_)) *
                     static_cast<std::size_t>(itemsize(wide_dtype_)));
    }
  }

  std::int64_t most_rows() const { return most_rows_; }
  std::int64_t out_length() const { return out_length_; }

  void run(std::byte* out, std::byte* in, std::int64_t rows) const {
    if (!stage_) {
      loop_(out, in, strides_[0], rows, length_);
      return;
    }
    const std::array shape{rows, length_};
    const std::array<std::int64_t, 2> dense{length_, 1};
    auto* wide_in = stage_->as<std::byte>();
    copy({wide_in, shape.data(), dense.data(), rows * length_, 2, wide_dtype_, true},
         {in, shape.data(), strides_.data(), rows * length_, 2, dtype_, false});
    if (dtype_ == wide_dtype_) {
      loop_(out, wide_in, length_, rows, length_);
    } else {
      std::byte* wide_out = wide_in + rows * length_ * itemsize(wide_dtype_);
      loop_(wide_out, wide_in, length_, rows, length_);
      convert(out, dtype_, wide_out, wide_dtype_, rows * out_length_);
    }
  }

 private:
  DType dtype_;
  DType wide_dtype_;
  std::int64_t length_;
  std::int64_t out_length_;
  std::array<std::int64_t, 2> strides_;
  std::int64_t most_rows_;
  SoftmaxLoop loop_;
  std::optional<Scratch> stage_;
};

void apply(SoftmaxOutput output, const ArrayView& out, const ArrayView& in) {
  if (in.size == 0) {
    return;
  }
  // The last loop runs over evenly spaced rows.
  std::array<Odometer<1>::Loop, kMaxRank> loops;
  loops[0] = {1, {0}};
  std::size_t last = 0;
  std::int64_t rows = 1;
  for (int axis = 0; axis + 1 < in.rank; ++axis) {
    const std::int64_t size = in.shape[axis];
    if (size == 1) {
      continue;
    }
    if (rows == 1 || loops[last].steps[0] == size * in.strides[axis]) {
      loops[last] = {loops[last].count * size, {in.strides[axis]}};
    } else {
      loops[++last] = {size, {in.strides[axis]}};
    }
    rows *= size;
  }
  const std::int64_t run_length = loops[last].count;
  const std::int64_t row_stride = loops[last].steps[0];

  const auto apply_to_range = [&](std::int64_t begin, std::int64_t end) {
    const RowWorker worker(output, in, row_stride, std::min(run_length, end - begin));
    Odometer<1> outer(std::span(loops.data(), last), begin / run_length);
    std::int64_t row = begin % run_length;
    while (begin < end) {
      const std::int64_t count = std::min({worker.most_rows(), run_length - row, end - begin});
      worker.run(out.data + begin * worker.out_length() * itemsize(in.dtype),
                 in.data + (outer.offset(0) + row * row_stride) * itemsize(in.dtype), count);
      begin += count;
      row += count;
      if (row == run_length) {
        row = 0;
        outer.advance();
      }
    }
  };
  parallel_for(rows, kElementsPerThread / (in.shape[in.rank - 1] + kElementsPerRowStart),
               apply_to_range);
}

}  // namespace

void softmax(const ArrayView& out, const ArrayView& in) { apply(SoftmaxOutput::softmax, out, in); }

void log_softmax(const ArrayView& out, const ArrayView& in) {
  apply(SoftmaxOutput::log_softmax, out, in);
}

void logsumexp(const ArrayView& out, const ArrayView& in) {
  if (in.size == 0 && out.size > 0) {
    float nothing = -std::numeric_limits<float>::infinity();
    const std::int64_t step = 1;
    copy({out.data, &out.size, &step, out.size, 1, out.dtype, true},
         {reinterpret_cast<std::byte*>(&nothing), nullptr, nullptr, 1, 0, float32, true});
  }
  apply(SoftmaxOutput::logsumexp, out, in);
}

void softmax_backward(SoftmaxOutput output, const ArrayView& d_in, const ArrayView& d_out,
                      const ArrayView& out) {
  if (out.size == 0) {
    return;
  }
  const SoftmaxKernels& table = *kernels().softmax;
  const auto& loops = out.dtype == float64 ? table.float64_backward : table.float32_backward;
  const std::int64_t length = out.shape[out.rank - 1];
  parallel_for(out.size / length, kElementsPerThread / (length + kElementsPerRowStart),
               [&](std::int64_t begin, std::int64_t end) {
                 const std::int64_t offset = begin * length * itemsize(out.dtype);
                 loops[static_cast<std::size_t>(output)](d_in.data + offset, d_out.data + offset,
                                                         out.data + offset, end - begin, length);
               });
}

}  // namespace tendril::detail::cpu
