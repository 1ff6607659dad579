#include "cpu/reduction/cumulative.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <type_traits>

#include "cpu/runtime/parallel.hpp"

namespace tendril::detail::cpu {
namespace {

/// How many neighbouring lines advance together. Their running values stay in the first cache.
constexpr std::int64_t kLanes = 512;
constexpr std::int64_t kElementsPerThread = 32768;

/// So few lines keep their running values in registers, and none waits for its own last step.
constexpr int kFewLines = 4;

template <class T>
using Running = std::conditional_t<std::is_floating_point_v<T>, double, T>;

/// Lines that advance together. Distances are in elements.
struct Lines {
  std::int64_t start;
  std::int64_t count;
  std::int64_t apart;
  std::int64_t length;
  std::int64_t stride;
};

template <int Count = kFewLines, class T, class Step>
void scan_few(T* out, const T* in, Lines lines, Step step) {
  if constexpr (Count > 1) {
    if (lines.count < Count) {
      return scan_few<Count - 1>(out, in, lines, step);
    }
  }
  Running<T> running[Count];
  std::int64_t offset = lines.start;
  for (int line = 0; line < Count; ++line) {
    running[line] = out[offset + line * lines.apart] = in[offset + line * lines.apart];
  }
  for (std::int64_t position = 1; position < lines.length; ++position) {
    offset += lines.stride;
#pragma GCC unroll 4
    for (int line = 0; line < Count; ++line) {
      running[line] = step(running[line], offset + line * lines.apart);
      out[offset + line * lines.apart] = static_cast<T>(running[line]);
    }
  }
}

/// For lines that lie side by side.
template <class T, class Step>
void scan_many(T* out, const T* in, Lines lines, Step step) {
  Running<T> running[kLanes];
  std::copy_n(in + lines.start, lines.count, running);
  std::copy_n(in + lines.start, lines.count, out + lines.start);
  for (std::int64_t position = 1; position < lines.length; ++position) {
    const std::int64_t row = lines.start + position * lines.stride;
    for (std::int64_t line = 0; line < lines.count; ++line) {
      running[line] = step(running[line], row + line);
      out[row + line] = static_cast<T>(running[line]);
    }
  }
}

/// Starts each line with its first element of `in`, and goes on with `step(running, offset)`.
template <class T, class Step>
void scan(const ArrayView& out, const T* in, int axis, const Step& step) {
  if (out.size == 0) {
    return;
  }
  T* const results = reinterpret_cast<T*>(out.data);
  const std::int64_t length = out.shape[axis];
  const std::int64_t inner = std::accumulate(out.shape + axis + 1, out.shape + out.rank,
                                             std::int64_t{1}, std::multiplies());
  const auto scan_range = [&](std::int64_t line, std::int64_t end) {
    while (line < end) {
      const std::int64_t lane = inner == 1 ? 0 : line % inner;
      const std::int64_t most = inner == 1 ? kFewLines : std::min(kLanes, inner - lane);
      const Lines lines{(line - lane) * length + lane, std::min(most, end - line),
                        inner == 1 ? length : 1, length, inner};
      if (lines.count <= kFewLines) {
        scan_few(results, in, lines, step);
      } else {
        scan_many(results, in, lines, step);
      }
      line += lines.count;
    }
  };
  // Threads that shared a short row would prefetch each other's part of it.
  const std::int64_t least_lines = std::min(inner, kLanes);
  parallel_for(out.size / length, std::max(kElementsPerThread / length, least_lines), scan_range);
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
