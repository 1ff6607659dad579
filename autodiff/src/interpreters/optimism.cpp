#include "interpreters/optimism.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include <tendril/ops/moments.hpp>

#include "core/tracer.hpp"
#include "interpreters/differentiator.hpp"
#include "lowering/rules.hpp"
#include "ops/family.hpp"
#include "ops/structural_zeros.hpp"
#include "program/composite.hpp"

namespace tendril::detail {
namespace {

constinit thread_local OutlookScope* innermost = nullptr;

template <Outlook Kind>
constexpr Primitive kFinish{
    .name = Kind == Outlook::optimistic ? "check_for_nan" : "drop_zero_signs",
    .infer = infer_like_input,
    .definition =
        [](const Call& call, std::span<Tensor> outputs) {
          const bool is_on_cpu = call[0].device() == tendril::cpu;
          const Oddities found =
              Kind == Outlook::optimistic || is_on_cpu ? oddities_of(call[0]) : Oddities();
          if (Kind == Outlook::optimistic && found.nan) {
            throw NanFound();
          }
          outputs[0] = is_on_cpu && found.negative_zero ? call[0] + 0 : call[0];
        },
    .jvp = backend::linear_jvp,
    .vjp = [](Backward& rule) { rule.add_cotangent(0, std::move(rule.cotangent())); },
    .batch = backend::broadcasting_batch,
    // The next derivative then finishes in the same way, whichever outlook this one had.
    .selects = true,
    .lower =
        [](const lowering::Step& step) {
          lowering::lower_without_zero_signs(step, Kind == Outlook::optimistic
                                                       ? [] { throw NanFound(); }
                                                       : std::function<void()>());
        },
};

}  // namespace

OutlookScope::OutlookScope(Outlook outlook, bool& has_checks)
    : outlook_(outlook), has_checks_(has_checks), outer_(std::exchange(innermost, this)) {}

OutlookScope::~OutlookScope() { innermost = outer_; }

bool OutlookScope::is_optimistic() {
  return innermost != nullptr && innermost->outlook_ == Outlook::optimistic &&
         !is_tracking_zeros() && !is_differentiating();
}

void OutlookScope::note_check() { innermost->has_checks_ = true; }

Tensors finished(Outlook outlook, Tensors derivatives) {
  const bool checks = outlook == Outlook::optimistic;
  if (checks) {
    OutlookScope::note_check();
  }
  for (Tensor& each : derivatives) {
    if (each.defined()) {
      each = dispatch(checks ? kFinish<Outlook::optimistic> : kFinish<Outlook::careful>, {each});
    }
  }
  return derivatives;
}

bool finish_if_free_of_nan(Tensors& derivatives) {
  // One number for each device, since to read it takes a wait.
  std::vector<Tensors> by_device;
  for (Tensor& each : derivatives) {
    if (each.defined() && each.device() != tendril::cpu) {
      const auto known = std::ranges::find(
          by_device, each.device(), [](const Tensors& arrays) { return arrays[0].device(); });
      (known != by_device.end() ? *known : by_device.emplace_back()).push_back(array_beneath(each));
    } else if (each.defined()) {
      const Oddities found = oddities_of(each);
      if (found.nan) {
        return false;
      }
      if (found.negative_zero) {
        each += 0;
      }
    }
  }
  return std::ranges::none_of(by_device, [](const Tensors& arrays) {
    const ChainScope untraced(nullptr);
    return std::isnan(root_of_squares(arrays, 1).item<double>());
  });
}

std::optional<Outlook> outlook_of(const Program::Step& step) {
  if (step.primitive == &kFinish<Outlook::optimistic>) {
    return Outlook::optimistic;
  }
  return step.primitive == &kFinish<Outlook::careful> ? std::optional(Outlook::careful)
                                                      : std::nullopt;
}

bool can_start_again(const Program& program) {
  const auto first_effect = std::ranges::find_if(
      program.steps, [](const Program::Step& step) { return traits_of(step).has_effects; });
  return std::none_of(first_effect, program.steps.end(), [](const Program::Step& step) {
    return step.primitive == &kFinish<Outlook::optimistic> || step.primitive->composite != nullptr;
  });
}

}  // namespace tendril::detail
