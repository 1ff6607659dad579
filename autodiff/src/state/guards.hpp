#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <unordered_set>
#include <vector>

#include <tendril/detail/watch.hpp>

namespace tendril::detail {

/// The states that one recording of jit relies on: which cell each handle that its function
/// captured refers to, and the value of each such Flag, Tensor, Static and setting.
class Guards {
 public:
  struct Guard {
    Watch::State token;
    int expected;
    /// The cell that the handle refers to, or null for a Flag.
    const Cell* cell;
    /// If there is one, it takes the place of `expected` for as long as the object exists.
    std::shared_ptr<const std::function<bool()>> condition{};
  };

  /// Interpreters with this tag or a later one are inside the recording.
  void begin(std::uint64_t tag) { first_tag_ = tag; }

  /// Whether the transform with this tag is the recording, or began inside it.
  bool encloses(std::uint64_t tag) const { return tag >= first_tag_; }

  void add(Guard guard) { guards_.push_back(std::move(guard)); }

  /// Makes them fail from now on.
  void expire();

  /// Tells the recording under way, if there is one, of a new cell.
  static void note_birth(const std::shared_ptr<Cell>& cell);

  /// Ends the recording, which read the cells `captured` from outside. What is gone by now was the
  /// function's own, and needs no guard. If the function assigned to what it captures, the result
  /// is the cells that it made and may have left there.
  std::vector<std::shared_ptr<Cell>> finish(std::unordered_set<const Cell*> captured);

  bool hold() const;

  /// Whether they will never hold again.
  bool expired() const;

  /// Adds these to the guards of the recording under way, if there is one.
  void pass_outwards() const;

  const std::vector<Guard>& all() const { return guards_; }

 private:
  std::uint64_t first_tag_ = 0;
  std::vector<Guard> guards_;
  /// Kept beyond `finish` only if they may have been left in a capture.
  std::vector<std::weak_ptr<Cell>> born_;
};

}  // namespace tendril::detail
