// Stockham's form of the fast Fourier transform, which needs no reordering. Each lane holds another
// line, so no butterfly moves a number between lanes.

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "base/pool.hpp"
#include "cpu/fft/fft_kernels.hpp"
#include "cpu/isa/architecture.hpp"

namespace tendril::detail::cpu::isa {
namespace {

/// One complex number of each line.
template <class T>
struct Lanes {
  static constexpr int kCount = kVectorBytes / sizeof(T);
  using Vector [[gnu::vector_size(kVectorBytes)]] = T;

  friend Lanes operator+(const Lanes& a, const Lanes& b) { return {a.re + b.re, a.im + b.im}; }
  friend Lanes operator-(const Lanes& a, const Lanes& b) { return {a.re - b.re, a.im - b.im}; }
  friend Lanes operator*(const Lanes& a, T b) { return {a.re * b, a.im * b}; }

  template <class Factor>
  Lanes times(Factor real, Factor imaginary) const {
    return {re * real - im * imaginary, re * imaginary + im * real};
  }

  Lanes times_minus_i() const { return {im, -re}; }

  /// An inverse transform is a forward one with the two parts swapped before and after.
  Lanes swapped_if(bool swaps) const { return swaps ? Lanes{im, re} : *this; }

  /// From adjacent complex numbers, and back.
  static Lanes load(const void* from) {
    Lanes raw;
    std::memcpy(&raw.re, from, sizeof(Vector));
    std::memcpy(&raw.im, static_cast<const T*>(from) + kCount, sizeof(Vector));
    return [&]<int... I>(std::integer_sequence<int, I...>) {
      return Lanes{__builtin_shufflevector(raw.re, raw.im, (2 * I)...),
                   __builtin_shufflevector(raw.re, raw.im, (2 * I + 1)...)};
    }(std::make_integer_sequence<int, kCount>());
  }

  void store(void* to) const {
    [&]<int... I>(std::integer_sequence<int, I...>) {
      const Vector low = __builtin_shufflevector(re, im, (I / 2 + I % 2 * kCount)...);
      const Vector high = __builtin_shufflevector(re, im, ((I + kCount) / 2 + I % 2 * kCount)...);
      std::memcpy(to, &low, sizeof(Vector));
      std::memcpy(static_cast<T*>(to) + kCount, &high, sizeof(Vector));
    }(std::make_integer_sequence<int, kCount>());
  }

