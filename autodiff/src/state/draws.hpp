#pragma once

#include <mutex>
#include <thread>

#include <tendril/tensor.hpp>

namespace tendril::detail {

/// How far the threads that share a random stream have drawn. A transform keeps its writes to
/// itself until it ends, so the stream's count alone would give two threads the same key.
class DrawHistory {
 public:
  /// One thread's use of the stream, during which the others wait.
  class Turn {
   public:
    explicit Turn(DrawHistory& history) : history_(&history), lock_(history.mutex_) {}

    /// The count to start from, given the one that this thread sees.
    Tensor start(const Tensor& count) const;
    void finish(const Tensor& count) const;

   private:
    DrawHistory* history_;
    std::unique_lock<std::recursive_mutex> lock_;
  };

  /// For when the count is set, and not advanced.
  void forget();

 private:
  std::recursive_mutex mutex_;
  Tensor reached_;
  std::thread::id last_thread_;
  /// Until two threads have drawn, the count is the whole truth, also after a failed call.
  bool is_shared_ = false;
};

}  // namespace tendril::detail
