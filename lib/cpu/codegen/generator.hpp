#pragma once

#include <vector>

#include "cpu/codegen/assembler.hpp"

namespace tendril::detail::cpu {

/// What it takes to run generated code. Its first function begins at label 0.
struct Generated {
  struct SharedLoop {
    Label entry;
    std::int64_t count;
    std::int64_t grain;
  };

  std::vector<std::byte> pool;
  /// Where the frame has the address of each buffer, one after another.
  std::int32_t addresses = 0;
  std::int32_t frame_bytes = 0;
  std::vector<SharedLoop> shared_loops;
};

/// Gives each value of `code` a place, and has `assembler` write the instructions.
///
/// Registers are given out in one pass. When none is free, the value that is next read latest makes
/// room. A value never changes, so it is stored in the frame at most once.
Generated generate(const scalar::Code& code, Assembler& assembler, int slot_bytes,
                   ShareFunction share);

}  // namespace tendril::detail::cpu
