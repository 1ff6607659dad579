#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include <tendril/metrics.hpp>

// The writing side of <tendril/metrics.hpp>. A counter or a metric is called "group::name", and a
// metric's name ends with "_bytes" or "_seconds".

namespace tendril::detail {

/// Adds one to a counter, and returns its new value.
std::int64_t count_event(std::string_view group, std::string_view name);

/// The sample is dropped if there is no memory for it.
void add_sample(std::string_view group, std::string_view name, double value) noexcept;

/// Adds the seconds that its scope takes to a metric. The names must outlive it.
class TimedScope {
 public:
  TimedScope(std::string_view group, std::string_view name) : group_(group), name_(name) {}
  TimedScope(const TimedScope&) = delete;
  TimedScope& operator=(const TimedScope&) = delete;

  ~TimedScope() {
    add_sample(group_, name_, std::chrono::duration<double>(Clock::now() - start_).count());
  }

 private:
  using Clock = std::chrono::steady_clock;

  std::string_view group_;
  std::string_view name_;
  Clock::time_point start_ = Clock::now();
};

/// The group of a device's counters: "cpu", or its module's name.
std::string_view group_of(Device device);

/// Notes that tensors hold more of a module's device, or for negative `bytes` less.
void add_device_bytes(Device device, std::int64_t bytes) noexcept;

/// The devices that have been used. Unlike `devices()`, it loads no module.
std::vector<std::pair<Device, metrics::Memory>> device_memories();

/// Every counter as if there had been no `reset`, in order of name.
std::vector<metrics::Counter> lifetime_counters();

bool matches_pattern(std::string_view name, std::string_view pattern);

}  // namespace tendril::detail
