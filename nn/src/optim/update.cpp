// One step of an optimizer. Everything that can be wrong with a call is found before the first
// change, because parameters and moments are then overwritten where they are.

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include <absl/container/inlined_vector.h>

#include <tendril/backend/interpreter.hpp>
#include <tendril/backend/layout.hpp>
#include <tendril/detail/held_launches.hpp>
#include <tendril/detail/model_state.hpp>
#include <tendril/detail/stepping.hpp>
#include <tendril/ops/elementwise.hpp>
#include <tendril/ops/manipulation.hpp>
#include <tendril/ops/reduction.hpp>
#include <tendril/ops/updates.hpp>

#include "../parameters.hpp"
#include "gradients.hpp"
#include "plan.hpp"

namespace tendril::optim {
namespace detail {
namespace {

using nn::detail::fail;
using tendril::detail::Cell;
using tendril::detail::CellHandle;
using tendril::detail::UpdateScalars;
using tendril::detail::VariableAccess;

constexpr std::size_t kUsualTargets = 16;

/// All that one parameter's step needs.
struct Job {
  const Target* target;
  /// The parameter's cell, or else its place.
  const std::shared_ptr<Cell>* cell;
  Tensor* place;
  /// The moments, and then the remainder.
  absl::InlinedVector<const CellHandle*, 3> state;
  /// Whether the step is to be taken, if only the running program can tell. Otherwise undefined.
  Tensor is_live;
};

std::string at(const std::string& path) { return path.empty() ? "" : " at " + path; }

void require_planned_model(const Plan& plan, const FlatTrees& model) {
  const std::string_view op = plan.rule.name;
  const tree::Structure& structure = model.trees[0].structure;
  if (structure != plan.structure) {
    const std::vector<std::string> paths = structure.paths();
    const auto [found, planned] = std::ranges::mismatch(paths, plan.paths);
    if (found != paths.end() || planned != plan.paths.end()) {
      const bool is_new = found != paths.end() && std::ranges::count(plan.paths, *found) == 0;
      fail<TreeError>(op, ": the model has ", is_new ? "a" : "no", " leaf",
                      at(is_new || planned == plan.paths.end() ? *found : *planned),
                      ", unlike the one that the optimizer was made for; make a new optimizer");
    }
  }
  for (const FlatTrees::Slot& slot : model.variables) {
    const std::size_t planned = plan.first_leaves[slot.leaf];
    if (slot.first_leaf != planned) {
      const bool shares = slot.first_leaf != slot.leaf;
      fail<TreeError>(op, ": the model's ", plan.paths[slot.leaf], " and ",
                      plan.paths[shares ? slot.first_leaf : planned], " are ",
                      shares ? "one cell" : "two cells",
                      ", unlike when the optimizer was made; make a new optimizer");
    }
  }
}

void require_matching_trees(const Plan& plan, const FlatTrees& model, const FlatTrees& gradient) {
  const tree::Structure& structure = model.trees[0].structure;
  if (structure != gradient.trees[0].structure) {
    tree::detail::require_same_shape(plan.rule.name, structure, "the model",
                                     gradient.trees[0].structure, "the gradient");
  }
  for (const FlatTrees::Slot& slot : model.variables) {
    if (slot.first_leaf != slot.leaf &&
        first_leaf(gradient, slot.leaf) != first_leaf(gradient, slot.first_leaf)) {
      fail<TreeError>(plan.rule.name, ": ", plan.paths[slot.first_leaf], " and ",
                      plan.paths[slot.leaf],
                      " are one cell in the model but two in the gradient; give their sum in "
                      "one cell, as grad does");
    }
  }
}

/// Checks the tensors of one parameter against it.
class Fit {
 public:
  Fit(std::string_view op, const std::string& path, const Tensor& parameter)
      : op_(op), path_(path), parameter_(parameter) {}

