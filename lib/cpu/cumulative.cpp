#include "cpu/cumulative.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <type_traits>

#include "cpu/parallel.hpp"

namespace tendril::detail::cpu {
namespace {

/// How many neighbouring lines advance together. Their running values stay in the first cache.
constexpr std::int64_t kLanes = 512;
constexpr std::int64_t kElementsPerThread = 32768;

/// Starts each line with its first element of `in`, and goes on with `step(running, offset)`.
template <class T, class Step>
void scan(const ArrayView& out, const T* in, int axis, const Step& step) {
  using Running = std::conditional_t<std::is_floating_point_v<T>, double, T>;
  if (out.size == 0) {
    return;
  }
  T* const results = reinterpret_cast<T*>(out.data);
  const std::int64_t length = out.shape[axis];
  const std::int64_t inner = std::accumulate(out.shape + axis + 1, out.shape + out.rank,
                                             std::int64_t{1}, std::multiplies());
  const auto scan_line = [&](std::int64_t start) {
    Running running = results[start] = in[start];
    for (std::int64_t offset = start + 1; offset < start + length; ++offset) {
      running = step(running, offset);
      results[offset] = static_cast<T>(running);
    }
  };
  const auto scan_lanes = [&](std::int64_t start, std::int64_t lanes) {
    Running running[kLanes];
    std::copy_n(in + start, lanes, running);
    std::copy_n(in + start, lanes, results + start);
    for (std::int64_t row = start + inner; row < start + length * inner; row += inner) {
      for (std::int64_t lane = 0; lane < lanes; ++lane) {
        running[lane] = step(running[lane], row + lane);
        results[row + lane] = static_cast<T>(running[lane]);
      }
    }
  };
  parallel_for(out.size / length, kElementsPerThread / length,
               [&](std::int64_t line, std::int64_t end) {
                 while (line < end) {
                   if (inner == 1) {
                     scan_line(line++ * length);
                     continue;
                   }
                   const std::int64_t lane = line % inner;
                   const std::int64_t lanes = std::min({kLanes, inner - lane, end - line});
                   scan_lanes((line - lane) * length + lane, lanes);
                   line += lanes;
                 }
               });
}

template <class T, class Combine>
void accumulate_as(const ArrayView& out, const ArrayView& in, int axis) {
  const auto* values = reinterpret_cast<const T*>(in.data);
  scan(out, values, axis,
       [values](auto running, std::int64_t offset) { return Combine()(running, values[offset]); });
}

template <class Combine>
void accumulate(const ArrayView& out, const ArrayView& in, int axis) {
  if (out.dtype == float32) {
    accumulate_as<float, Combine>(out, in, axis);
  } else if (out.dtype == float64) {
    accumulate_as<double, Combine>(out, in, axis);
  } else {
    // Unsigned arithmetic wraps, and gives the same bits for int64.
    accumulate_as<std::uint64_t, Combine>(out, in, axis);
  }
}

template <class T>
void recurrence_as(const ArrayView& out, const ArrayView& factors, const ArrayView& terms,
                   int axis) {
  const auto* a = reinterpret_cast<const T*>(factors.data);
  const auto* b = reinterpret_cast<const T*>(terms.data);
  scan(out, b, axis, [a, b](double running, std::int64_t offset) {
    return (a[offset] == 0 ? 0.0 : running) * a[offset] + b[offset];
  });
}

}  // namespace

void cumulative_sum(const ArrayView& out, const ArrayView& in, int axis) {
  accumulate<std::plus<>>(out, in, axis);
}

void cumulative_product(const ArrayView& out, const ArrayView& in, int axis) {
  accumulate<std::multiplies<>>(out, in, axis);
}

void recurrence(const ArrayView& out, const ArrayView& factors, const ArrayView& terms, int axis) {
  (out.dtype == float32 ? recurrence_as<float> : recurrence_as<double>)(out, factors, terms, axis);
}

}  // namespace tendril::detail::cpu
