#pragma once

#include <algorithm>
#include <chrono>

// OpenMP's threads spin while they wait for each other. If one of them has lost its core to another
// process, a region of microseconds takes a whole time slice. So Tendril keeps an account of what
// threads gain and lose, and does without them for a while when it is overdrawn.

namespace tendril::detail::cpu {

class ThreadAccount {
 public:
  using Clock = std::chrono::steady_clock;

  bool allows_threads(Clock::time_point now) const { return now >= paused_until_; }

  /// Notes a region that ended `now`, and whose work would have taken `alone` on one thread.
  void note(Clock::time_point now, Clock::duration taken, Clock::duration alone) {
    balance_ = std::min(balance_ + alone - taken, kMostCredit);
    if (balance_ < -kMostDebt) {
      paused_until_ = now + std::min(-balance_ * kPauseForLoss, kLongestPause);
      balance_ = {};
    }
  }

 private:
  /// What threads have gained lately excuses a few late ones.
  static constexpr Clock::duration kMostCredit = std::chrono::milliseconds(10);
  static constexpr Clock::duration kMostDebt = std::chrono::milliseconds(1);
  /// So that the attempts lose no more than a tenth of the time.
  static constexpr int kPauseForLoss = 10;
  static constexpr Clock::duration kLongestPause = std::chrono::seconds(1);

  Clock::duration balance_{};
  Clock::time_point paused_until_{};
};

}  // namespace tendril::detail::cpu
