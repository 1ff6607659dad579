#pragma once

#include <mutex>

#include <pthread.h>

namespace tendril::detail {

/// The one mutex of `Owner`. It is held across `fork`, so that a child never finds it locked by a
/// thread that no longer exists. No code holds two of these at once.
template <class Owner>
class ForkSafeMutex {
 public:
  static void lock() {
    [[maybe_unused]] static const int registered = pthread_atfork(acquire, unlock, unlock);
    acquire();
  }

  static void unlock() { mutex_.unlock(); }

 private:
  static void acquire() { mutex_.lock(); }

  static constinit inline std::mutex mutex_;
};

}  // namespace tendril::detail
