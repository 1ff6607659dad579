#pragma once

#include <atomic>
#include <cstdint>

#include <tendril/device.hpp>

namespace tendril::detail {

/// What one `metrics::PeakMemory` has seen. The threads of a kernel add to it together.
struct MemoryMeter {
  Device device;
  MemoryMeter* outer;
  std::atomic<std::int64_t> held = 0;
  std::atomic<std::int64_t> peak = 0;
  std::atomic<std::int64_t> allocated = 0;
};

/// This thread's innermost meter, or null.
MemoryMeter* current_meter();

/// Makes a meter this thread's innermost until the end of the scope. Null changes nothing.
class MeterScope {
 public:
  explicit MeterScope(MemoryMeter* meter);
  MeterScope(const MeterScope&) = delete;
  MeterScope& operator=(const MeterScope&) = delete;
  ~MeterScope();

 private:
  MemoryMeter* previous_;
};

/// Tells this thread's meters of an allocation, or for negative `bytes` of a release.
void meter_bytes(Device device, std::int64_t bytes) noexcept;

/// Sends this thread's blocks through the pool's slow path, which tells the meters, or ends that.
/// The pool defines it.
void meter_blocks(bool on);

}  // namespace tendril::detail
