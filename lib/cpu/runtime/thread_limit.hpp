#pragma once

#include <omp.h>

namespace tendril::detail::cpu {

/// OpenBLAS and oneDNN size their teams by the calling thread's OpenMP setting.
class ThreadLimit {
 public:
  explicit ThreadLimit(int threads) : previous_(omp_get_max_threads()) {
    omp_set_num_threads(threads);
  }
  ThreadLimit(const ThreadLimit&) = delete;
  ThreadLimit& operator=(const ThreadLimit&) = delete;
  ~ThreadLimit() { omp_set_num_threads(previous_); }

 private:
  int previous_;
};

}  // namespace tendril::detail::cpu
