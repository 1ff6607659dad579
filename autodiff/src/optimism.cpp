#include "optimism.hpp"

#include <algorithm>

#include "control/construct.hpp"
#include "ops/structural_zeros.hpp"

namespace tendril::detail {
namespace {

constinit thread_local OutlookScope* innermost = nullptr;

constexpr Primitive kCheck{
    .name = "check_for_nan",
    .infer = infer_like_input,
    .definition =
        [](const Call& call, std::span<Tensor> outputs) {
          if (!is_free_of_nan(call[0])) {
            throw NanFound();
          }
          outputs[0] = call[0];
        },
    .jvp = backend::linear_jvp,
    .vjp = [](Backward& rule) { rule.add_cotangent(0, std::move(rule.cotangent())); },
    .batch = backend::broadcasting_batch,
};

}  // namespace

OutlookScope::OutlookScope(Outlook outlook, bool& has_checks)
    : outlook_(outlook), has_checks_(has_checks), outer_(std::exchange(innermost, this)) {}

OutlookScope::~OutlookScope() { innermost = outer_; }

bool OutlookScope::is_optimistic() {
  return innermost != nullptr && innermost->outlook_ == Outlook::optimistic && !is_tracking_zeros();
}

void OutlookScope::note_check() { innermost->has_checks_ = true; }

Tensors checked_for_nan(Tensors derivatives) {
  OutlookScope::note_check();
  for (Tensor& each : derivatives) {
    if (each.defined()) {
      each = dispatch(kCheck, {each});
    }
  }
  return derivatives;
}

bool can_start_again(const Program& program) {
  const auto first_effect = std::ranges::find_if(
      program.steps, [](const Program::Step& step) { return step.primitive->has_effects; });
  return std::none_of(first_effect, program.steps.end(), [](const Program::Step& step) {
    return step.primitive == &kCheck || as_construct(*step.primitive) != nullptr;
  });
}

}  // namespace tendril::detail
