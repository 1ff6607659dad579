#include "state/flat_call.hpp"

#include "core/frozen_mark.hpp"
#include "core/tracer.hpp"

namespace tendril::detail {

Tensors FlatCall::operator()(Tensors leaves) const {
  for (std::size_t i = 0; i < arguments_.frozen.size(); ++i) {
    if (arguments_.is_frozen(i)) {
      leaves[i] = arguments_.leaves[i];
    }
  }
  Overlay overlay;
  return (*this)(std::move(leaves), overlay);
}

Tensors FlatCall::operator()(Tensors leaves, Overlay& overlay) const {
  writes_.clear();
  for (const std::size_t leaf : arguments_.marked) {
    mark_tracer_as_frozen(leaves[leaf]);
  }
  overlay.bind(arguments_, leaves);
  results_ = function_(std::move(leaves));
  overlay.mark_new(results_);
  Tensors results = settled_leaves(op_, results_);
  results_.leaves.clear();
  writes_ = overlay.writes();
  for (CellValue& each : writes_) {
    each.value = settled(op_, each.value);
  }
  return results;
}

Tensors with_written(Tensors leaves, const CellValues& writes) {
  for (const CellValue& each : writes) {
    leaves.push_back(each.value);
  }
  return leaves;
}

FlatTrees call_plainly(std::string_view op, FlatFunction function, const FlatTrees& arguments) {
  FlatTrees results;
  const FlatCall call(op, function, arguments, results);
  results.leaves = call(arguments.leaves);
  call.commit();
  return results;
}

}  // namespace tendril::detail
