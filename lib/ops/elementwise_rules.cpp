// Both modes of differentiation of every elementwise op, from its partial derivatives.

#include "ops/elementwise_family.hpp"
#include "ops/structural_zeros.hpp"

namespace tendril::detail {
namespace {

Tensor widened(const Tensor& value) {
  return value.defined() ? value.astype(working_dtype(value.dtype())) : Tensor();
}

[[gnu::noinline]] Tensor times_in_float32(const Partial& partial, const Tensor& d,
                                          const Point& at) {
  const auto if_read = [&](Reads member, const Tensor& value) {
    return (partial.reads & member) != 0 ? widened(value) : Tensor();
  };
  return partial.times(widened(d), {if_read(kX, at.x), if_read(kY, at.y), if_read(kOut, at.out)});
}

/// `d` times a partial derivative. For a half type it is float32 if it takes several steps.
Tensor times(const Partial& partial, Operand d, const Point& at) {
  const DType dtype = d.tensor().dtype();
  const bool rounds_on_the_way =
      working_dtype(dtype) != dtype && partial.reads != kNothing && (partial.reads & kOneStep) == 0;
  Tensor term =
      rounds_on_the_way ? times_in_float32(partial, d.tensor(), at) : partial.times(d, at);
  if (partial.is_selected != nullptr && is_tracking_zeros()) {
    return selected(partial.is_selected(at), std::move(term));
  }
  return term;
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
      Tensor term = times(op.partials[i], rule.tangent(i), at);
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
      rule.add_cotangent(i,
                         backend::sum_to_shape(times(op.partials[i], d, at), rule.input_sizes(i)));
    }
  }
}

}  // namespace tendril::detail
