#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include <tendril/device.hpp>

namespace tendril {

namespace detail {
class TimeMonitor;
}

struct ProfilerOptions {
  /// Whether `report()` goes to standard error at the end of the scope.
  bool print = true;

  /// If not empty, the file for a trace in Chrome's format, which is complete at that point.
  std::filesystem::path trace{};
};

/// Times each op that this thread runs while it is alive, and waits for a device after each. Make
/// it a local variable outside the transforms to time.
class Profiler {
 public:
  struct Op {
    std::string name;
    Device device;
    std::int64_t calls = 0;
    /// Without the time of the ops that it ran in turn.
    double seconds = 0;
  };

  /// Throws Error if the trace's file cannot be made.
  [[nodiscard]] explicit Profiler(const ProfilerOptions& options = {});
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;
  ~Profiler();

  /// The ops so far, the costliest first.
  std::vector<Op> ops() const;

  /// The same as a table.
  std::string report() const;

 private:
  std::unique_ptr<detail::TimeMonitor> monitor_;
  bool print_;
};

}  // namespace tendril
