#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include <absl/container/flat_hash_set.h>
#include <absl/container/node_hash_map.h>

#include <tendril/tensor.hpp>

#include "base/thread_state.hpp"
#include "core/address_watch.hpp"

namespace tendril::detail {

/// Finds the Tensors and Statics that a function reaches through its captures, which C++ does not
/// show. While it exists, they report what this thread does with them. A Tensor that was not made
/// meanwhile is a capture, and so is a Static that outlives the function.
class CaptureLog : Observation {
 public:
  /// A captured Tensor that the function assigned to.
  struct Assignment {
    Tensor* target;
    Tensor previous;
    std::shared_ptr<AddressWatch> watch;
  };

  struct Findings {
    /// Of the captures that the function only read.
    std::vector<std::shared_ptr<AddressWatch>> watches;
    std::vector<Assignment> assignments;
    /// It assigned to a capture, moved from one, or destroyed one that it had read.
    bool changes_captures = false;

    /// Takes back the assignments whose targets have not changed since.
    void undo() const;
  };

  /// Hides from the log what the library does with handles of its own.
  class Pause : ScopedValue<CaptureLog*> {
   public:
    Pause() : ScopedValue(thread_state().capture_log, nullptr) {}
  };

  /// Tracers whose tags are `first_tag` or above are the function's own. The destructor fills
  /// `findings`.
  CaptureLog(std::uint64_t first_tag, Findings& findings);
  ~CaptureLog();

  static const tree::detail::Observer kStaticObserver;

  /// Tells this thread's log, if it has one, that an op reads a tensor where it stands.
  static void note_use(const Tensor& tensor) noexcept {
    if (thread_state().capture_log != nullptr) {
      add_use(tensor);
    }
  }

 private:
  friend HandleEvents;

  struct Capture {
    std::shared_ptr<AddressWatch> watch;
    /// What a Tensor held before it first changed.
    Tensor previous;
    bool is_tensor = false;
    bool assigned = false;
  };

  template <std::invocable<CaptureLog&> Event>
  static void report(const Event& event) noexcept;

  static void add_use(const Tensor& tensor) noexcept;

  bool comes_from_outside(const Tensor& tensor) const;
  bool is_capture(const Tensor& tensor) const;
  void add_birth(const Tensor& tensor, const Tensor& content);
  void add_read(const void* object, bool is_tensor);
  void add_change(const Tensor& tensor, bool assigned);

  std::uint64_t first_tag_;
  Findings& findings_;
  CaptureLog* outer_;
  absl::flat_hash_set<const Tensor*> born_;
  absl::node_hash_map<const void*, Capture> captures_;
};

}  // namespace tendril::detail
