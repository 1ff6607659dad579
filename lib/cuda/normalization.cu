// Layer norm and RMS norm along the last axis, which are computed in float32 or float64.

#include <array>
#include <cstdint>

#include <tendril/backend/builtin_attributes.hpp>

#include "cuda/copy.hpp"
#include "cuda/indexer.cuh"
#include "cuda/kernels.hpp"
#include "cuda/reduce.hpp"
#include "cuda/rows.cuh"
#include "formulas/square_range.hpp"

namespace tendril::detail::gpu {
namespace {

template <class T>
struct Statistics : formula::RowStatistics<T> {
  __device__ T distance(T x) const {
    return ::fma(x, this->factor, -this->rough_mean) - this->rest_of_mean;
  }

  __device__ T standardize(T x) const { return distance(x) * this->gain; }
};

/// Of elements that are stored as `S`.
template <class S>
struct Norm {
  using T = Working<S>;

  Rows rows;
  /// Whether the mean is removed, as in layer norm.
  bool is_centred;
  T eps;
  const S* x;
  const S* scale;

  /// The mean over a row of `function` of the elements at `arrays`.
  template <int Lanes, class Function, class... Arrays>
  __device__ T mean(const Row& row, const Function& function, const Arrays*... arrays) const {
    const double total = rows.sum(
        row, [&](std::int64_t column) { return sum_pack<Lanes>(function, (arrays + column)...); });
    return static_cast<T>(total) / static_cast<T>(rows.length);
  }

  template <int Lanes>
  __device__ Statistics<T> measure_scaled(const Row& row, T factor) const {
    const S* elements = x + row.offset;
    Statistics<T> found{};
    found.factor = factor;
    const auto distance = [&](T value) { return found.distance(value); };
    if (is_centred) {
      found.rough_mean = mean<Lanes>(row, distance, elements);
      found.rest_of_mean = mean<Lanes>(row, distance, elements);
    }
    found.variance =
        mean<Lanes>(row, [&](T value) { return distance(value) * distance(value); }, elements);
    return found;
  }

