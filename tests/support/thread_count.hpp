#pragma once

#include <tendril/runtime.hpp>

namespace tendril::testing {

/// Sets `num_threads()` while it is alive.
class ThreadCount {
 public:
  explicit ThreadCount(int count) : previous_(num_threads()) { set_num_threads(count); }
  ThreadCount(const ThreadCount&) = delete;
  ThreadCount& operator=(const ThreadCount&) = delete;
  ~ThreadCount() { set_num_threads(previous_); }

 private:
  int previous_;
};

}  // namespace tendril::testing
