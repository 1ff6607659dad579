#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include <tendril/device.hpp>
#include <tendril/dtype.hpp>

namespace tendril::detail {

class CaptureLog;
class Interpreter;
class Overlay;
struct BlockCache;

/// What the core keeps per thread and reads on the path of a small op. Public headers get at it
/// through functions alone.
struct ThreadState {
  Interpreter* chain;
  BlockCache* blocks;
  /// The innermost transform's view of the Variables.
  Overlay* overlay;
  /// The tag of the tape whose backward pass is running. Only a rule that captured one of its
  /// tracers can still reach one.
  std::uint64_t pulling_tag;
  /// That of the innermost recording of jit, or null.
  CaptureLog* capture_log;
  /// See core/census.hpp.
  std::size_t released_leaves;
  Device default_device;
  DType default_dtype;
  bool blocks_retired;
};

// Note [Reaching thread-local data]
// A shared library finds its thread-local data by a call of the dynamic linker, which is a large
// part of a small op. The initial-exec model avoids the call, but then dlopen fails in a host that
// has no static TLS left. TLS descriptors avoid both, but on x86-64 glibc's overwrite vector
// registers at a thread's first access. So the library is compiled for the general model, and takes
// a short cut if it was loaded with the program: its data is then at one offset in every thread.

/// From the thread pointer to the ThreadState, or 0 unless that is the same in every thread. It is
/// hidden so that reading it is one load.
[[gnu::visibility("hidden")]] inline constinit std::ptrdiff_t thread_state_offset = 0;

[[gnu::const, gnu::cold]] ThreadState* look_up_thread_state() noexcept;

inline ThreadState& thread_state() noexcept {
  if (thread_state_offset == 0) [[unlikely]] {
    return *look_up_thread_state();
  }
  return *reinterpret_cast<ThreadState*>(static_cast<std::byte*>(__builtin_thread_pointer()) +
                                         thread_state_offset);
}

/// Gives a variable another value until the end of the scope.
template <std::copyable T>
class ScopedValue {
 public:
  ScopedValue(T& variable, std::type_identity_t<T> value)
      : variable_(variable), previous_(std::exchange(variable, value)) {}
  ScopedValue(const ScopedValue&) = delete;
  ScopedValue& operator=(const ScopedValue&) = delete;
  ~ScopedValue() { variable_ = previous_; }

 private:
  T& variable_;
  T previous_;
};

/// Makes an interpreter, or none, the head of this thread's chain until the end of the scope.
class ChainScope : ScopedValue<Interpreter*> {
 public:
  explicit ChainScope(Interpreter* head) : ScopedValue(thread_state().chain, head) {}
};

}  // namespace tendril::detail
