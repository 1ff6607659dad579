#pragma once

#include <limits>
#include <numbers>

// Like any C++ number, these take the dtype of the tensor that they meet.

namespace tendril {

inline constexpr double e = std::numbers::e;
inline constexpr double pi = std::numbers::pi;
inline constexpr double inf = std::numeric_limits<double>::infinity();
inline constexpr double nan = std::numeric_limits<double>::quiet_NaN();

}  // namespace tendril
