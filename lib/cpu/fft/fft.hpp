#pragma once

#include "base/array_view.hpp"

// Fourier transforms of dense arrays that are not empty. Each result is multiplied by `scale`.

namespace tendril::detail::cpu {

/// Complex to complex. An axis other than the last requires `fits_lanes`.
void fft(const ArrayView& out, const ArrayView& in, int axis, bool is_inverse, double scale);

/// From n reals to the first n / 2 + 1 frequencies, along the last axis, and back.
void real_fft(const ArrayView& out, const ArrayView& in, double scale);
void inverse_real_fft(const ArrayView& out, const ArrayView& in, double scale);

}  // namespace tendril::detail::cpu
