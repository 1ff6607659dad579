#include <mutex>
#include <utility>

#include <tendril/detail/held.hpp>
#include <tendril/state/flag.hpp>

#include "base/fork_safe_mutex.hpp"

namespace tendril {
namespace {

constinit thread_local bool copies_follow = false;

/// What the watch of a Flag shows while it follows another. Otherwise it shows the value.
constexpr int kFollowing = 2;

}  // namespace

detail::FollowFlags::FollowFlags() : previous_(std::exchange(copies_follow, true)) {}

detail::FollowFlags::~FollowFlags() { copies_follow = previous_; }

const detail::Watch& detail::watch_of(const Flag& flag) {
  static_cast<void>(static_cast<bool>(flag));
  return flag.watch_;
}

Flag::Flag(const Flag& other)
    : value_(other), followed_(copies_follow ? other.mirror() : nullptr) {}

// NOLINTNEXTLINE(bugprone-unhandled-self-assignment): the value is read first.
Flag& Flag::operator=(const Flag& other) {
  value_ = other;
  followed_.reset();
  watch_.assign(value_ ? 1 : 0);
  if (mirror_ != nullptr) {
    *mirror_ = value_;
  }
  return *this;
}

Flag::operator bool() const {
  watch_.use(followed_ != nullptr ? kFollowing : static_cast<int>(value_));
  return followed_ != nullptr ? static_cast<bool>(*followed_) : value_;
}

std::shared_ptr<const Flag> Flag::mirror() const {
  if (followed_ != nullptr) {
    return followed_;
  }
  // Several threads may transform one model.
  static detail::ForkSafeMutex<Flag> mutex;
  const std::scoped_lock lock(mutex);
  if (mirror_ == nullptr) {
    mirror_ = std::make_shared<Flag>(value_);
  }
  return mirror_;
}

}  // namespace tendril
