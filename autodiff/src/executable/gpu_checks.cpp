#include "executable/gpu_checks.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/gpu.hpp"
#include "interpreters/optimism.hpp"
#include "ops/elementwise/family.hpp"
#include "ops/fused_on_gpu.hpp"
#include "program/composite.hpp"
#include "program/steps.hpp"
#include "program/verify.hpp"

namespace tendril::detail {
namespace {

using Step = Program::Step;

constexpr Value kNoValue = -1;

/// Its effect keeps it in the program, and in its place.
constexpr Primitive kWaitForCheck{
    .name = "wait_for_check",
    .definition =
        [](const Call& call, std::span<Tensor> /*outputs*/) {
          if (std::isnan(call[0].item<double>())) {
            throw NanFound();
          }
        },
    .has_effects = true,
    .kind = PrimitiveKind::sure_kernel,
};

class Merger {
 public:
  explicit Merger(Program program)
      : result_(std::move(program)),
        steps_(std::exchange(result_.steps, {})),
        renamed_(result_.specs.size()) {
    std::iota(renamed_.begin(), renamed_.end(), 0);
  }

  Program run() && {
    for (Step& step : steps_) {
      rename(step.inputs);
      if (is_finish(result_, step)) {
        renamed_[step.outputs[0]] = step.inputs[0];
        if (outlook_of(step) == Outlook::optimistic) {
          check(step.inputs[0]);
        }
        continue;
      }
      add_root();
      if (root_ != kNoValue && !may_precede_wait(step)) {
        add_wait();
      }
      if (root_ != kNoValue && step.primitive->kind == PrimitiveKind::state_update) {
        guard(step);
      }
      result_.steps.push_back(std::move(step));
    }
    add_root();
    add_wait();
    rename(result_.outputs);
    return verified("with_merged_checks", std::move(result_));
  }

  static bool is_finish(const Program& program, const Step& step) {
    return outlook_of(step) && is_gpu(program.specs[step.inputs[0]].device) &&
           is_floating(program.specs[step.inputs[0]].dtype);
  }

 private:
  void rename(Values& values) const {
    for (Value& value : values) {
      value = renamed_[value];
    }
  }

  void check(Value value) {
    if (!checked_.empty() && result_.specs[value].device != device_) {
      add_root();
    }
    if (checked_.empty()) {
      add_wait();
    }
    device_ = result_.specs[value].device;
    checked_.push_back(value);
  }

  Value add(const Primitive& primitive, Values inputs, DType dtype,
            backend::Attributes attributes = {}) {
    const Value output = result_.add_value({{}, dtype, device_});
    result_.steps.push_back({&primitive, OwnedAttributes(attributes), std::move(inputs), {output}});
    return output;
  }

  Value number(double value) {
    const ChainScope untraced(nullptr);
    return result_.constants
        .emplace_back(result_.add_value({{}, float64, device_}),
                      boxed("jit", value, float64, device_))
        .first;
  }

  void add_root() {
    if (!checked_.empty()) {
      const bool is_wide =
          std::ranges::count(result_.specs_of(checked_), float64, &Spec::dtype) > 0;
      root_ = add(root_of_squares_primitive(), std::exchange(checked_, {}),
                  is_wide ? float64 : float32, backend::MomentAttributes{});
    }
  }

  void add_wait() {
    if (root_ != kNoValue) {
      result_.steps.push_back({&kWaitForCheck,
                               OwnedAttributes(backend::Attributes()),
                               {std::exchange(root_, kNoValue)},
                               {}});
      guarded_scales_.clear();
    }
  }

  /// Whether the step does no harm on a NaN, as a loop that tests it or an index from it would.
  bool may_precede_wait(const Step& step) const {
    const Primitive& primitive = *step.primitive;
    const bool is_there = std::ranges::all_of(
        step.outputs, [&](Value value) { return result_.specs[value].device == device_; });
    const bool may_index = primitive.kind == PrimitiveKind::scatter ||
                           (primitive.kind == PrimitiveKind::general && primitive.selects);
    return is_there && (is_view(primitive) || (has_gpu_kernel(primitive) && !may_index));
  }

  /// After the state and the gradient come the rate, perhaps an int64 count, and perhaps the scale.
  void guard(Step& step) {
    Value scale = kNoValue;
    if (step.inputs.size() > step.outputs.size() + 2 &&
        result_.specs[step.inputs.back()].dtype == float64) {
      scale = step.inputs.back();
      step.inputs.pop_back();
    }
    const auto [entry, is_new] = guarded_scales_.try_emplace(scale);
    if (is_new) {
      const Value failed = add(kOpOf<formula::IsNan>, {root_}, bool_);
      entry->second = add(kOpOf<formula::Where>,
                          {failed, number(-1), scale == kNoValue ? number(1) : scale}, float64);
    }
    step.inputs.push_back(entry->second);
  }

  Program result_;
  std::vector<Step> steps_;
  Values renamed_;
  /// Of the checks that are not yet in a root, or else of `root_`.
  Device device_;
  Values checked_;
  /// The root that is still to be waited for.
  Value root_ = kNoValue;
  std::map<Value, Value> guarded_scales_;
};

}  // namespace

Program with_merged_checks(Program program) {
  const auto is_finish = [&](const Step& step) { return Merger::is_finish(program, step); };
  return std::ranges::any_of(program.steps, is_finish) ? Merger(std::move(program)).run()
                                                       : std::move(program);
}

bool waits_for_check(const Step& step) { return step.primitive == &kWaitForCheck; }

}  // namespace tendril::detail
