#pragma once

#include <vector>

#include <tendril/detail/watch.hpp>

namespace tendril::detail {

/// The states that one recording of jit relies on: which cell each handle that its function
/// captured refers to, and the value of each such Flag.
class Guards {
 public:
  struct Guard {
    Watch::Token token;
    int expected;
    /// The cell that the handle refers to, or null for a Flag.
    const Cell* cell;
  };

  void add(Guard guard) { guards_.push_back(std::move(guard)); }

  /// Ends the recording. What is gone by now was the function's own, and needs no guard.
  void finish();

  bool hold() const;

  /// Whether they will never hold again.
  bool expired() const;

  /// Adds these to the guards of the recording under way, if there is one.
  void pass_outwards() const;

  const std::vector<Guard>& all() const { return guards_; }

 private:
  std::vector<Guard> guards_;
};

}  // namespace tendril::detail