  /// That of a half-precision parameter may also be float32.
  void gradient(const Tensor& given) const {
    const bool is_wide = given.dtype() == float32;
    require("the gradient", given, is_wide ? working_dtype(parameter_.dtype()) : parameter_.dtype(),
            "give the gradient of this model");
  }

  /// Checks the next cell of a map, and passes it.
  const CellHandle* state(const Optimizer::ByPath& cells,
                          Optimizer::ByPath::const_iterator& next) const {
    if (next == cells.end() || next->first != path_) {
      fail<TreeError>(op_, ": the optimizer has lost its state for the parameter", at(path_),
                      "; its maps must keep their keys");
    }
    const OptimizerState& variable = (next++)->second;
    require("the optimizer's state", variable.value(), working_dtype(parameter_.dtype()),
            "make a new optimizer, or move this one with td::to");
    return &VariableAccess::handle(variable);
  }

 private:
  void require(std::string_view what, const Tensor& given, DType dtype,
               std::string_view remedy) const {
    if (!std::ranges::equal(backend::sizes(given), backend::sizes(parameter_))) {
      fail<ShapeError>(op_, ": ", what, at(path_), " has shape ", given.shape(),
                       ", but the parameter has ", parameter_.shape(), "; ", remedy);
    }
    if (given.dtype() != dtype || !has_derivative(parameter_.dtype())) {
      fail<DTypeError>(op_, ": ", what, at(path_), " is ", given.dtype(), ", but the parameter is ",
                       parameter_.dtype(), "; ", remedy);
    }
    if (given.device() != parameter_.device()) {
      fail<DeviceError>(op_, ": ", what, at(path_), " is on ", given.device(),
                        ", but the parameter is on ", parameter_.device(), "; ", remedy);
    }
  }

  std::string_view op_;
  const std::string& path_;
  const Tensor& parameter_;
};

using Jobs = absl::InlinedVector<Job, kUsualTargets>;

/// One for each target whose gradient is not frozen.
Jobs checked_jobs(const Optimizer& optimizer, const Plan& plan, const FlatTrees& model,
                  const Places& places, const FlatTrees& gradient) {
  const std::string_view op = plan.rule.name;
  const Optimizer::ByPath& first =
      plan.rule.moments == 1 ? optimizer.velocity : optimizer.first_moment;
  const std::array maps{&first, &optimizer.second_moment, &optimizer.remainder};
  std::array next{maps[0]->begin(), maps[1]->begin(), maps[2]->begin()};
  Jobs jobs;
  for (const Target& target : plan.targets) {
    const std::string& path = plan.paths[target.leaf];
    const Tensor& parameter = model.leaves[target.leaf];
    const Fit fit(op, path, parameter);
    Job job{&target, nullptr, nullptr, {}, {}};
    for (std::size_t i = 0; i < maps.size(); ++i) {
      if (i < plan.rule.moments || (i + 1 == maps.size() && target.has_remainder)) {
        job.state.push_back(fit.state(*maps[i], next[i]));
      }
    }
    const FlatTrees::Slot* derivative = gradient.variable_at(target.leaf);
    if (derivative != nullptr && is_frozen(*derivative->cell)) {
      continue;
    }
    fit.gradient(gradient.leaves[target.leaf]);
    if (may_be_frozen(gradient, target.leaf)) {
      Tensor is_live = any(gradient.leaves[target.leaf]);
      if (tendril::detail::is_traced(is_live)) {
        job.is_live = std::move(is_live);
      } else if (!is_live.item<bool>()) {
        continue;
      }
    }
    if (target.has_remainder == (parameter.dtype() == working_dtype(parameter.dtype()))) {
      fail<DTypeError>(op, ": the parameter", at(path), " has become ", parameter.dtype(),
                       " since the optimizer was made; make a new optimizer");
    }
    if (const FlatTrees::Slot* slot = model.variable_at(target.leaf)) {
      job.cell = &slot->cell;
    } else if (!places.empty()) {
      job.place = places[target.leaf];
    } else {
      fail<ValueError>(
          op, ": the plain tensor", at(path),
          " cannot be replaced, since the model or a part of it is const or a temporary; pass "
          "a model that can be assigned to, hold the tensor in a Param, or leave it out with "
          "the filter option");
    }
    jobs.push_back(std::move(job));
  }
  return jobs;
}

void require_scalar(std::string_view op, std::string_view name, const Tensor& value) {
  if (value.ndim() != 0) {
    fail<ShapeError>(op, ": ", name, " has shape ", value.shape(),
                     ", but must be one number; update an ensemble under vmap");
  }
}

/// Runs one job, holding each of its cells open meanwhile.
class Stepper {
 public:
  Stepper(const Rule& rule, const Job& job, const Tensor& gradient, const UpdateScalars& scalars)
      : rule_(rule), job_(job), gradient_(gradient), scalars_(scalars) {}

