#pragma once

// All that the core and the MPI module know of each other.

#include <cstddef>
#include <span>

#include <tendril/dtype.hpp>

namespace tendril::detail::dist {

/// Where a process stands among the others.
struct Place {
  int rank = 0;
  int size = 1;
  int local_rank = 0;
};

/// Moves host memory between processes. Every rank makes the same calls, one at a time and with
/// equal sizes, which fit an int. A failure throws WorldError.
class Transport {
 public:
  using Bytes = std::span<std::byte>;

  /// Waits for the other processes. `on_end` is called once, just before MPI is finalised.
  virtual Place start(void (*on_end)()) = 0;

  /// Finalises MPI, unless the program initialised it or has finalised it.
  virtual void end() noexcept = 0;

  /// `all` has a part of equal size for each rank. Sends this rank's and fills the others.
  virtual void gather(Bytes all) = 0;

  /// A small `gather` that may have long to wait, and so gives up the processor. It precedes the
  /// other calls, and throws before it sends anything on a thread that MPI does not allow.
  virtual void meet(Bytes all) = 0;

  virtual void broadcast(Bytes bytes, int root) = 0;

  /// Replaces each element by its sum over the ranks. `dtype` is float32, float64 or uint64.
  virtual void sum(Bytes elements, DType dtype) = 0;

 protected:
  ~Transport() = default;
};

}  // namespace tendril::detail::dist

/// The module's only export. The transport lives as long as the process. Gives null unless
/// `version` is the module's own version of Tendril.
extern "C" [[gnu::visibility("default")]] tendril::detail::dist::Transport* tendril_mpi_module(
    const char* version);
