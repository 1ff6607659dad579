#include "core/address_watch.hpp"

#include <array>
#include <bit>
#include <cstdint>
#include <mutex>
#include <unordered_map>

#include "base/fork_safe_mutex.hpp"
#include "core/capture_log.hpp"

namespace tendril::detail {
namespace {

constinit ForkSafeMutex<AddressWatch> mutex;
constinit std::size_t observations = 0;

/// Never destroyed, so tensors may die while the process exits.
std::unordered_multimap<const void*, AddressWatch*>& watches() {
  static auto* const all = new std::unordered_multimap<const void*, AddressWatch*>;
  return *all;
}

/// How many watches there are of addresses like this one. It spares most tensors the lock.
std::atomic<std::uint32_t>& watches_near(const void* object) {
  static constinit std::array<std::atomic<std::uint32_t>, 4096> counts{};
  return counts[std::bit_cast<std::uintptr_t>(object) / sizeof(void*) % counts.size()];
}

}  // namespace

Observation::Observation() {
  const std::scoped_lock lock(mutex);
  if (++observations == 1) {
    tree::detail::observer = &CaptureLog::kStaticObserver;
  }
}

Observation::~Observation() {
  const std::scoped_lock lock(mutex);
  if (--observations == 0) {
    tree::detail::observer = nullptr;
  }
}

AddressWatch::AddressWatch(const void* object, Reports reports) : object_(object) {
  if (reports == Reports::kWhenObserved) {
    observation_.emplace();
  }
  const std::scoped_lock lock(mutex);
  watches().emplace(object, this);
  ++watches_near(object);
}

AddressWatch::~AddressWatch() {
  const std::scoped_lock lock(mutex);
  for (auto [each, end] = watches().equal_range(object_); each != end; ++each) {
    if (each->second == this) {
      watches().erase(each);
      --watches_near(object_);
      return;
    }
  }
}

bool AddressWatch::holds_and(const std::function<bool()>& condition) const {
  const std::scoped_lock lock(mutex);
  return holds() && condition();
}

void AddressWatch::note_change(const void* object) noexcept {
  if (watches_near(object).load(std::memory_order_relaxed) == 0) {
    return;
  }
  const std::scoped_lock lock(mutex);
  for (auto [each, end] = watches().equal_range(object); each != end;) {
    each->second->state_.store(kChanged, std::memory_order_relaxed);
    each = watches().erase(each);
    --watches_near(object);
  }
}

}  // namespace tendril::detail
