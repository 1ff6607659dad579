#pragma once

#include <string_view>

#include "state/leaves.hpp"
#include "state/overlay.hpp"

namespace tendril::detail {

/// The user's function as one of leaves, with no effect on any Variable. While it runs, the
/// Variables among its arguments read as their leaves.
class FlatCall {
 public:
  /// Each call leaves its results' structure in `results`.
  FlatCall(std::string_view op, FlatFunction function, const FlatTrees& arguments,
           FlatTrees& results)
      : op_(op), function_(function), arguments_(arguments), results_(results) {}

  /// Frozen leaves are replaced by the arguments' own, so nothing traces them.
  Tensors operator()(Tensors leaves) const;

  /// The same under an overlay of the caller's making.
  Tensors operator()(Tensors leaves, Overlay& overlay) const;

  /// The same for one step of a loop that has an overlay of its own.
  Tensors as_step(Tensors leaves) const {
    Overlay overlay;
    overlay.mark_as_step();
    return (*this)(std::move(leaves), overlay);
  }

  /// What the last call wrote.
  const CellValues& writes() const { return writes_; }

  /// Makes those writes. Where tracers have real values, call it once the transform has ended.
  void commit() const { detail::commit(writes_); }

 private:
  std::string_view op_;
  FlatFunction function_;
  const FlatTrees& arguments_;
  FlatTrees& results_;
  mutable CellValues writes_;
};

/// `leaves`, and then the values of `writes`.
Tensors with_written(Tensors leaves, const CellValues& writes);

/// The function's results for the arguments' own leaves. It writes nothing if it throws.
FlatTrees call_plainly(std::string_view op, FlatFunction function, const FlatTrees& arguments);

}  // namespace tendril::detail
