// A step that nothing reads is dropped. So the check gives a 1, by which every leaf is multiplied.

#include <bit>

#include <tendril/transforms/error_if.hpp>

#include "base/fail.hpp"
#include "control/rules.hpp"
#include "core/tracer.hpp"
#include "lowering/evaluator.hpp"
#include "ops/operands.hpp"

namespace tendril::detail {
namespace {

constexpr std::string_view kOp = "error_if";

struct Raiser {
  static std::string to_string() { return "a function"; }

  [[noreturn]] void operator()(std::int32_t code, float value) const {
    raise(code, value);
    fail<ValueError>(kOp, ": the condition is true, and the function that should throw did not");
  }

  Raise raise;
};

void run_check(const Call& call, std::span<Tensor> outputs) {
  if (any(call[0])) {
    const Tensor first = argmax(flatten(call[0]));
    (*shared_in<Raiser>(call.attributes))(flatten(call[1])[first].item<std::int32_t>(),
                                          flatten(call[2])[first].item<float>());
  }
  outputs[0] = ones_like(call[0]);
}

/// The subject of the check has the code above the bits of the value.
void lower_check(const lowering::Step& step) {
  using namespace scalar;
  const std::int64_t failure =
      step.graph.add_failure([raiser = shared_in<Raiser>(step.attributes)](std::int64_t subject) {
        (*raiser)(static_cast<std::int32_t>(subject >> 32),
                  std::bit_cast<float>(static_cast<std::uint32_t>(subject)));
      });
  lowering::Node node = lowering::combination(
      step.specs[0], step.inputs, [failure](Builder& code, std::span<const Ref> x) {
        const Ref upper =
            code.with_constant(Op::shift_left, Type::i64, astype(code, int64, int32, x[1]), 32);
        code.check(x[0],
                   code.apply(Op::bit_or, Type::i64, upper, astype(code, uint64, uint32, x[2])),
                   failure);
        return code.constant(Type::i32, all_bits(Type::i32));
      });
  node.has_check = true;
  step.outputs[0] = step.graph.add(std::move(node));
}

/// Its inputs are the condition, the code and the value, which have one shape.
constexpr Primitive kCheck{
    .name = kOp,
    .infer = infer_like_input,
    .definition = run_check,
    .batch =
        [](Batch& rule) {
          rule.set_output(
              0, dispatch(rule.call().primitive,
                          {rule.batched_input(0), rule.batched_input(1), rule.batched_input(2)},
                          rule.call().attributes));
        },
    .piecewise_constant = true,
    .lower = lower_check,
};

}  // namespace

Tensors guard_leaves(Tensors leaves, const Tensor& condition, Raise raise, Operand code,
                     Operand value) {
  const Tensor number = as_tensor(kOp, code, int32, condition.device()).astype(int32);
  const Tensor real = as_tensor(kOp, value, float32, condition.device()).astype(float32);
  if (condition.dtype() != bool_ || condition.ndim() + number.ndim() + real.ndim() > 0) {
    fail<ShapeError>(kOp,
                     ": the condition must be a 0-d bool, and the code and the value scalars; use "
                     "any(condition)");
  }
  if (is_concrete(condition) && !condition) {
    return leaves;
  }
  const Tensor one = dispatch(kCheck, {condition, number, real}, sharing(Raiser{std::move(raise)}));
  for (Tensor& leaf : leaves) {
    leaf = leaf * one;
  }
  return leaves;
}

}  // namespace tendril::detail