  Vector re;
  Vector im;
};

/// The transform of `radix` inputs that lie `apart`. It gives each result to `put(k, value)`.
/// `Radix` is 0 for an odd one that is known only at run time. `root(k)` is exp(-2 pi i k / radix).
template <int Radix, class T, class Root, class Put>
[[gnu::always_inline]] inline void butterfly(int radix, const Lanes<T>* x, std::int64_t apart,
                                             const Root& root, const Put& put) {
  if constexpr (Radix == 2) {
    put(0, x[0] + x[apart]);
    put(1, x[0] - x[apart]);
  } else if constexpr (Radix == 4) {
    const Lanes<T> even_sum = x[0] + x[2 * apart];
    const Lanes<T> even_gap = x[0] - x[2 * apart];
    const Lanes<T> odd_sum = x[apart] + x[3 * apart];
    const Lanes<T> odd_gap = (x[apart] - x[3 * apart]).times_minus_i();
    put(0, even_sum + odd_sum);
    put(1, even_gap + odd_gap);
    put(2, even_sum - odd_sum);
    put(3, even_gap - odd_gap);
  } else {
    // Inputs j and radix - j meet conjugate roots, and so do those two results.
    constexpr int kMost = (Radix == 0 ? kLargestRadix : Radix) / 2 + 1;
    Lanes<T> sums[kMost];
    Lanes<T> gaps[kMost];
    const Lanes<T> first = x[0];
    Lanes<T> total = first;
    for (int j = 1; 2 * j < radix; ++j) {
      sums[j] = x[j * apart] + x[(radix - j) * apart];
      gaps[j] = x[j * apart] - x[(radix - j) * apart];
      total = total + sums[j];
    }
    put(0, total);
#pragma GCC unroll 3
    for (int k = 1; k <= radix / 2; ++k) {
      Lanes<T> cosines = first + sums[1] * root(k)[0];
      Lanes<T> sines = gaps[1] * root(k)[1];
      for (int j = 2, power = k; 2 * j < radix; ++j) {
        power += power + k < radix ? k : k - radix;
        cosines = cosines + sums[j] * root(power)[0];
        sines = sines + gaps[j] * root(power)[1];
      }
      put(k, cosines - sines.times_minus_i());
      put(radix - k, cosines + sines.times_minus_i());
    }
  }
}

/// Splits each of `done` interleaved transforms into `radix` shorter ones.
template <int Radix, class T>
void run_pass(int any_radix, const Lanes<T>* __restrict from, Lanes<T>* __restrict to,
              std::int64_t length, std::int64_t done, const T* __restrict roots) {
  const int radix = Radix == 0 ? any_radix : Radix;
  const std::int64_t apart = length / radix;
  const auto root = [=](int k) { return roots + 2 * apart * k; };
  for (std::int64_t i = 0; i < done; ++i) {
    butterfly<Radix>(radix, from + i, apart, root,
                     [&](int k, const Lanes<T>& value) { to[i + k * done] = value; });
  }
  for (std::int64_t start = done; start < apart; start += done) {
    for (std::int64_t i = 0; i < done; ++i) {
      butterfly<Radix>(radix, from + start + i, apart, root, [&](int k, const Lanes<T>& value) {
        const T* const twiddle = roots + 2 * start * k;
        to[radix * start + i + k * done] = k == 0 ? value : value.times(twiddle[0], twiddle[1]);
      });
    }
  }
}

template <class T>
auto pass_for(int radix) {
  constexpr std::array kByRadix{run_pass<2, T>, run_pass<3, T>, run_pass<4, T>,
                                run_pass<5, T>, run_pass<0, T>, run_pass<7, T>};
  return radix <= 7 ? kByRadix[radix - 2] : run_pass<0, T>;
}

/// Copies `count` lines between two layouts.
template <class T>
void copy_lines(T* to, std::int64_t to_stride, std::int64_t to_distance, const T* from,
                std::int64_t from_stride, std::int64_t from_distance, std::int64_t length,
                std::int64_t count) {
  // Whole cache lines at a time, since lines that lie a power of two apart evict each other.
  constexpr std::int64_t kRun = 8;
  const auto copy_run = [&](std::int64_t start, std::int64_t size) {
    for (std::int64_t line = 0; line < count; ++line) {
      for (std::int64_t i = start; i < start + size; ++i) {
        std::memcpy(to + 2 * (i * to_stride + line * to_distance),
                    from + 2 * (i * from_stride + line * from_distance), 2 * sizeof(T));
      }
    }
  };
  for (std::int64_t start = 0; start + kRun <= length; start += kRun) {
    copy_run(start, kRun);
  }
  copy_run(length / kRun * kRun, length % kRun);
}

template <class T>
void transform_lines(const FftLines<T>& given, std::int64_t begin, std::int64_t end) {
  constexpr std::int64_t kLanes = Lanes<T>::kCount;
  const FftLines<T> lines = given;
  const std::int64_t n = lines.length;
  const Scratch memory(static_cast<std::size_t>(2 * n + 4) * sizeof(Lanes<T>));
  auto* values = memory.as<Lanes<T>>();
  auto* spare = values + n + 4;
  for (std::int64_t first = begin; first < end; first += kLanes) {
    const std::int64_t count = std::min(kLanes, end - first);
    // Lines that are not adjacent pass through the spare memory, where they are.
    const T* in = lines.in + 2 * first * lines.in_distance;
    std::int64_t stride = lines.in_stride;
    if (count < kLanes || lines.in_distance != 1) {
      std::fill_n(spare, count < kLanes ? n : 0, Lanes<T>{});
      copy_lines(reinterpret_cast<T*>(spare), kLanes, 1, in, stride, lines.in_distance, n, count);
      in = reinterpret_cast<const T*>(spare);
      stride = kLanes;
    }
    for (std::int64_t i = 0; i < n; ++i) {
      values[i] = Lanes<T>::load(in + 2 * i * stride).swapped_if(lines.is_inverse);
    }

    std::int64_t done = 1;
    for (const int radix : lines.radices) {
      pass_for<T>(radix)(radix, values, spare, n, done, lines.roots);
      std::swap(values, spare);
      done *= radix;
    }

    T* const target = lines.out + 2 * first * lines.out_distance;
    const bool is_direct = count == kLanes && lines.out_distance == 1;
    T* const out = is_direct ? target : reinterpret_cast<T*>(spare);
    stride = is_direct ? lines.out_stride : kLanes;
    for (std::int64_t i = 0; i < n; ++i) {
      Lanes<T> value = values[i] * lines.scale;
      if (lines.twiddles != nullptr) {
        Lanes<T> twiddle;
        const T* const factors = lines.twiddles + 2 * (first * n + i * kLanes);
        std::memcpy(&twiddle.re, factors, kVectorBytes);
        std::memcpy(&twiddle.im, factors + kLanes, kVectorBytes);
        value = values[i].times(twiddle.re, twiddle.im);
      }
      value.swapped_if(lines.is_inverse).store(out + 2 * i * stride);
    }
    if (!is_direct) {
      copy_lines(target, lines.out_stride, lines.out_distance, out, kLanes, 1, n, count);
    }
  }
}

}  // namespace

extern const FftKernels kFftKernels;
constinit const FftKernels kFftKernels{kVectorBytes, transform_lines<float>,
                                       transform_lines<double>};

}  // namespace tendril::detail::cpu::isa
