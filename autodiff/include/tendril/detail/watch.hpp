#pragma once

#include <atomic>
#include <functional>
#include <memory>

namespace tendril::detail {

class Cell;

/// Lets a recording of `jit` learn that an object which it used has since changed or gone. It
/// belongs to one object, so copies start unwatched.
class Watch {
 public:
  /// The object's state as recordings see it.
  using State = std::shared_ptr<std::atomic<int>>;
  static constexpr int kGone = -1;
  static constexpr int kNever = -2;

  Watch() = default;
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch() { end(); }

  /// Tells the recording under way, if there is one, that it holds while the object has `state`.
  void use(int state, const Cell* cell = nullptr) const;

  /// Whether `jit` is recording on this thread.
  static bool is_recording();

  /// Tells that recording that it holds while `condition` does, which is asked only while the
  /// object exists. Requires that the recording has used the object.
  void require(std::function<bool()> condition) const;

  /// A replay would not repeat an assignment, so a recording that makes one never holds.
  void assign(int state) {
    use(kNever);
    show(state);
  }

  void end() noexcept {
    show(kGone);
    token_.reset();
  }

 private:
  void show(int state) const noexcept {
    if (token_) {
      token_->store(state, std::memory_order_relaxed);
    }
  }

  mutable State token_;
};

}  // namespace tendril::detail
