#pragma once

#include <limits>
#include <numbers>

namespace tendril {

/// Like any C++ number, these take the dtype of the tensor that they meet.
inline constexpr double e = std::numbers::e;
inline constexpr double pi = std::numbers::pi;
inline constexpr double inf = std::numeric_limits<double>::infinity();
inline constexpr double nan = std::numeric_limits<double>::quiet_NaN();

}  // namespace tendril