  void run() {
    if (job_.cell != nullptr) {
      modify(*job_.cell, [this](Tensor& parameter) { open(0, parameter); });
    } else {
      open(0, *job_.place);
    }
  }

 private:
  void open(std::size_t position, Tensor& tensor) {
    tensors_[position] = &tensor;
    if (position < job_.state.size()) {
      modify(job_.state[position]->cell(), [&](Tensor& next) { open(position + 1, next); });
    } else if (job_.is_live.defined()) {
      step_if_live();
    } else {
      step_all();
    }
  }

  void step_all() const {
    backend::UpdateAttributes attributes = rule_.attributes;
    if (!job_.target->decays) {
      attributes.penalty = attributes.decay = 0;
    }
    const auto apply = job_.target->has_remainder ? tendril::detail::apply_rounded_update
                                                  : tendril::detail::apply_update;
    apply(std::span(tensors_).first(1 + job_.state.size()), gradient_, scalars_, attributes);
  }

  void step_if_live() {
    const auto opened = tensors_;
    std::array<Tensor, opened.size()> next;
    for (std::size_t i = 0; i <= job_.state.size(); ++i) {
      next[i] = *opened[i];
      tensors_[i] = &next[i];
    }
    step_all();
    for (std::size_t i = 0; i <= job_.state.size(); ++i) {
      *opened[i] = where(job_.is_live, next[i], *opened[i]);
    }
  }