  template <int Lanes>
  __device__ Statistics<T> measure(const Row& row) const {
    Statistics<T> found = measure_scaled<Lanes>(row, 1);
    const T factor = row.end > 0 ? found.needed_factor(eps) : 1;
    // Teams that wait for each other in a sum must all measure again, or none.
    const int together = rows.team > kWarp ? threads_in_block() : kWarp;
    if (team_reduce(factor != 1 ? 1 : 0, together, [](int a, int b) { return a | b; }) != 0) {
      found = measure_scaled<Lanes>(row, factor);
    }
    found.finish(eps, [](T square) -> T { return ::sqrt(square); });
    return found;
  }
};

/// `bias` is null for RMS norm.
template <class S, int Lanes>
__global__ void __launch_bounds__(kLargestBlock, 1)
    normalize_rows(Norm<S> norm, const S* bias, S* out) {
  using T = Working<S>;
  norm.rows.for_each([&](const Row& row) {
    const Statistics<T> statistics = norm.template measure<Lanes>(row);
    const auto scaled = [&](T x, T scale) { return statistics.standardize(x) * scale; };
    const auto shifted = [&](T x, T scale, T shift) -> T {
      return ::fma(statistics.standardize(x), scale, shift);
    };
    for (std::int64_t column = row.begin; column < row.end; column += row.step) {
      const std::int64_t at = row.offset + column;
      if (bias == nullptr) {
        transform_pack<Lanes>(out + at, scaled, norm.x + at, norm.scale + column);
      } else {
        transform_pack<Lanes>(out + at, shifted, norm.x + at, norm.scale + column, bias + column);
      }
    }
  });
}

/// Gives the cotangent of `x` from that of the result, and keeps each row's statistics.
template <class S, int Lanes>
__global__ void __launch_bounds__(kLargestBlock, 1)
    pull_back_rows(Norm<S> norm, const S* d_out, S* d_x, Statistics<Working<S>>* by_row) {
  using T = Working<S>;
  norm.rows.for_each([&](const Row& row) {
    const Statistics<T> statistics = norm.template measure<Lanes>(row);
    if (row.leads) {
      by_row[row.index] = statistics;
    }
    const S* d = d_out + row.offset;
    const S* x = norm.x + row.offset;
    const auto d_unit = [](T d_y, T scale) { return d_y * scale; };
    const auto projected = [&](T d_y, T scale, T value) {
      return d_y * scale * statistics.standardize(value);
    };
    const T along_ones =
        norm.is_centred ? norm.template mean<Lanes>(row, d_unit, d, norm.scale) : 0;
    const T along_unit = norm.template mean<Lanes>(row, projected, d, norm.scale, x);
    const auto result = [&](T d_y, T scale, T value) -> T {
      return (d_y * scale - ::fma(statistics.standardize(value), along_unit, along_ones)) *
             statistics.inverse_deviation;
    };
    for (std::int64_t column = row.begin; column < row.end; column += row.step) {
      transform_pack<Lanes>(d_x + row.offset + column, result, d + column, norm.scale + column,
                            x + column);
    }
  });
}

constexpr std::int64_t kRowsPerBand = 32;

/// Each band of rows' share of the parameters' cotangents, as [bands, length] each.
template <class S, class T = Working<S>>
__global__ void __launch_bounds__(kBlock)
    pull_back_parameters(Norm<S> norm, Divisor length, const S* d_out, const Statistics<T>* by_row,
                         T* d_scale, T* d_bias) {
  const std::int64_t count = divide_up(norm.rows.count, kRowsPerBand) * length.value();
  for (std::int64_t item = first_item(); item < count; item += item_step()) {
    const std::int64_t band = length.quotient(item);
    const std::int64_t column = item - band * length.value();
    const std::int64_t end = least((band + 1) * kRowsPerBand, norm.rows.count);
    T by_scale = 0;
    T by_bias = 0;
    for (std::int64_t row = band * kRowsPerBand; row < end; ++row) {
      const std::int64_t at = row * length.value() + column;
      const T d = convert<T>(d_out[at]);
      by_scale = ::fma(d, by_row[row].standardize(convert<T>(norm.x[at])), by_scale);
      by_bias += d;
    }
    d_scale[item] = by_scale;
    d_bias[item] = by_bias;
  }
}

template <class T>
Working<T> eps_of(const Job& job) {
  return static_cast<Working<T>>(job.attributes<backend::NormAttributes>().eps);
}

/// The inputs are x, the scale and, for layer norm, the bias.
template <class T>
void forward_as(Stream& stream, const Job& job) {
  const View& out = job.outputs[0];
  const bool is_centred = job.inputs.size() == 3;
  const Dense x(stream, job.inputs[0]);
  const Dense scale(stream, job.inputs[1]);
  const Dense bias(stream, is_centred ? job.inputs[2] : scale.view());
  const Rows rows = rows_of(out, {out.data, x.as<T>(), scale.as<T>(), bias.as<T>()});
  launch(stream, rows.lanes > 1 ? normalize_rows<T, kPackLanes<T>> : normalize_rows<T, 1>,
         rows.grid(stream), Norm<T>{rows, is_centred, eps_of<T>(job), x.as<T>(), scale.as<T>()},
         is_centred ? bias.as<T>() : nullptr, out.as<T>());
}

template <class T>
void backward_as(Stream& stream, const Job& job) {
  const View& d_x = job.outputs[0];
  const Dense d_out(stream, job.inputs[0]);
  const Dense x(stream, job.inputs[1]);
  const Dense scale(stream, job.inputs[2]);
  const Rows rows = rows_of(d_x, {d_x.data, d_out.as<T>(), x.as<T>(), scale.as<T>()});
  const Norm<T> norm{rows, job.outputs.size() == 3, eps_of<T>(job), x.as<T>(), scale.as<T>()};
  const Scratch<Statistics<Working<T>>> by_row(stream, rows.count);
  launch(stream, rows.lanes > 1 ? pull_back_rows<T, kPackLanes<T>> : pull_back_rows<T, 1>,
         rows.grid(stream), norm, d_out.as<T>(), d_x.as<T>(), by_row.get());

  const std::array shape{divide_up(rows.count, kRowsPerBand), rows.length};
  const std::int64_t count = shape[0] * shape[1];
  const Scratch<Working<T>> shares(stream, 2 * count);
  launch(stream, pull_back_parameters<T>, grid_for(stream, count), norm, Divisor(rows.length),
         d_out.as<T>(), by_row.get(), shares.get(), shares.get() + count);
  for (std::int64_t parameter = 0; parameter + 1 < std::ssize(job.outputs); ++parameter) {
    sum(stream, job.outputs[parameter + 1],
        dense_view(shares.get() + parameter * count, shape, dtype_of<Working<T>>), 0b01);
  }
}

void forward(Stream& stream, const Job& job) {
  if (const View& out = job.outputs[0]; out.size() > 0) {
    with_floating_type(out.dtype, [&]<class T>(Tag<T>) { forward_as<T>(stream, job); });
  }
}

void backward(Stream& stream, const Job& job) {
  if (const View& d_x = job.outputs[0]; d_x.size() > 0) {
    with_floating_type(d_x.dtype, [&]<class T>(Tag<T>) { backward_as<T>(stream, job); });
    return;
  }
  for (const View& cotangent : job.outputs) {
    fill(stream, cotangent, 0);
  }
}

}  // namespace

Entries normalization_kernels() {
  static constexpr Entry kEntries[] = {
      {"layer_norm", forward},
      {"layer_norm_backward", backward},
      {"rms_norm", forward},
      {"rms_norm_backward", backward},
  };
  return kEntries;
}

}  // namespace tendril::detail::gpu
