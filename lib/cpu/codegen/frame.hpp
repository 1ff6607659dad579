#pragma once

#include <cstddef>
#include <cstdint>

// Generated code keeps all that does not fit in registers in a frame: this header, and then slots
// that each hold the widest value of the code. A thread that joins a loop works on a copy.

namespace tendril::detail::cpu {

class Routine;

struct FrameHeader {
  const Routine* routine;
  /// The constants, a slot for each.
  const std::byte* pool;
  /// This thread's iterations of a shared loop.
  std::int64_t begin;
  std::int64_t end;
};

/// Where the first slot is.
inline constexpr int kFrameHeaderBytes = 64;

/// The first slots hold a result and two operands for the length of one instruction. After a
/// failure, the first two hold the mask and the subject of the check.
inline constexpr int kScratchSlots = 3;

/// Runs a shared loop on several threads, and returns 0 or the status of a failure.
using ShareFunction = std::int64_t (*)(std::byte* frame, std::int64_t loop) noexcept;

}  // namespace tendril::detail::cpu
