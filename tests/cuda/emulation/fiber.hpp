#pragma once

#include <cstddef>
#include <memory>

#include <ucontext.h>

namespace emulation {

/// A function with a stack of its own, which can stop in the middle and be resumed.
class Fiber {
 public:
  /// `body` starts at the first `resume`, and must not return.
  explicit Fiber(void (*body)());
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;

  /// Runs the body until it calls `suspend`.
  void resume() { exchange(caller_, own_); }
  void suspend() { exchange(own_, caller_); }

 private:
#if defined(__x86_64__) || defined(__aarch64__)
  /// The stack pointer. `swapcontext` makes a system call, and the op table switches 10^8 times.
  using Context = void*;
#else
  using Context = ucontext_t;
#endif

  static void exchange(Context& save, Context& load);

  std::unique_ptr<std::byte[]> stack_;
  Context own_{};
  Context caller_{};
};

}  // namespace emulation