  const Rule& rule_;
  const Job& job_;
  const Tensor& gradient_;
  const UpdateScalars& scalars_;
  std::array<Tensor*, 4> tensors_{};
};

std::int64_t position_of(const Job& job, const Plan& plan) {
  return job.target - plan.targets.data();
}

/// The number of this step for each target, counting only the steps that it took. It is undefined
/// if all are known to have taken every step.
Tensor own_counts(const Plan& plan, const Tensor& count, const Tensor& skipped) {
  if (skipped.ndim() != 1 || skipped.size() != std::ssize(plan.targets)) {
    fail<ShapeError>(plan.rule.name, ": skipped_steps has shape ", skipped.shape(),
                     ", but the optimizer updates ", plan.targets.size(),
                     " parameters; make a new optimizer");
  }
  if (tendril::detail::current_interpreter() == nullptr && skipped.device() == cpu &&
      !any(skipped).item<bool>()) {
    return {};
  }
  // The step count may have been set back.
  return maximum(count - skipped, 1);
}

/// `total` plus 1 for each target that takes no step. It is undefined if all are known to take one.
Tensor with_skips(const Plan& plan, const Jobs& jobs, Tensor total) {
  const auto is_certain = [](const Job& job) { return !job.is_live.defined(); };
  if (jobs.size() == plan.targets.size() && std::ranges::all_of(jobs, is_certain)) {
    return {};
  }
  std::vector<std::int64_t> skips(plan.targets.size(), 1);
  for (const Job& job : jobs) {
    skips[static_cast<std::size_t>(position_of(job, plan))] = 0;
  }
  total = total + tensor(skips).to(total.device());
  for (const Job& job : jobs) {
    if (!is_certain(job)) {
      const Tensor skip = logical_not(job.is_live).astype(int64).to(total.device());
      total = total.at(position_of(job, plan)).add(skip);
    }
  }
  return total;
}

/// Makes each job depend on a traced `condition`.
void restrict_to(const Tensor& condition, const FlatTrees& gradient, Jobs& jobs) {
  for (Job& job : jobs) {
    const Tensor holds = condition.to(gradient.leaves[job.target->leaf].device());
    job.is_live = job.is_live.defined() ? job.is_live & holds : holds;
  }
}

void move_to(Device device, UpdateScalars& scalars) {
  for (Tensor* scalar : {&scalars.rate, &scalars.count, &scalars.scale}) {
    if (scalar->defined() && scalar->device() != device) {
      *scalar = scalar->to(device);
    }
  }
}

}  // namespace
}  // namespace detail

bool Optimizer::advance(detail::FlatTrees& model, const detail::Places& places,
                        detail::FlatTrees gradient, const std::optional<Tensor>& condition) const {
  const detail::Plan& plan = detail::plan_of(settings);
  const std::string_view op = plan.rule.name;
  model.trees[0].name = "the model";
  gradient.trees[0].name = "the gradient";
  detail::require_planned_model(plan, model);
  detail::require_matching_trees(plan, model, gradient);
  settle(op, model);
  settle(op, gradient);

  const Tensor count = step.value().astype(int64) + 1;
  detail::require_scalar(op, "the step count", count);
  detail::UpdateScalars scalars{.rate = scheduled_learning_rate(), .count = count, .scale = {}};
  detail::require_scalar(op, "the learning rate", scalars.rate);
  detail::Jobs jobs = detail::checked_jobs(*this, plan, model, places, gradient);
  if (condition) {
    detail::require_condition(op, *condition);
  }
  const bool is_uncertain = condition && tendril::detail::is_traced(*condition);
  if (condition && !is_uncertain && !condition->item<bool>()) {
    return false;
  }
  const bool corrects_bias = plan.rule.moments == 2;
  const Tensor counts =
      corrects_bias ? detail::own_counts(plan, count, skipped_steps.value()) : Tensor();
  if (plan.rule.clip_norm && !jobs.empty()) {
    absl::InlinedVector<Tensor, detail::kUsualTargets> used;
    for (const detail::Job& job : jobs) {
      used.push_back(gradient.leaves[job.target->leaf]);
    }
    scalars.scale = detail::clipping_scale(used, *plan.rule.clip_norm);
  }

  const Tensor skips =
      corrects_bias ? detail::with_skips(plan, jobs, skipped_steps.value()) : Tensor();
  if (is_uncertain) {
    detail::restrict_to(*condition, gradient, jobs);
  }

  // A parameter can be overwritten only if the flat model does not refer to it.
  for (const detail::FlatTrees::Slot& slot : model.variables) {
    model.leaves[slot.leaf] = Tensor();
  }
  bool replaced = false;
  tendril::detail::HeldLaunches held(jobs.empty() ? cpu
                                                  : gradient.leaves[jobs[0].target->leaf].device());
  for (const detail::Job& job : jobs) {
    Tensor& leaf = model.leaves[job.target->leaf];
    if (job.place != &leaf) {
      leaf = Tensor();
    }
    const Tensor& derivative = gradient.leaves[job.target->leaf];
    if (counts.defined()) {
      scalars.count = counts[detail::position_of(job, plan)];
    }
    detail::move_to(derivative.device(), scalars);
    detail::Stepper(plan.rule, job, derivative, scalars).run();
    replaced = replaced || job.place != nullptr;
  }
  held.release();
  const auto set = [&](const auto& variable, const Tensor& next) {
    variable.set(is_uncertain ? where(condition->to(next.device()), next, variable.value()) : next);
  };
  if (skips.defined()) {
    set(skipped_steps, skips);
  }
  set(step, count);
  return replaced;
}

}  // namespace tendril::optim
