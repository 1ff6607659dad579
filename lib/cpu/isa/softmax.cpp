#include "formulas/softmax.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>

#include "cpu/isa/lanes.hpp"
#include "cpu/isa/reducers.hpp"
#include "cpu/isa/rows.hpp"
#include "cpu/networks/softmax_kernels.hpp"
#include "formulas/exponential.hpp"

namespace tendril::detail::cpu::isa {
namespace {

using enum SoftmaxOutput;

/// Sums of exp(x - shift). Under a logarithm, the terms that are exactly 1 are counted apart, since
/// they would swallow the others.
template <SoftmaxOutput Output, class T>
struct Exponentials {
  Vector<T> terms = T{0};
  Vector<T> ones = T{0};

  Vector<T> add(Vector<T> distance) {
    const Vector<T> term = formula::Exp{}(distance);
    if constexpr (Output == softmax) {
      terms += term;
    } else {
      terms = select(distance == T{0}, terms, terms + term);
      ones = select(distance == T{0}, ones + T{1}, ones);
    }
    return term;
  }
};

/// Adds `length` more elements, a multiple of kLanes, to `sums`. For `softmax` it gives the total,
/// and the terms go to `out`; otherwise it gives the total minus 1. Memory would be idle meanwhile,
/// so `next` is prefetched.
template <SoftmaxOutput Output, class T>
[[gnu::always_inline]] inline T sum_exponentials(Exponentials<Output, T> sums, T* out, const T* in,
                                                 const T* next, std::int64_t length,
                                                 Vector<T> shift) {
  // Blocks bound the rounding error of a long row.
  constexpr std::int64_t kBlock = 64 * kLanes<T>;
  double total = 0;
  for (std::int64_t begin = 0;; begin += kBlock) {
    const std::int64_t end = std::min(begin + kBlock, length);
    for (std::int64_t i = begin; i < end; i += kLanes<T>) {
      __builtin_prefetch(next + i);
      [[maybe_unused]] const Vector<T> terms = sums.add(Vector<T>::load(in + i) - shift);
      if constexpr (Output == softmax) {
        terms.store(out + i);
      }
    }
    total += sum_lanes(sums.terms);
    if (end == length) {
      return static_cast<T>(Output == softmax ? total : total + (sum_lanes(sums.ones) - 1));
    }
    sums.terms = T{0};
  }
}

template <class T, class Function>
[[gnu::always_inline]] inline void transform_row(T* out, const T* in, std::int64_t length,
                                                 Function function) {
  std::int64_t i = 0;
  for (; i + kLanes<T> <= length; i += kLanes<T>) {
    function(Vector<T>::load(in + i)).store(out + i);
  }
  if (i < length) {
    store_partial(out + i, function(load_partial(in + i, length - i)), length - i);
  }
}

template <SoftmaxOutput Output, class T>
void softmax_group(T* out, const T* in, const T* next, std::int64_t row_stride, std::int64_t rows,
                   std::int64_t length) {
  const std::int64_t tail = length % kLanes<T>;
  const std::int64_t body = length - tail;
  // Reading a partial store back would stall, so the terms of the tails wait here.
  Vector<T> tails[kGroupRows];
  T shifts[kGroupRows];
  T sums[kGroupRows];
  // A NaN that the maximum drops still reaches the sum.
  for (std::int64_t r = 0; r < rows; ++r) {
    shifts[r] = fold(reduce_run<Larger<T>>(in + r * row_stride, length), Larger<T>{});
  }
  if constexpr (Output == logsumexp) {
    transform_row(shifts, shifts, rows, [](Vector<T> shift) {
      return select(abs(shift) < std::numeric_limits<T>::infinity(), shift, Vector<T>(T{0}));
    });
  }
  for (std::int64_t r = 0; r < rows; ++r) {
    const T* row = in + r * row_stride;
    const Vector<T> shift = shifts[r];
    Exponentials<Output, T> of_tail;
    tails[r] = T{0};
    if (tail > 0) {
      tails[r] = of_tail.add(load_partial(row + body, tail, shift) - shift);
      of_tail.terms = select(first_lanes<T>(tail), of_tail.terms, Vector<T>(T{0}));
      of_tail.ones = select(first_lanes<T>(tail), of_tail.ones, Vector<T>(T{0}));
    }
    sums[r] = sum_exponentials(of_tail, Output == softmax ? out + r * length : out, row,
                               next + r * row_stride, body, shift);
  }
  if constexpr (Output != softmax) {
    transform_row(sums, sums, rows, formula::Log1p{});
  }
  for (std::int64_t r = 0; r < rows; ++r) {
    if constexpr (Output == softmax) {
      T* row = out + r * length;
      const Vector<T> scale = 1 / sums[r];
      transform_row(row, row, body, [scale](Vector<T> term) { return term * scale; });
      if (tail > 0) {
        store_partial(row + body, tails[r] * scale, tail);
      }
    } else if constexpr (Output == log_softmax) {
      // Two subtractions, since a large shift would swallow the logarithm.
      transform_row(out + r * length, in + r * row_stride, length,
                    [shift = Vector<T>(shifts[r]), logarithm = Vector<T>(sums[r])](Vector<T> x) {
                      return x - shift - logarithm;
                    });
    } else {
      out[r] = shifts[r] + sums[r];
    }
  }
}

template <SoftmaxOutput Output, class T>
void softmax_rows(void* out, const void* in, std::int64_t row_stride, std::int64_t rows,
                  std::int64_t length) {
  const std::int64_t group = group_rows<T>(length);
  const std::int64_t out_stride = Output == logsumexp ? 1 : length;
  for (std::int64_t r = 0; r < rows; r += group) {
    const T* first = static_cast<const T*>(in) + r * row_stride;
    const T* next = r + 2 * group <= rows ? first + group * row_stride : first;
    softmax_group<Output>(static_cast<T*>(out) + r * out_stride, first, next, row_stride,
                          std::min(group, rows - r), length);
  }
}

/// One row of the backward pass, in two steps. See Note [The leading class].
template <SoftmaxOutput Output, class T>
struct BackwardRow;

template <class T>
struct BackwardRow<softmax, T> {
  /// The cotangent of the leading class, or 0.
  T pivot;
  T total;

