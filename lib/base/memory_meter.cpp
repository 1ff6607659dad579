#include "base/memory_meter.hpp"

#include <algorithm>

#include "base/counters.hpp"

namespace tendril::detail {
namespace {

constinit thread_local MemoryMeter* innermost = nullptr;

void set_innermost(MemoryMeter* meter) {
  if ((meter == nullptr) != (innermost == nullptr)) {
    meter_blocks(meter != nullptr);
  }
  innermost = meter;
}

}  // namespace

MemoryMeter* current_meter() { return innermost; }

MeterScope::MeterScope(MemoryMeter* meter) : previous_(innermost) {
  if (meter != nullptr) {
    set_innermost(meter);
  }
}

MeterScope::~MeterScope() { set_innermost(previous_); }

void meter_bytes(Device device, std::int64_t bytes) noexcept {
  for (MemoryMeter* meter = innermost; meter != nullptr; meter = meter->outer) {
    if (meter->device == device) {
      meter->allocated += std::max<std::int64_t>(bytes, 0);
      const std::int64_t held = meter->held += bytes;
      std::int64_t peak = meter->peak;
      while (held > peak && !meter->peak.compare_exchange_weak(peak, held)) {
      }
    }
  }
}

struct MeteredScope {
  explicit MeteredScope(Device device) : meter{.device = device, .outer = innermost} {}

  MemoryMeter meter;
  MeterScope scope{&meter};
};

}  // namespace tendril::detail

namespace tendril::metrics {

PeakMemory::PeakMemory(Device device) : scope_(std::make_unique<detail::MeteredScope>(device)) {}

PeakMemory::~PeakMemory() {
  detail::add_sample(detail::group_of(scope_->meter.device), "peak_bytes",
                     static_cast<double>(bytes()));
}

std::int64_t PeakMemory::bytes() const { return scope_->meter.peak; }

std::int64_t PeakMemory::allocated_bytes() const { return scope_->meter.allocated; }

}  // namespace tendril::metrics
