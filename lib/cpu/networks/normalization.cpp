#include "cpu/networks/normalization.hpp"

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>

#include "base/pool.hpp"
#include "cpu/runtime/kernel_table.hpp"
#include "cpu/runtime/parallel.hpp"

namespace tendril::detail::cpu {
namespace {

// The parameters' cotangents move to float64 after this many rows, which bounds their error.
constexpr std::int64_t kBlockRows = 128;

/// The fewest rows that pay for a thread.
std::int64_t rows_per_thread(std::int64_t length) { return 32768 / (length + 32); }

template <class T>
const NormalizationLoops<T>& loops(Normalization kind) {
  if constexpr (std::same_as<T, float>) {
    return kernels().normalization->float32[static_cast<std::size_t>(kind)];
  } else {
    return kernels().normalization->float64[static_cast<std::size_t>(kind)];
  }
}

template <class T>
void forward(Normalization kind, const ArrayView& out, const ArrayView& x,
             std::span<const ArrayView> parameters, double eps) {
  const std::int64_t length = parameters[0].size;
  const auto loop = loops<T>(kind).forward;
  parallel_for(x.size / length, rows_per_thread(length), [&](std::int64_t begin, std::int64_t end) {
    loop({elements<T>(x, begin * length), elements<T>(parameters[0]), end - begin, length,
          static_cast<T>(eps)},
         elements<T>(parameters.back()), elements<T>(out, begin * length));
  });
}

template <class T>
void backward(Normalization kind, std::span<const ArrayView> cotangents, const ArrayView& d_out,
              const ArrayView& x, const ArrayView& scale, double eps) {
  const std::int64_t length = scale.size;
  const std::int64_t rows = x.size / length;
  const auto loop = loops<T>(kind).backward;
  const int parts = part_count(rows, rows_per_thread(length));
  // Each part sums for the scale and for the bias, side by side.
  const std::int64_t width = 2 * length;
  const Scratch totals(static_cast<std::size_t>(parts * width) * sizeof(double));
  parallel_parts(parts, [&](int part) {
    const Scratch block(static_cast<std::size_t>(width) * sizeof(T));
    T* sums = block.as<T>();
    double* total = totals.as<double>() + part * width;
    std::fill_n(total, width, 0.0);
    const std::int64_t end = part_begin(rows, parts, part + 1);
    for (std::int64_t row = part_begin(rows, parts, part); row < end; row += kBlockRows) {
      std::fill_n(sums, width, T{0});
      loop({elements<T>(x, row * length), elements<T>(scale), std::min(kBlockRows, end - row),
            length, static_cast<T>(eps)},
           elements<T>(d_out, row * length), elements<T>(cotangents[0], row * length), sums,
           sums + length);
      std::transform(total, total + width, sums, total, [](double a, double b) { return a + b; });
    }
  });
  const double* first = totals.as<double>();
  for (const ArrayView& cotangent : cotangents.subspan(1)) {
    for (std::int64_t i = 0; i < length; ++i) {
      double total = 0;
      for (int part = 0; part < parts; ++part) {
        total += first[part * width + i];
      }
      *elements<T>(cotangent, i) = static_cast<T>(total);
    }
    first += length;
  }
}

}  // namespace

void normalize(Normalization kind, const ArrayView& out, const ArrayView& x,
               std::span<const ArrayView> parameters, double eps) {
  if (x.size > 0) {
    (x.dtype == float64 ? forward<double> : forward<float>)(kind, out, x, parameters, eps);
  }
}

void normalize_backward(Normalization kind, std::span<const ArrayView> cotangents,
                        const ArrayView& d_out, const ArrayView& x, const ArrayView& scale,
                        double eps) {
  if (scale.size > 0) {
    (x.dtype == float64 ? backward<double> : backward<float>)(kind, cotangents, d_out, x, scale,
                                                              eps);
  }
}

}  // namespace tendril::detail::cpu
