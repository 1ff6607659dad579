#pragma once

#include <memory>
#include <optional>
#include <span>

#include "base/pool.hpp"
#include "cpu/codegen/generator.hpp"
#include "scalar/builder.hpp"

namespace tendril::detail::cpu {

enum class Backend : std::uint8_t { native, portable };

/// What `TENDRIL_JIT` names, as far as this machine has it. Throws ValueError for an unknown name.
Backend default_backend();

scalar::Target target_of(Backend backend);

/// A check of scalar code that has failed.
struct Failure {
  std::size_t check;
  std::int64_t subject;
};

/// Scalar code, ready to run. Many threads may run it at once.
class Routine {
 public:
  /// `code` has its loops arranged for the backend. If the system refuses executable memory, it is
  /// interpreted, and the default backend is from then on the portable one.
  Routine(scalar::Code code, Backend backend);

  /// The arrays are dense. The outputs are of no use after a failure.
  std::optional<Failure> run(std::span<std::byte* const> inputs,
                             std::span<std::byte* const> outputs) const;

 private:
  static std::int64_t share(std::byte* frame, std::int64_t loop) noexcept;

  std::int64_t run_in_parts(std::byte* frame, const Generated::SharedLoop& loop, int parts) const;

  std::vector<scalar::Buffer> buffers_;
  std::size_t work_bytes_;
  int slot_bytes_ = 16;
  Generated generated_;
  /// The pool begins here, at a cache line.
  std::size_t pool_start_;
  std::unique_ptr<const Text> text_;
};

}  // namespace tendril::detail::cpu
