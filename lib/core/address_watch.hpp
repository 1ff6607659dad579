#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>

namespace tendril::detail {

/// Keeps Tensors and Statics reporting what happens to them for as long as it exists.
class Observation {
 public:
  Observation();
  Observation(const Observation&) = delete;
  Observation& operator=(const Observation&) = delete;
  ~Observation();
};

/// Learns when any thread assigns to, moves from or destroys the object at an address.
class AddressWatch {
 public:
  static constexpr int kUnchanged = 0;
  static constexpr int kChanged = -1;

  /// When the object calls `note_change`. Tensors and Statics do so only during an Observation.
  enum class Reports : std::uint8_t { kWhenObserved, kAlways };

  explicit AddressWatch(const void* object, Reports reports = Reports::kWhenObserved);
  AddressWatch(const AddressWatch&) = delete;
  AddressWatch& operator=(const AddressWatch&) = delete;
  ~AddressWatch();

  std::atomic<int>& state() { return state_; }
  bool holds() const { return state_.load(std::memory_order_relaxed) == kUnchanged; }

  /// Asks `condition` if the watch holds. A change on another thread waits for the answer.
  bool holds_and(const std::function<bool()>& condition) const;

  /// Ends every watch of `object`.
  static void note_change(const void* object) noexcept;

 private:
  std::optional<Observation> observation_;
  const void* object_;
  std::atomic<int> state_ = kUnchanged;
};

}  // namespace tendril::detail
