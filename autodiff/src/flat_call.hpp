#pragma once

#include <string_view>

#include "leaves.hpp"
#include "state/overlay.hpp"

namespace tendril::detail {

/// The user's function as one of leaves, with no effect on any Variable. While it runs, the
/// Variables among its arguments read as their leaves.
class FlatCall {
 public:
  /// Each call leaves its results' structure in `results`.
  FlatCall(std::string_view op, FlatFunction function, const Forest& arguments, Forest& results)
      : op_(op), function_(function), arguments_(arguments), results_(results) {}

  /// Frozen leaves are replaced by the arguments' own, so nothing traces them.
  Tensors operator()(const Tensors& leaves) const;

  /// The same under an overlay of the caller's making.
  Tensors operator()(const Tensors& leaves, Overlay& overlay) const;

  /// What the last call wrote.
  const CellValues& writes() const { return writes_; }

  /// Makes those writes. Where tracers have real values, call it once the transform has ended.
  void commit() const { detail::commit(writes_); }

 private:
  std::string_view op_;
  FlatFunction function_;
  const Forest& arguments_;
  Forest& results_;
  mutable CellValues writes_;
};

/// `leaves`, and then the values of `writes`.
Tensors with_written(Tensors leaves, const CellValues& writes);

/// The function's results for the arguments' own leaves. It writes nothing if it throws.
Forest call_plainly(std::string_view op, FlatFunction function, const Forest& arguments);

}  // namespace tendril::detail
