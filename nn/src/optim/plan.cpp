// Making an optimizer, and its learning rate.

#include "plan.hpp"

#include <algorithm>
#include <cmath>

#include <tendril/backend/rules.hpp>
#include <tendril/detail/stepping.hpp>
#include <tendril/ops/elementwise.hpp>
#include <tendril/ops/manipulation.hpp>

#include "../parameters.hpp"
#include "gradients.hpp"

namespace tendril::optim {
namespace detail {
namespace {

using nn::detail::fail;

void require_amount(std::string_view op, std::string_view name, double value) {
  if (!(value >= 0) || !std::isfinite(value)) {
    fail<ValueError>(op, ": ", name, " must be finite and 0 or more, not ", value);
  }
}

void require_fraction(std::string_view op, std::string_view name, double value) {
  if (!(value >= 0) || value >= 1) {
    fail<ValueError>(op, ": ", name, " must be 0 or more and below 1, not ", value);
  }
}

template <class Options>
Recipe recipe_of(std::string_view op, const Options& options, std::size_t moments,
                 backend::UpdateAttributes attributes) {
  require_amount(op, "weight_decay", options.weight_decay);
  if (options.clip_norm) {
    require_limit(op, "clip_norm", *options.clip_norm);
  }
  if (options.clip_value) {
    require_limit(op, "clip_value", *options.clip_value);
    attributes.limit = *options.clip_value;
  }
  return {{op, moments, attributes, options.schedule, options.clip_norm},
          options.learning_rate,
          options.filter,
          options.decay_filter};
}

Recipe sgd_recipe(const SGDOptions& options) {
  constexpr std::string_view kOp = "SGD";
  require_fraction(kOp, "momentum", options.momentum);
  if (options.nesterov && options.momentum == 0) {
    fail<ValueError>(kOp, ": nesterov needs a momentum above 0");
  }
  return recipe_of(
      kOp, options, options.momentum > 0 ? 1 : 0,
      {.beta1 = options.momentum, .penalty = options.weight_decay, .nesterov = options.nesterov});
}

template <class Options>
Recipe adam_recipe(std::string_view op, const Options& options, double penalty, double decay) {
  require_fraction(op, "beta1", options.beta1);
  require_fraction(op, "beta2", options.beta2);
  require_amount(op, "eps", options.eps);
  return recipe_of(op, options, 2,
                   {.beta1 = options.beta1,
                    .beta2 = options.beta2,
                    .eps = options.eps,
                    .penalty = penalty,
                    .decay = decay});
}

Plan make_plan(const FlatTrees& model, const Recipe& recipe) {
  const std::string_view op = recipe.rule.name;
  const tree::Structure& structure = model.trees[0].structure;
  Plan plan{recipe.rule, structure.paths(), {}, {}, structure};
  const std::vector<bool> updated = chosen_leaves(op, model, recipe.filter);
  const std::vector<bool> decayed = chosen_leaves(op, model, recipe.decay_filter);
  for (std::size_t leaf = 0; leaf < model.leaves.size(); ++leaf) {
    plan.first_leaves.push_back(first_leaf(model, leaf));
    const DType dtype = model.leaves[leaf].dtype();
    if (updated[leaf]) {
      require_trainable(op, model, leaf);
    }
    if (plan.first_leaves[leaf] == leaf && updated[leaf] && has_derivative(dtype)) {
      plan.targets.push_back({leaf, decayed[leaf], dtype != working_dtype(dtype)});
    }
  }
  if (plan.targets.empty()) {
    fail<ValueError>(
        op, ": there is nothing to update: of the model's ", model.leaves.size(),
        " leaves, the filter chooses none that is floating; by default it chooses Params and "
        "plain tensors");
  }
  const auto path = [&](const Target& target) -> const std::string& {
    return plan.paths[target.leaf];
  };
  std::ranges::sort(plan.targets, {}, path);
  if (const auto twin = std::ranges::adjacent_find(plan.targets, {}, path);
      twin != plan.targets.end()) {
    fail<TreeError>(op, ": two leaves of the model have the path ", path(*twin),
                    ", which names their state; rename a key or a field");
  }
  return plan;
}

}  // namespace

bool SharedPlan::operator==(const SharedPlan& other) const {
  return plan == other.plan ||
         (plan && other.plan && plan->rule == other.plan->rule &&
          plan->targets == other.plan->targets && plan->paths == other.plan->paths &&
          plan->first_leaves == other.plan->first_leaves);
}

const Plan& plan_of(const SharedPlan& shared) {
  if (!shared.plan) {
    nn::detail::fail<ValueError>("Optimizer: it has been moved from; assign another to it first");
  }
  return *shared.plan;
}

}  // namespace detail

Optimizer::Optimizer(detail::FlatTrees model, const SGDOptions& options)
    : Optimizer(std::move(model), detail::sgd_recipe(options)) {}

Optimizer::Optimizer(detail::FlatTrees model, const AdamOptions& options)
    : Optimizer(std::move(model), detail::adam_recipe("Adam", options, options.weight_decay, 0)) {}

Optimizer::Optimizer(detail::FlatTrees model, const AdamWOptions& options)
    : Optimizer(std::move(model), detail::adam_recipe("AdamW", options, 0, options.weight_decay)) {}

Optimizer::Optimizer(detail::FlatTrees model, const detail::Recipe& recipe) {
  model.trees[0].name = "the model";
  settle(recipe.rule.name, model);
  require_tied(recipe.rule.name, model);
  settings.plan = std::make_shared<const detail::Plan>(detail::make_plan(model, recipe));
  const detail::Plan& plan = *settings.plan;

  step.set(backend::zeros({.dtype = int64, .device = model.leaves[plan.targets[0].leaf].device()}));
  set_learning_rate(recipe.learning_rate);
  if (plan.rule.moments == 2) {
    skipped_steps.set(backend::zeros({{std::ssize(plan.targets)}, int64, step.value().device()}));
  }
  for (const detail::Target& target : plan.targets) {
    backend::Spec spec = backend::spec_of(model.leaves[target.leaf]);
    spec.dtype = detail::working_dtype(spec.dtype);
    const auto add_to = [&](ByPath& cells) {
      cells.emplace(plan.paths[target.leaf], backend::zeros(spec));
    };
    if (plan.rule.moments == 1) {
      add_to(velocity);
    } else if (plan.rule.moments == 2) {
      add_to(first_moment);
      add_to(second_moment);
    }
    if (target.has_remainder) {
      add_to(remainder);
    }
  }
}

void Optimizer::set_learning_rate(Operand rate) const {
  const std::string_view op = detail::plan_of(settings).rule.name;
  const Tensor steps = step.value();
  if (!rate.is_tensor()) {
    const auto number = rate.number().as<double>();
    detail::require_amount(op, "the learning rate", number);
    learning_rate.set(full_like(steps, number, float64));
    return;
  }
  // An ensemble has a step count for each member, and may have a rate for each.
  const Tensor& given = rate.tensor();
  if (given.ndim() != 0 && given.shape() != steps.shape()) {
    nn::detail::fail<ShapeError>(op, ": the learning rate has shape ", given.shape(),
                                 ", but must have ", steps.shape());
  }
  learning_rate.set(broadcast_to(given.astype(float64).to(steps.device()), steps.shape()));
}

Tensor Optimizer::scheduled_learning_rate() const {
  const Schedule& schedule = detail::plan_of(settings).rule.schedule;
  Tensor rate = learning_rate.value().astype(float64);
  return schedule == Schedule() ? rate : rate * schedule(step.value()).to(rate.device());
}

}  // namespace tendril::optim
