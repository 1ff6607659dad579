#pragma once

#include <atomic>

namespace tendril::detail {

/// Keeps Tensors and Statics reporting what happens to them for as long as it exists.
class Observation {
 public:
  Observation();
  Observation(const Observation&) = delete;
  Observation& operator=(const Observation&) = delete;
  ~Observation();
};

/// Learns when any thread assigns to, moves from or destroys the Tensor or Static at an address.
class AddressWatch : Observation {
 public:
  static constexpr int kUnchanged = 0;
  static constexpr int kChanged = -1;

  explicit AddressWatch(const void* object);
  ~AddressWatch();

  std::atomic<int>& state() { return state_; }
  bool holds() const { return state_.load(std::memory_order_relaxed) == kUnchanged; }

  /// Ends every watch of `object`.
  static void note_change(const void* object) noexcept;

 private:
  const void* object_;
  std::atomic<int> state_ = kUnchanged;
};

}  // namespace tendril::detail
