#pragma once

#include <cstdint>
#include <optional>

#include <tendril/ops/indexing.hpp>

/// Discrete Fourier transforms of any length, with NumPy's names and definitions. A length `n`, or
/// the `sizes` of several axes, cut the signal or pad it with zeros. One below 1 is a ShapeError.
namespace tendril::fft {

/// Which direction is divided by the length. With `ortho`, both are divided by its square root.
enum class Norm : std::uint8_t { backward, ortho, forward };

/// The complex transform along one axis, and its inverse.
Tensor fft(const Tensor& x, OptionalInteger n = none, Integer axis = -1,
           Norm norm = Norm::backward);
Tensor ifft(const Tensor& x, OptionalInteger n = none, Integer axis = -1,
            Norm norm = Norm::backward);

/// The first n / 2 + 1 frequencies of a real signal.
Tensor rfft(const Tensor& x, OptionalInteger n = none, Integer axis = -1,
            Norm norm = Norm::backward);

/// The real signal of length `n` that has these frequencies. By default the length is even.
Tensor irfft(const Tensor& x, OptionalInteger n = none, Integer axis = -1,
             Norm norm = Norm::backward);

/// The real spectrum of a signal that is its own conjugate when reversed, from its first half, and
/// back.
Tensor hfft(const Tensor& x, OptionalInteger n = none, Integer axis = -1,
            Norm norm = Norm::backward);
Tensor ihfft(const Tensor& x, OptionalInteger n = none, Integer axis = -1,
             Norm norm = Norm::backward);

/// Transforms along several axes. The real ones halve the last of those axes.
Tensor fft2(const Tensor& x, const Shape& sizes = {}, const Axes& axes = {-2, -1},
            Norm norm = Norm::backward);
Tensor ifft2(const Tensor& x, const Shape& sizes = {}, const Axes& axes = {-2, -1},
             Norm norm = Norm::backward);
Tensor rfft2(const Tensor& x, const Shape& sizes = {}, const Axes& axes = {-2, -1},
             Norm norm = Norm::backward);
Tensor irfft2(const Tensor& x, const Shape& sizes = {}, const Axes& axes = {-2, -1},
              Norm norm = Norm::backward);
Tensor fftn(const Tensor& x, const Shape& sizes = {}, const Axes& axes = none,
            Norm norm = Norm::backward);
Tensor ifftn(const Tensor& x, const Shape& sizes = {}, const Axes& axes = none,
             Norm norm = Norm::backward);
Tensor rfftn(const Tensor& x, const Shape& sizes = {}, const Axes& axes = none,
             Norm norm = Norm::backward);
Tensor irfftn(const Tensor& x, const Shape& sizes = {}, const Axes& axes = none,
              Norm norm = Norm::backward);

/// The frequency of each result of `fft` or `rfft`, in cycles for each unit of `spacing`.
Tensor fftfreq(Integer n, double spacing = 1, std::optional<DType> dtype = {});
Tensor rfftfreq(Integer n, double spacing = 1, std::optional<DType> dtype = {});

/// Moves frequency 0 to the middle, and back.
Tensor fftshift(const Tensor& x, const Axes& axes = none);
Tensor ifftshift(const Tensor& x, const Axes& axes = none);

struct StftOptions {
  /// From the start of one frame to the next. By default it is a quarter of the frame's length.
  OptionalInteger hop = none;
  /// A factor for each sample of a frame. By default there is none.
  Tensor window{};
  /// Centres frame i on sample i * hop, by reflecting the signal at both ends.
  bool center = true;
  Norm norm = Norm::backward;
};

/// The transforms of frames of length `n`: [..., samples] gives [..., frequencies, frames], as in
/// PyTorch. A real signal has n / 2 + 1 frequencies, and a complex one n.
Tensor stft(const Tensor& x, Integer n, const StftOptions& options = {});

}  // namespace tendril::fft
