// Solvers are timed at equal accuracy: each at the loosest tolerance that is accurate enough.

#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <concepts>
#include <vector>

inline constexpr double kAccuracy = 1e-6;
/// The tolerance of a solution that stands in for an exact one.
inline constexpr double kTightest = 1e-12;

/// The largest relative error.
inline double error_of(const std::vector<double>& found, const std::vector<double>& exact) {
  double most = 0;
  for (std::size_t i = 0; i < found.size(); ++i) {
    const double own = std::abs(found[i] / exact[i] - 1);
    most = std::isnan(own) ? INFINITY : std::max(most, own);
  }
  return most;
}

/// The median time of `call` in seconds.
double median_time(const std::invocable auto& call, double seconds) {
  std::vector<double> times;
  double total = 0;
  while (total < seconds || times.size() < 3) {
    const auto start = std::chrono::steady_clock::now();
    static_cast<void>(call());
    const auto end = std::chrono::steady_clock::now();
    total += times.emplace_back(std::chrono::duration<double>(end - start).count());
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

/// `prepare(tolerance)` gives the call to time, and `values` the numbers in its result. The time is
/// infinite if no tolerance is enough.
double time_at_accuracy(const std::invocable<double> auto& prepare, const auto& values,
                        const std::vector<double>& exact, double seconds) {
  for (int halves = 4; halves <= 32; ++halves) {
    const auto call = prepare(std::pow(10, -halves / 2.0));
    if (error_of(values(call()), exact) <= kAccuracy) {
      return median_time(call, seconds);
    }
  }
  return INFINITY;
}
