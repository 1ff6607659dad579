#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <tendril/device.hpp>

// Counters and metrics belong to the whole process. In a pattern, `*` stands for any text, `?` for
// one character and `[a-c]` for one of a set.

namespace tendril::detail {
struct MeteredScope;
}

namespace tendril::metrics {

/// How often a device module ran an op ("cuda::add") or left it to the CPU ("fallback::add") since
/// the last `reset`. Tendril's own CPU kernels are not counted.
std::int64_t counter(std::string_view name);

struct Counter {
  std::string name;
  std::int64_t count = 0;

  friend bool operator==(const Counter&, const Counter&) = default;
};

/// The counters that match and are not zero, in order of name.
std::vector<Counter> counters(std::string_view pattern = "*");

/// The ops that fell back to the CPU, in order of name.
std::vector<std::string> fallback_ops();

/// The samples of a quantity. Its unit ends its name, as in "cuda::upload_bytes" or
/// "cuda::upload_seconds".
struct Metric {
  std::string name;
  std::int64_t samples = 0;
  double total = 0;
  double min = 0;
  double max = 0;

  /// The last 1024 samples, smallest first.
  std::vector<double> recent{};

  /// The smallest of `recent` that `percent` of them do not exceed, or 0 if there are none. Throws
  /// ValueError unless `percent` is from 0 to 100.
  double percentile(double percent) const;
};

/// The samples since the last `reset`. An unknown name has none.
Metric metric(std::string_view name);

/// The metrics that match and have samples, in order of name.
std::vector<Metric> all_metrics(std::string_view pattern = "*");

struct Memory {
  std::int64_t bytes = 0;
  /// Since the last `reset`.
  std::int64_t peak_bytes = 0;
};

/// What tensors hold of a device's memory. Throws DeviceError for the CPU, whose allocations only a
/// PeakMemory follows.
Memory memory(Device device);

/// Every counter and metric, and the memory of each device, as text.
std::string report();

/// Sets every counter to zero, drops every sample, and lowers each peak to what is held now.
void reset();

/// Follows what this thread, and the kernels that it runs, allocate and free on a device until the
/// end of the scope. It then adds a sample to a metric such as "cpu::peak_bytes".
class PeakMemory {
 public:
  [[nodiscard]] explicit PeakMemory(Device device = cpu);
  PeakMemory(const PeakMemory&) = delete;
  PeakMemory& operator=(const PeakMemory&) = delete;
  ~PeakMemory();

  /// The most that has been held at once, above what was held at the start.
  std::int64_t bytes() const;

  /// The sum of all allocations, freed or not.
  std::int64_t allocated_bytes() const;

 private:
  std::unique_ptr<detail::MeteredScope> scope_;
};

/// For tests: tells which counters have changed since it was made, even across a `reset`.
class CounterWatch {
 public:
  [[nodiscard]] CounterWatch();

  /// The counters that match and have changed, with how much they grew, in order of name.
  std::vector<Counter> changed(std::string_view pattern = "*") const;

  /// These throw Error, with the counters that did change, unless some or none that match did.
  void expect_changed(std::string_view pattern) const;
  void expect_unchanged(std::string_view pattern) const;

 private:
  std::vector<Counter> start_;
};

/// What happens when an op falls back from a device to the CPU.
enum class Fallback : std::uint8_t {
  count,
  /// It is also reported on standard error, once for each op until the next `reset`.
  warn,
  /// It throws DeviceError instead of running.
  error,
};

/// What `TENDRIL_FALLBACK` names, or else `count`. Throws ValueError if it names none of the three.
Fallback fallback_policy();

/// Changes `fallback_policy()` for the whole process.
void set_fallback_policy(Fallback policy);

}  // namespace tendril::metrics
