// A real line of even length is transformed as a complex one of half that length, whose real parts
// are the even samples. With Z its transform and W = exp(-2 pi i k / n), frequency k is E + W O,
// where E = (Z[k] + conj Z[n/2 - k]) / 2 and O = (Z[k] - conj Z[n/2 - k]) / 2i.

#include "cpu/fft/fft.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

#include "base/pool.hpp"
#include "cpu/fft/plan.hpp"
#include "cpu/runtime/parallel.hpp"

namespace tendril::detail::cpu {
namespace {

constexpr std::int64_t kElementsPerThread = 8192;

template <class T>
void transform_complex(const ArrayView& out, const ArrayView& in, int axis, bool is_inverse,
                       double scale) {
  using Complex = std::complex<T>;
  const std::int64_t n = in.shape[axis];
  const std::int64_t outer =
      std::accumulate(in.shape, in.shape + axis, std::int64_t{1}, std::multiplies());
  const auto plan = FftPlan<T>::of(n);
  if (outer * n == in.size) {
    plan->transform({elements<Complex>(in), elements<Complex>(out), n, outer, is_inverse,
                     static_cast<T>(scale)});
  } else {
    plan->transform_columns(elements<Complex>(in), elements<Complex>(out), outer,
                            in.size / (outer * n), is_inverse, static_cast<T>(scale));
  }
}

/// Turns Z into twice the frequencies from 1 to `half` - 1, or those into twice Z. `to` may be
/// `from`.
template <bool IsInverse, class T>
void untangle(std::complex<T>* to, const std::complex<T>* from, std::int64_t half,
              const std::complex<T>* roots) {
  parallel_for(half / 2, kElementsPerThread, [=](std::int64_t begin, std::int64_t end) {
    constexpr T kSign = IsInverse ? 1 : -1;
    for (std::int64_t k = begin + 1; k <= end; ++k) {
      const std::complex<T> mirrored = std::conj(from[half - k]);
      const std::complex<T> even = from[k] + mirrored;
      const std::complex<T> odd =
          times(from[k] - mirrored, {roots[k].imag(), kSign * roots[k].real()});
      to[k] = even + odd;
      to[half - k] = std::conj(even - odd);
    }
  });
}

template <std::invocable<std::int64_t> Body>
void for_each_row(std::int64_t count, std::int64_t length, const Body& body) {
  parallel_for(count, kElementsPerThread / length, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t row = begin; row < end; ++row) {
      body(row);
    }
  });
}

template <class T>
void transform_real(const ArrayView& out, const ArrayView& in, double scale) {
  using Complex = std::complex<T>;
  const std::int64_t n = in.shape[in.rank - 1];
  const std::int64_t half = n / 2;
  const std::int64_t count = in.size / n;
  if (n % 2 == 1) {
    const Scratch memory(2 * static_cast<std::size_t>(in.size) * sizeof(Complex));
    Complex* const whole = std::copy_n(elements<T>(in), in.size, memory.as<Complex>());
    FftPlan<T>::of(n)->transform(
        {memory.as<Complex>(), whole, n, count, false, static_cast<T>(scale)});
    for_each_row(count, n, [&](std::int64_t row) {
      whole[row * n].imag(0);
      std::copy_n(whole + row * n, half + 1, elements<Complex>(out, row * (half + 1)));
    });
    return;
  }
  const auto plan = FftPlan<T>::of(half);
  plan->transform({elements<Complex>(in), elements<Complex>(out), half + 1, count, false,
                   static_cast<T>(scale / 2)});
  for_each_row(count, n, [&](std::int64_t row) {
    auto* const z = elements<Complex>(out, row * (half + 1));
    z[half] = 2 * (z[0].real() - z[0].imag());
    z[0] = 2 * (z[0].real() + z[0].imag());
    untangle<false>(z, z, half, plan->half_roots());
  });
}

template <class T>
void transform_to_real(const ArrayView& out, const ArrayView& in, double scale) {
  using Complex = std::complex<T>;
  const std::int64_t n = out.shape[out.rank - 1];
  const std::int64_t half = n / 2;
  const std::int64_t count = out.size / n;
  const Scratch memory(static_cast<std::size_t>(n % 2 == 1 ? 2 * out.size : out.size / 2) *
                       sizeof(Complex));
  auto* const z = memory.as<Complex>();
  if (n % 2 == 1) {
    for_each_row(count, n, [&](std::int64_t row) {
      const auto* const given = elements<Complex>(in, row * (half + 1));
      z[row * n] = given[0].real();
      for (std::int64_t k = 1; k <= half; ++k) {
        z[row * n + k] = given[k];
        z[row * n + n - k] = std::conj(given[k]);
      }
    });
    FftPlan<T>::of(n)->transform({z, z + out.size, n, count, true, static_cast<T>(scale)});
    std::transform(z + out.size, z + 2 * out.size, elements<T>(out),
                   [](Complex x) { return x.real(); });
    return;
  }
  const auto plan = FftPlan<T>::of(half);
  for_each_row(count, n, [&](std::int64_t row) {
    const auto* const given = elements<Complex>(in, row * (half + 1));
    z[row * half] = {given[0].real() + given[half].real(), given[0].real() - given[half].real()};
    untangle<true>(z + row * half, given, half, plan->half_roots());
  });
  plan->transform({z, elements<Complex>(out), half, count, true, static_cast<T>(scale)});
}

}  // namespace

void fft(const ArrayView& out, const ArrayView& in, int axis, bool is_inverse, double scale) {
  (in.dtype == complex64 ? transform_complex<float> : transform_complex<double>)(out, in, axis,
                                                                                 is_inverse, scale);
}

void real_fft(const ArrayView& out, const ArrayView& in, double scale) {
  (in.dtype == float32 ? transform_real<float> : transform_real<double>)(out, in, scale);
}

void inverse_real_fft(const ArrayView& out, const ArrayView& in, double scale) {
  (out.dtype == float32 ? transform_to_real<float> : transform_to_real<double>)(out, in, scale);
}

}  // namespace tendril::detail::cpu
