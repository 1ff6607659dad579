#pragma once

#include <atomic>
#include <type_traits>

namespace tendril::tree::detail {

/// Is told, by address, what happens to each `Static`. That is how `jit` learns that one which its
/// function captured has changed.
struct Observer {
  void (*read)(const void* object) noexcept;
  void (*assigned)(const void* object) noexcept;
  void (*destroyed)(const void* object) noexcept;
};

/// Null while nothing is being observed.
[[gnu::visibility("default")]] inline constinit std::atomic<const Observer*> observer = nullptr;

inline bool is_observed() noexcept { return observer.load(std::memory_order_relaxed) != nullptr; }

/// An empty member that reports on the object that holds it.
class Observed {
 public:
  constexpr Observed() noexcept = default;
  constexpr Observed(const Observed& other) noexcept { other.note_read(); }
  constexpr ~Observed() { tell(&Observer::destroyed); }

  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): there is nothing to copy.
  constexpr Observed& operator=(const Observed& other) noexcept {
    other.note_read();
    tell(&Observer::assigned);
    return *this;
  }

  constexpr void note_read() const noexcept { tell(&Observer::read); }

 private:
  constexpr void tell(void (*Observer::*event)(const void*) noexcept) const noexcept {
    if (!std::is_constant_evaluated()) {
      if (const Observer* current = observer.load(std::memory_order_relaxed)) [[unlikely]] {
        (current->*event)(this);
      }
    }
  }
};

}  // namespace tendril::tree::detail
