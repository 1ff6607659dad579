#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include <tendril/transforms/jit.hpp>

#include "executable/executable.hpp"
#include "interpreters/optimism.hpp"
#include "transforms/closure.hpp"

namespace tendril::detail {

/// One recording of a jitted function, with all that decides whether it serves a call. It keeps
/// none of the tensors or cells that it was called with.
class JitEntry {
 public:
  /// `leaves` are the settled ones of `arguments`.
  JitEntry(FlatFunction function, const FlatTrees& arguments, const Tensors& leaves,
           Outlook outlook);

  bool serves(const FlatTrees& arguments, const Tensors& leaves) const;

  /// Whether it will never serve a call again.
  bool expired() const { return guards_.expired() || closure_.expired(); }

  static JitCache::Results run(const std::shared_ptr<const JitEntry>& entry,
                               const FlatTrees& arguments, Tensors leaves);

  /// Its executable, if running that is all that a call with fixed trees of these types takes now.
  const Executable* executable_for(JitCache::Types types) const;

  const Closure& closure() const { return closure_; }

  // See Note [Optimism].

  /// Whether a run may throw NanFound.
  bool has_checks() const { return has_checks_; }

  /// Whether this call should run it all the same.
  bool is_worth_trying() const;
  void note_nan() const;

  /// The careful recording of the same call, or null. It needs the lock of the cache.
  mutable std::shared_ptr<const JitEntry> careful;

 private:
  struct Variable {
    std::size_t first_leaf;
    CellTraits traits;
    /// The function also reached it through a capture, so no other cell can take its place.
    const Cell* pinned;
  };

  PooledVector<FlatTrees::Tree> trees_;
  Specs specs_;
  std::vector<Variable> variables_;
  std::vector<std::size_t> marked_;
  DType default_dtype_;
  Device default_device_;
  Guards guards_;
  bool has_checks_ = false;
  Closure closure_;
  bool can_start_again_;
  mutable std::atomic<int> calls_to_skip_ = 0;
  /// Null until it has been compiled, and if the function is not pure.
  mutable std::atomic<const Executable*> executable_ = nullptr;
  /// The results' Variables that are arguments: a position among the former, and a leaf.
  std::vector<std::pair<std::size_t, std::size_t>> returned_arguments_;
};

}  // namespace tendril::detail
