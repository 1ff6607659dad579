#pragma once

#include <cstdint>
#include <utility>

#include <tendril/dtype.hpp>

namespace tendril::detail {

class Interpreter;
class Overlay;
struct BlockCache;

/// All that the core keeps per thread. It is small and needs no constructor, so that reaching it is
/// one load. Public headers get at it through functions alone.
struct ThreadState {
  Interpreter* chain;
  BlockCache* blocks;
  /// The innermost transform's view of the Variables.
  Overlay* overlay;
  /// The tag of the tape whose backward pass is running. Only a rule that captured one of its
  /// tracers can still reach one.
  std::uint64_t pulling_tag;
  DType default_dtype;
  bool blocks_retired;
};

[[gnu::tls_model("initial-exec")]] extern constinit thread_local ThreadState thread_state;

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
  explicit ChainScope(Interpreter* head) : ScopedValue(thread_state.chain, head) {}
};

}  // namespace tendril::detail