  void measure(const T* d, const T* y, std::int64_t length) {
    const Vector<T> zero = T{0};
    Vector<T> leading = zero;
    pivot = 0;
    total = sum_places<T, 1>(length, [&](auto place) {
      leading = select(place.load(y) > T{formula::kLeadingProbability}, place.load(d), leading);
      return std::array{place.load(d) * place.load(y)};
    })[0];
    if (any(leading != zero)) {
      pivot = sum_lanes(leading);
      total = sum_places<T, 1>(length, [&](auto place) {
        return std::array{(place.load(d) - pivot) * place.load(y)};
      })[0];
    }
  }

  Vector<T> cotangent(Vector<T> d, Vector<T> y) const { return y * (d - pivot - total); }
};

template <class T>
struct BackwardRow<log_softmax, T> {
  T total;
  /// Without the leading class.
  T others;

  static Mask<T> leads(Vector<T> y) { return y > T{formula::kLeadingLogarithm}; }

  void measure(const T* d, const T* y, std::int64_t length) {
    const auto sums = sum_places<T, 2>(length, [&](auto place) {
      const Vector<T> d_here = place.load(d);
      return std::array{d_here, select(leads(place.load(y)), Vector<T>(T{0}), d_here)};
    });
    total = sums[0];
    others = sums[1];
  }

  Vector<T> cotangent(Vector<T> d, Vector<T> y) const {
    const Vector<T> probability = formula::Exp{}(y);
    const Vector<T> usual = d - probability * total;
    if (!any(leads(y))) {
      return usual;
    }
    // The logarithm is near enough to 0 for the series of expm1.
    const Vector<T> remaining = -fma(formula::exp_series(y), y * y, y);
    return select(leads(y), d * remaining - probability * others, usual);
  }
};

template <SoftmaxOutput Output, class T>
[[gnu::flatten]] void backward_rows(void* d_in, const void* d_out, const void* out,
                                    std::int64_t rows, std::int64_t length) {
  const std::int64_t group = group_rows<T>(length);
  BackwardRow<Output, T> measured[kGroupRows];
  for (std::int64_t first = 0; first < rows; first += group) {
    const std::int64_t count = std::min(group, rows - first);
    for (std::int64_t r = 0; r < count; ++r) {
      measured[r].measure(static_cast<const T*>(d_out) + (first + r) * length,
                          static_cast<const T*>(out) + (first + r) * length, length);
    }
    for (std::int64_t r = 0; r < count; ++r) {
      const T* d = static_cast<const T*>(d_out) + (first + r) * length;
      const T* y = static_cast<const T*>(out) + (first + r) * length;
      T* to = static_cast<T*>(d_in) + (first + r) * length;
      for_each_place<T>(length, [&, row = measured[r]](auto place) {
        place.store(to, row.cotangent(place.load(d), place.load(y)));
      });
    }
  }
}

template <class T>
constexpr std::array<SoftmaxBackwardLoop, 2> kBackwardLoops{&backward_rows<softmax, T>,
                                                            &backward_rows<log_softmax, T>};

template <class T>
constexpr std::array<SoftmaxLoop, 3> kLoops{
    &softmax_rows<softmax, T>, &softmax_rows<log_softmax, T>, &softmax_rows<logsumexp, T>};

}  // namespace

extern constinit const SoftmaxKernels kSoftmaxKernels{
    kLoops<float>, kLoops<double>, kBackwardLoops<float>, kBackwardLoops<double>};

}  // namespace tendril::detail::cpu::isa
