#pragma once

#include <cstdint>
#include <locale>
#include <sstream>
#include <string_view>

#include <tendril/nn/init.hpp>
#include <tendril/state/rngs.hpp>

// How layers check their arguments and make their parameters.

namespace tendril::nn::detail {

/// Throws `Exception` with the streamable parts as its message.
template <class Exception, class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Parts&... parts) {
  std::ostringstream message;
  message.imbue(std::locale::classic());
  (message << ... << parts);
  throw Exception(message.str());
}

/// `size`, unless it is below 1.
std::int64_t positive(std::string_view layer, std::string_view name, std::int64_t size);

/// The product of two positive sizes, unless it overflows.
std::int64_t times(std::string_view layer, std::int64_t a, std::int64_t b);

/// `share`, unless it is outside [0, 1].
double fraction(std::string_view layer, std::string_view name, double share);

/// `dtype`, unless it is not floating.
DType floating(std::string_view layer, DType dtype);

/// float32 for a half type, the default for what is not floating, and otherwise `dtype`.
DType at_least_single(DType dtype);

/// From the next key of the stream "params", on the default device.
Param make_param(std::string_view layer, const Initializer& initializer, const Rngs& rngs,
                 const Shape& shape, DType dtype);

/// The first value of a parameter or a statistic that draws nothing.
Tensor make_filled(const Shape& shape, double value, DType dtype);

/// The value of a parameter of one example's layer, which has `rank` axes.
Tensor unstacked(std::string_view layer, Tensor value, int rank);

inline Tensor unstacked(std::string_view layer, const Param& parameter, int rank) {
  return unstacked(layer, parameter.value(), rank);
}

/// Throws ShapeError unless the last axis of `x` has this size.
void require_features(std::string_view layer, const Tensor& x, std::int64_t features);

/// `y + bias`, or `y` if that has no value.
Tensor with_bias(Tensor y, const Param& bias);

}  // namespace tendril::nn::detail
