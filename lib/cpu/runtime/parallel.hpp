#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>

#include <tendril/runtime.hpp>

namespace tendril::detail::cpu {

/// `TENDRIL_NUM_THREADS`, or else OpenMP's default. Throws ValueError if it is not a count.
int default_thread_limit();

/// False inside a parallel region, in a forked child, where GNU OpenMP would hang, under a cap
/// on memory that leaves no room for the threads, and while other processes keep the cores busy.
bool can_start_threads();

/// How many parts to cut `count` items into, so that each has a thread and at least `grain` items.
/// It depends on nothing but its arguments and `num_threads()`, so neither do results.
inline int part_count(std::int64_t count, std::int64_t grain) {
  if (count / 2 < std::max<std::int64_t>(grain, 1)) {
    return 1;
  }
  return static_cast<int>(
      std::min<std::int64_t>(num_threads(), count / std::max<std::int64_t>(grain, 1)));
}

/// The first item of `part`. Part number `parts` begins at `count`.
constexpr std::int64_t part_begin(std::int64_t count, int parts, int part) {
  return count / parts * part + std::min<std::int64_t>(part, count % parts);
}

void run_parts(int parts, void (*run)(const void* body, int part), const void* body);

/// Calls `body(part)` for each part: at once if `can_start_threads()`, or else in turn, so parts
/// must not wait for each other. The exception of the lowest part that throws reaches the caller.
template <std::invocable<int> Body>
void parallel_parts(int parts, const Body& body) {
  run_parts(
      parts, [](const void* erased, int part) { (*static_cast<const Body*>(erased))(part); },
      &body);
}

/// Calls `body(begin, end)` on `part_count(count, grain)` non-empty ranges that cover [0, count).
template <std::invocable<std::int64_t, std::int64_t> Body>
void parallel_for(std::int64_t count, std::int64_t grain, const Body& body) {
  const int parts = part_count(count, grain);
  if (parts > 1) {
    parallel_parts(parts, [&](int part) {
      body(part_begin(count, parts, part), part_begin(count, parts, part + 1));
    });
  } else if (count > 0) {
    body(std::int64_t{0}, count);
  }
}

}  // namespace tendril::detail::cpu
