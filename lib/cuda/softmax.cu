// Softmax and its relatives along the last axis. A team passes over its row up to four times, and
// after the first finds it in cache.

#include <cstdint>
#include <limits>

#include "cuda/copy.hpp"
#include "cuda/fault.cuh"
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

/// The logarithm of the sum of `exp(x - shift)` over a row, whose largest element is `shift`.
template <int Lanes, class T>
__device__ Working<T> log_total_of(const Rows& rows, const Row& row, const T* in,
                                   Working<T> shift) {
  using W = Working<T>;
  const auto sum_of = [&](const auto& term) {
    return static_cast<W>(rows.sum(
        row, [&](std::int64_t column) { return sum_pack<Lanes>(term, in + row.offset + column); }));
  };
  // Terms that are exactly 1 are counted apart, since they would swallow the others.
  const W ones = sum_of([&](W x) -> W { return x - shift == 0 ? 1 : 0; });
  const W others = sum_of([&](W x) -> W { return x - shift == 0 ? 0 : ::exp(x - shift); });
  return ::log1p(others + (ones - 1));
}

template <class T, int Lanes>
__global__ void __launch_bounds__(kLargestBlock, 1)
    softmax_rows(Rows rows, Output output, T* out, const T* in) {
  using W = Working<T>;
  rows.for_each([&](const Row& row) {
    W shift = largest_of<Lanes>(rows, row, in);
    if (output == Output::logsumexp && ::fabs(shift) == std::numeric_limits<W>::infinity()) {
      shift = 0;
    }
    const auto weight = [&](W x) -> W { return ::exp(x - shift); };
    const auto weights = [&](std::int64_t column) {
      return sum_pack<Lanes>(weight, in + row.offset + column);
    };
    const W by_row = output == Output::softmax ? 1 / static_cast<W>(rows.sum(row, weights))
                                               : log_total_of<Lanes>(rows, row, in, shift);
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
__global__ void __launch_bounds__(kLargestBlock, 1)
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

/// Rows of logits, each with the number of its class.
template <class T>
struct Labelled {
  Rows rows;
  const T* logits;
  const std::int64_t* labels;
  FaultReport negative;
  FaultReport too_large;
};

/// A row whose label is out of range has the loss 0.
template <class T, int Lanes>
__global__ void __launch_bounds__(kLargestBlock, 1)
    crossentropy_rows(const __grid_constant__ Labelled<T> given, T* losses) {
  using W = Working<T>;
  const Rows& rows = given.rows;
  rows.for_each([&](const Row& row) {
    const W shift = largest_of<Lanes>(rows, row, given.logits);
    const W log_total = log_total_of<Lanes>(rows, row, given.logits, shift);
    if (!row.leads) {
      return;
    }
    W loss = 0;
    if (const std::int64_t label = given.labels[row.index]; label < 0 || label >= rows.length) {
      (label < 0 ? given.negative : given.too_large)(label, rows.length);
    } else {
      loss = -(convert<W>(given.logits[row.offset + label]) - shift - log_total);
    }
    losses[row.index] = convert<T>(loss);
  });
}

/// The cotangent of row `i`'s loss is `d[i * d_stride]`.
template <class T, int Lanes>
__global__ void __launch_bounds__(kLargestBlock, 1)
    crossentropy_backward_rows(const __grid_constant__ Labelled<T> given, Source<T> d,
                               std::int64_t d_stride, T* out) {
  using W = Working<T>;
  const Rows& rows = given.rows;
  rows.for_each([&](const Row& row) {
    const W shift = largest_of<Lanes>(rows, row, given.logits);
    const W log_total = log_total_of<Lanes>(rows, row, given.logits, shift);
    if (row.begin >= row.end) {
      return;
    }
    const W d_loss = convert<W>(d[row.index * d_stride]);
    const T* logits = given.logits + row.offset;
    const auto result = [&](W x) -> W { return d_loss * ::exp(x - shift - log_total); };
    for (std::int64_t column = row.begin; column < row.end; column += row.step) {
      transform_pack<Lanes>(out + row.offset + column, result, logits + column);
    }
    const std::int64_t label = given.labels[row.index];
    // The step is a power of two.
    if (label >= 0 && label < row.end && (label & (row.step - Lanes)) == row.begin) {
      // A probability near 1 would lose its digits if 1 were taken from it.
      out[row.offset + label] =
          convert<T>(d_loss * ::expm1(convert<W>(logits[label]) - shift - log_total));
    }
  });
}

template <class T>
Labelled<T> labelled(const Stream& stream, const Rows& rows, const Dense& logits,
                     const Dense& labels) {
  return {rows, logits.as<T>(), labels.as<std::int64_t>(),
          FaultReport(stream, "crossentropy: a label is negative"),
          FaultReport(stream, "crossentropy")};
}

void crossentropy(Stream& stream, const Job& job) {
  const Dense logits(stream, job.inputs[0]);
  const Dense labels(stream, job.inputs[1]);
  const Rows rows = rows_of(logits.view(), {logits.as<void>()});
  with_floating_type(logits.view().dtype, [&]<class T>(Tag<T>) {
    launch(stream, rows.lanes > 1 ? crossentropy_rows<T, kPackLanes<T>> : crossentropy_rows<T, 1>,
           rows.grid(stream), labelled<T>(stream, rows, logits, labels), job.outputs[0].as<T>());
  });
  stream.expect_index_fault();
}

void crossentropy_backward(Stream& stream, const Job& job) {
  const View& out = job.outputs[0];
  const View& given = job.inputs[0];
  const bool is_shared = is_one_element(given);
  const Dense d(stream, is_shared ? dense_view(given.data, {}, given.dtype) : given);
  const Dense logits(stream, job.inputs[1]);
  const Dense labels(stream, job.inputs[2]);
  const Rows packed = rows_of(out, {out.data, logits.as<void>()});
  with_floating_type(out.dtype, [&]<class T>(Tag<T>) {
    // Packs of float64 need more registers than a thread of the largest block has.
    constexpr int kLanes = sizeof(T) == sizeof(double) ? 1 : kPackLanes<T>;
    const Rows rows(packed.count, packed.length, packed.lanes > 1 ? kLanes : 1);
    launch(
        stream,
        rows.lanes > 1 ? crossentropy_backward_rows<T, kLanes> : crossentropy_backward_rows<T, 1>,
        rows.grid(stream), labelled<T>(stream, rows, logits, labels), {d.as<T>(), given.number},
        is_shared ? 0 : 1, out.as<T>());
  });
}

/// The logits come before the labels, which are last.
bool has_logits(const Job& job) { return job.inputs.last(2)[0].size() > 0; }

bool is_shared_cotangent(std::size_t position, const View& input) {
  return position == 0 && is_one_element(input);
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
      {"crossentropy", crossentropy, has_logits},
      {"crossentropy_backward", crossentropy_backward, has_logits, is_shared_cotangent},
      {"log_softmax", forward<Output::log_softmax>},
      {"log_softmax_backward", backward<Output::log_softmax>},
      {"logsumexp", forward<Output::logsumexp>},
      {"softmax", forward<Output::softmax>},
      {"softmax_backward", backward<Output::softmax>},
  };
  return kEntries;
}

}  // namespace tendril::detail::gpu
