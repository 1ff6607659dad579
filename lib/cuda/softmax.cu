// Softmax and its relatives along the last axis. A team passes over its row up to four times, and
// after the first finds it in cache.

#include <cstdint>
#include <limits>

#include "cuda/copy.hpp"
#include "cuda/kernels.hpp"
#include "cuda/rows.cuh"
#include "formulas/softmax.hpp"

namespace tendril::detail::gpu {
namespace {

enum class Output { softmax, log_softmax, logsumexp };

/// May drop a NaN, which still reaches the sum.
template <int Lanes, class T>
__device__ Working<T> largest_of(const Rows& rows, const Row& row, const T* in) {
  using W = Working<T>;
  const auto larger = [](W a, W b) -> W { return ::fmax(a, b); };
  W largest = -std::numeric_limits<W>::infinity();
  for (std::int64_t column = row.begin; column < row.end; column += row.step) {
    const Pack<T, Lanes> pack = load_pack<Lanes>(in + row.offset + column);
#pragma unroll
    for (const T& element : pack.lanes) {
      largest = larger(largest, convert<W>(element));
    }
  }
  return team_reduce(largest, rows.team, larger);
}

template <class T, int Lanes>
__global__ void __launch_bounds__(kLargestBlock)
    softmax_rows(Rows rows, Output output, T* out, const T* in) {
  using W = Working<T>;
  rows.for_each([&](const Row& row) {
    W shift = largest_of<Lanes>(rows, row, in);
    if (output == Output::logsumexp && ::fabs(shift) == std::numeric_limits<W>::infinity()) {
      shift = 0;
    }
    const auto weight = [&](W x) -> W { return ::exp(x - shift); };
    const auto sum_of = [&](const auto& term) {
      return static_cast<W>(rows.sum(row, [&](std::int64_t column) {
        return sum_pack<Lanes>(term, in + row.offset + column);
      }));
    };
    W by_row = 0;
    if (output == Output::softmax) {
      by_row = 1 / sum_of(weight);
    } else {
      // Terms that are exactly 1 are counted apart, since they would swallow the others.
      const W ones = sum_of([&](W x) -> W { return x - shift == 0 ? 1 : 0; });
      const W others = sum_of([&](W x) -> W { return x - shift == 0 ? 0 : weight(x); });
      by_row = ::log1p(others + (ones - 1));
    }
    if (output == Output::logsumexp) {
      if (row.leads) {
        out[row.index] = convert<T>(by_row + shift);
      }
      return;
    }
    // Two subtractions, since a large shift would swallow the logarithm.
    const auto result = [&](W x) {
      return output == Output::softmax ? weight(x) * by_row : x - shift - by_row;
    };
    for (std::int64_t column = row.begin; column < row.end; column += row.step) {
      transform_pack<Lanes>(out + row.offset + column, result, in + row.offset + column);
    }
  });
}

/// From the cotangent `d` of the result `y` to that of the input. See Note [The leading class].
template <class T, int Lanes>
__global__ void __launch_bounds__(kLargestBlock)
    softmax_backward_rows(Rows rows, Output output, T* out, const T* d, const T* y) {
  const bool is_log = output == Output::log_softmax;
  rows.for_each([&](const Row& row) {
    const auto sum_of = [&](const auto& term) {
      return static_cast<T>(rows.sum(row, [&](std::int64_t column) {
        return sum_pack<Lanes>(term, d + row.offset + column, y + row.offset + column);
      }));
    };
    const auto leads = [&](T value) {
      return value > (is_log ? T{formula::kLeadingLogarithm} : T{formula::kLeadingProbability});
    };
    const T pivot = sum_of([&](T d_y, T value) -> T { return leads(value) ? d_y : 0; });
    const T others = sum_of([&](T d_y, T value) -> T {
      return leads(value) ? 0 : is_log ? d_y : (d_y - pivot) * value;
    });
    const auto result = [&](T d_y, T value) -> T {
      if (!is_log) {
        return value * (d_y - pivot - others);
      }
      return leads(value) ? -d_y * ::expm1(value) - ::exp(value) * others
                          : d_y - ::exp(value) * (pivot + others);
    };
    for (std::int64_t column = row.begin; column < row.end; column += row.step) {
      const std::int64_t at = row.offset + column;
      transform_pack<Lanes>(out + at, result, d + at, y + at);
    }
  });
}

template <Output Wanted>
void forward(Stream& stream, const Job& job) {
  const View& out = job.outputs[0];
  if (out.size() == 0) {
    return;
  }
  const Dense in(stream, job.inputs[0]);
  const Rows rows = rows_of(in.view(), {out.data, in.as<void>()});
  with_floating_type(out.dtype, [&]<class T>(Tag<T>) {
    launch(stream, rows.lanes > 1 ? softmax_rows<T, kPackLanes<T>> : softmax_rows<T, 1>,
           rows.grid(stream), rows, Wanted, out.as<T>(), in.as<T>());
  });
}

template <class T>
void backward_as(Stream& stream, Output output, const Job& job) {
  const View& out = job.outputs[0];
  const Dense d(stream, job.inputs[0]);
  const Dense y(stream, job.inputs[1]);
  const Rows rows = rows_of(out, {out.data, d.as<T>(), y.as<T>()});
  launch(stream,
         rows.lanes > 1 ? softmax_backward_rows<T, kPackLanes<T>> : softmax_backward_rows<T, 1>,
         rows.grid(stream), rows, output, out.as<T>(), d.as<T>(), y.as<T>());
}

template <Output Given>
void backward(Stream& stream, const Job& job) {
  if (const View& out = job.outputs[0]; out.size() > 0) {
    (out.dtype == float32 ? backward_as<float> : backward_as<double>)(stream, Given, job);
  }
}

}  // namespace

Entries softmax_kernels() {
  static constexpr Entry kEntries[] = {
      {"log_softmax", forward<Output::log_softmax>},
      {"log_softmax_backward", backward<Output::log_softmax>},
      {"logsumexp", forward<Output::logsumexp>},
      {"softmax", forward<Output::softmax>},
      {"softmax_backward", backward<Output::softmax>},
  };
  return kEntries;
}

}  // namespace tendril::detail::gpu
