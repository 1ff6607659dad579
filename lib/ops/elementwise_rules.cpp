// Both modes of differentiation of every elementwise op, from its partial derivatives.

#include "ops/elementwise_family.hpp"

namespace tendril::detail {

void elementwise_jvp(Forward& rule) {
  const Elementwise& op = as_elementwise(rule.call().primitive);
  const std::size_t count = rule.call().inputs.size();
  const Point at{rule.input(0), rule.input(count > 1 ? 1 : 0), rule.output()};
  Tensor total;
  for (std::size_t i = 0; i < count; ++i) {
    if (rule.tangent(i).defined() && op.partials[i].times != nullptr) {
      Tensor term = op.partials[i].times(rule.tangent(i), at);
      total = total.defined() ? std::move(total) + std::move(term) : std::move(term);
    }
  }
  if (total.defined()) {
    rule.set_tangent(0, broadcast_to(total, backend::sizes(rule.output())));
  }
}

void elementwise_vjp(Backward& rule) {
  const Elementwise& op = as_elementwise(rule.primitive());
  const Point at{rule.input(0), rule.input(rule.input_count() > 1 ? 1 : 0), rule.output()};
  std::size_t last = rule.input_count() - 1;
  while (!rule.needs(last)) {
    --last;
  }
  for (std::size_t i = 0; i <= last; ++i) {
    if (rule.needs(i) && op.partials[i].times != nullptr) {
      Tensor& cotangent = rule.cotangent();
      const Operand d = i == last ? Operand(std::move(cotangent)) : Operand(cotangent);
      rule.add_cotangent(i,
                         backend::sum_to_shape(op.partials[i].times(d, at), rule.input_sizes(i)));
    }
  }
}

}  // namespace tendril::detail
