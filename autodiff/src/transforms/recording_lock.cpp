#include "transforms/recording_lock.hpp"

#include <condition_variable>
#include <mutex>
#include <unordered_map>

#include "base/fork_safe_mutex.hpp"

namespace tendril::detail {
namespace {

/// What all the locks share. Never destroyed, so jit works while the process exits.
struct Waits {
  static Waits& instance() {
    static auto* const waits = new Waits;
    return *waits;
  }

  ForkSafeMutex<Waits> mutex;
  std::condition_variable_any released;
  std::unordered_map<std::thread::id, const RecordingLock*> wanted;
};

}  // namespace

bool RecordingLock::is_held_by_a_thread_that_waits_for(std::thread::id thread) const {
  const auto& wanted = Waits::instance().wanted;
  // No thread waits if that would close a cycle, so the walk ends.
  const RecordingLock* lock = this;
  while (lock->owner_ != thread) {
    const auto next = wanted.find(lock->owner_);
    if (next == wanted.end()) {
      return false;
    }
    lock = next->second;
  }
  return true;
}

void RecordingLock::lock() {
  const std::thread::id self = std::this_thread::get_id();
  Waits& waits = Waits::instance();
  std::unique_lock guard(waits.mutex);
  while (depth_ > 0 && !is_held_by_a_thread_that_waits_for(self)) {
    waits.wanted[self] = this;
    waits.released.wait(guard);
    waits.wanted.erase(self);
  }
  if (++depth_ == 1) {
    owner_ = self;
  }
}

void RecordingLock::unlock() {
  Waits& waits = Waits::instance();
  const std::scoped_lock guard(waits.mutex);
  if (--depth_ == 0) {
    owner_ = {};
    waits.released.notify_all();
  }
}

}  // namespace tendril::detail
