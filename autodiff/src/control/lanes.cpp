#include "control/lanes.hpp"

#include <tendril/core.hpp>
#include <tendril/transforms/grad.hpp>

#include "base/fail.hpp"
#include "control/rules.hpp"
#include "core/axes.hpp"

namespace tendril::detail {
namespace {

Tensor where_taken(const Tensor& taken, const Tensor& first, const Tensor& second) {
  const Shape column = with_leading(taken.size(), repeated(first.ndim() - 1, 1));
  return where(reshape(taken.to(first.device()), column), first, second);
}

}  // namespace

void require_no_effects(std::string_view op, const Program& program) {
  if (traits_of(program).has_effects) {
    fail<TransformError>(op,
                         ": under vmap its predicate differs between examples, so a hook or a "
                         "collective inside it would also see those that did not take it; move "
                         "that call outside");
  }
}

Tensors run_lanes(const Program& program, Batched inputs, const Tensor& taken) {
  const Tensor first = argmax(taken);
  for (std::size_t i = 0; i < inputs.values.size(); ++i) {
    if (inputs.has_batch[i]) {
      Tensor& value = inputs.values[i];
      value = where_taken(taken, value, stop_leaf_gradient(value)(first.to(value.device())));
    }
  }
  return map_batch(replaying(program), inputs, taken.size());
}

Tensors select_lanes(const Tensor& taken, const Tensors& first, const Tensors& second) {
  Tensors chosen;
  for (std::size_t i = 0; i < first.size(); ++i) {
    chosen.push_back(where_taken(taken, first[i], second[i]));
  }
  return chosen;
}

}  // namespace tendril::detail
