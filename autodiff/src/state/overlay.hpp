#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <unordered_map>
#include <vector>

#include <tendril/detail/flat_trees.hpp>

#include "base/pool.hpp"
#include "base/thread_state.hpp"
#include "state/cell.hpp"

namespace tendril::detail {

class Guards;

/// A cell with a value for it.
struct CellValue {
  CellPointer cell;
  Tensor value;
};

using CellValues = std::vector<CellValue>;

/// Writes each value, as it stands on this thread now, to its cell.
void commit(const CellValues& writes);

/// One transform's view of the Variables, which is this thread's until the destructor. Writes stay
/// in it, so they are lost unless the transform passes them on. Cells that are made under it are
/// its own, and are read and written directly.
class Overlay {
 public:
  /// Gives what a cell from outside reads as, given its value there.
  using Import = FunctionRef<Tensor(const CellPointer& cell, const Tensor& outside)>;

  explicit Overlay(std::optional<Import> import = std::nullopt, Guards* guards = nullptr);
  Overlay(const Overlay&) = delete;
  Overlay& operator=(const Overlay&) = delete;
  ~Overlay() { thread_state().overlay = parent_; }

  /// Makes the Variables of `arguments` read as their share of `leaves`.
  void bind(const FlatTrees& arguments, const Tensors& leaves);

  void bind(const CellPointer& cell, Tensor value) { entry_for(cell).value = std::move(value); }

  /// Marks the Variables of `results` that were made under this overlay.
  void mark_new(FlatTrees& results) const;

  /// The last value of each cell that was written, in order of first use.
  CellValues writes() const;

  /// Passes the writes on to the parent. The overlay must be the innermost.
  void commit();

  /// Says that this is one step of a loop, so that a failure discards the parent's writes too.
  void mark_as_step() { is_step_ = true; }

  /// The tensor that a cell reads as, if it may be changed where it is because no failure could
  /// bring its present value back. Otherwise null.
  static Tensor* place_to_modify(Overlay* innermost, const Cell& cell);

  /// Those of the innermost recording of jit, or null.
  Guards* guards() const { return guards_; }

  static Birth birth_now();
  static Tensor read(Overlay* innermost, const CellPointer& cell);
  static void write(Overlay* innermost, const CellPointer& cell, Tensor value);

 private:
  struct Entry {
    CellPointer cell;
    Tensor value;
    bool written = false;
  };

  bool owns(const Cell& cell) const {
    return cell.birth().root == birth_.root && cell.birth().level >= birth_.level;
  }

  Entry& entry_for(const CellPointer& cell);

  Overlay* parent_;
  Birth birth_;
  std::optional<Import> import_;
  Guards* guards_;
  bool is_step_ = false;
  PooledVector<Entry> entries_;
  std::unordered_map<const Cell*, std::size_t, std::hash<const Cell*>, std::equal_to<>,
                     PoolAllocator<std::pair<const Cell* const, std::size_t>>>
      positions_;
};

}  // namespace tendril::detail
