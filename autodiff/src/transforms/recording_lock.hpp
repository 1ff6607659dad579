#pragma once

#include <thread>

namespace tendril::detail {

/// Lets one thread at a time into a function that is being recorded. A thread also gets in if the
/// one inside is waiting for it, directly or through others: that one stands still meanwhile, so it
/// is as if the function had called itself.
class RecordingLock {
 public:
  void lock();
  void unlock();

 private:
  bool is_held_by_a_thread_that_waits_for(std::thread::id thread) const;

  std::thread::id owner_;
  int depth_ = 0;
};

}  // namespace tendril::detail
