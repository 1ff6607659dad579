#pragma once

#include <tendril/device.hpp>

namespace tendril::detail {

namespace gpu {
class Replay;
}

/// While it lives, steps of an optimizer on a GPU share launches, and with a `replay` all work may
/// become one graph. For any other device it does nothing.
class HeldLaunches {
 public:
  explicit HeldLaunches(Device device, gpu::Replay* replay = nullptr);
  HeldLaunches(const HeldLaunches&) = delete;
  HeldLaunches& operator=(const HeldLaunches&) = delete;
  ~HeldLaunches();

  /// Queues what is held. Unlike the destructor, it throws if that fails.
  void release();

 private:
  /// The CPU once nothing is held.
  Device device_;
  gpu::Replay* replay_;
};

}  // namespace tendril::detail
