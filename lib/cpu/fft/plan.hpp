#pragma once

#include <complex>
#include <cstdint>
#include <memory>
#include <vector>

#include "cpu/fft/fft_kernels.hpp"

namespace tendril::detail::cpu {

/// Without the checks for infinities that `*` makes.
template <std::floating_point T>
std::complex<T> times(std::complex<T> a, std::complex<T> b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

/// Whether many lines of this length are best transformed as they lie, whatever their strides.
bool fits_lanes(std::int64_t length);

/// How to transform complex lines of one length. Threads may share it.
template <std::floating_point T>
class FftPlan {
 public:
  using Complex = std::complex<T>;

  /// Recent plans are kept.
  static std::shared_ptr<const FftPlan> of(std::int64_t length);

  /// `count` rows, of which those of `in` are dense. The two must not overlap.
  struct Rows {
    const Complex* in;
    Complex* out;
    std::int64_t out_distance;
    std::int64_t count;
    bool is_inverse;
    T scale;
  };

  void transform(const Rows& rows) const;

  /// Along the middle axis of dense [outer, length, width]. Requires `fits_lanes`.
  void transform_columns(const Complex* in, Complex* out, std::int64_t outer, std::int64_t width,
                         bool is_inverse, T scale) const;

  /// exp(-pi i k / length) for k up to length / 2, which real lines of twice the length need.
  const Complex* half_roots() const { return half_roots_.data(); }

 private:
  FftPlan(std::int64_t length, int lanes);

  FftLines<T> lines(const Complex* in, Complex* out, bool is_inverse, T scale) const;
  void in_two_steps(const Complex* in, Complex* out, bool is_inverse, T scale) const;
  void by_convolution(const Rows& rows) const;

  std::int64_t length_;
  int lanes_;
  std::vector<Complex> half_roots_;

  // For lines in lanes.
  std::vector<int> radices_;
  std::vector<Complex> roots_;

  // For a line as a matrix, whose columns are transformed and then its rows.
  std::shared_ptr<const FftPlan> columns_;
  std::shared_ptr<const FftPlan> rows_;
  std::vector<T> twiddles_;

  // For Bluestein's algorithm, which makes the transform a convolution with a chirp.
  std::shared_ptr<const FftPlan> padded_;
  std::vector<Complex> chirp_;
  std::vector<Complex> chirp_spectrum_;
};

}  // namespace tendril::detail::cpu
