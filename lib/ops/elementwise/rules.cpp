// Both modes of differentiation of every elementwise op, from its partial derivatives.

#include "ops/elementwise/family.hpp"
#include "ops/structural_zeros.hpp"

namespace tendril::detail {
namespace {

Tensor widened(const Tensor& value) {
  return value.defined() ? value.astype(working_dtype(value.dtype())) : Tensor();
}

[[gnu::noinline]] Tensor times_in_float32(const Elementwise& op, const Partial& partial,
                                          const Tensor& d, const Point& at) {
  const auto if_read = [&](Reads member, const Tensor& value) {
    return (partial.reads & member) != 0 ? widened(value) : Tensor();
  };
  const Tensor x = if_read(kX, at.x);
  const Tensor out = (partial.reads & kExactOut) != 0 ? compute(op, x) : if_read(kOut, at.out);
  return partial.times(widened(d), {x, if_read(kY, at.y), out});
}

/// `d` times a partial derivative. For a half type it is float32 if it takes several steps.
[[gnu::always_inline]] inline Tensor times(const Elementwise& op, std::size_t input, Operand d,
                                           const Point& at) {
  const Partial& partial = op.partials[input];
  const DType dtype = header_of(d.tensor()).dtype;
  if (working_dtype(dtype) != dtype && partial.reads != kNothing &&
      (partial.reads & kOneStep) == 0) {
    return times_in_float32(op, partial, d.tensor(), at);
  }
  if (partial.is_selected != nullptr && is_tracking_zeros()) {
    return selected(partial.is_selected(at), partial.times(d, at));
  }
  return partial.times(d, at);
}

Tensor narrowed(Tensor term, DType dtype) {
  return term.dtype() == dtype ? std::move(term) : term.astype(dtype);
}

}  // namespace

void elementwise_jvp(Forward& rule) {
  const Elementwise& op = as_elementwise(rule.call().primitive);
  const std::size_t count = rule.call().inputs.size();
  const Point at{rule.input(0), rule.input(count > 1 ? 1 : 0), rule.output()};
  Tensor total;
  for (std::size_t i = 0; i < count; ++i) {
    if (rule.tangent(i).defined() && op.partials[i].times != nullptr) {
      Tensor term = times(op, i, rule.tangent(i), at);
      total = total.defined() ? std::move(total) + std::move(term) : std::move(term);
    }
  }
  if (total.defined()) {
    rule.set_tangent(0, broadcast_to(narrowed(std::move(total), rule.output().dtype()),
                                     backend::sizes(rule.output())));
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
      rule.add_cotangent(i, backend::sum_to_shape(times(op, i, d, at), rule.input_sizes(i)));
    }
  }
}

}  // namespace tendril::detail
