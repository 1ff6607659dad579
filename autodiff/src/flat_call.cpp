#include "flat_call.hpp"

#include "core/frozen_mark.hpp"
#include "core/tracer.hpp"

namespace tendril::detail {

Tensors FlatCall::operator()(const Tensors& leaves) const {
  Overlay overlay;
  if (arguments_.frozen.empty()) {
    return (*this)(leaves, overlay);
  }
  Tensors chosen = leaves;
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    if (arguments_.is_frozen(i)) {
      chosen[i] = arguments_.leaves[i];
    }
  }
  return (*this)(chosen, overlay);
}

Tensors FlatCall::operator()(const Tensors& leaves, Overlay& overlay) const {
  for (const std::size_t leaf : arguments_.marked) {
    mark_tracer_as_frozen(leaves[leaf]);
  }
  overlay.bind(arguments_, leaves);
  results_ = function_(leaves);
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

Forest call_plainly(std::string_view op, FlatFunction function, const Forest& arguments) {
  Forest results;
  const FlatCall call(op, function, arguments, results);
  results.leaves = call(arguments.leaves);
  call.commit();
  return results;
}

}  // namespace tendril::detail
