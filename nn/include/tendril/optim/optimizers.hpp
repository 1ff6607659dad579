#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <tendril/optim/places.hpp>
#include <tendril/optim/schedules.hpp>
#include <tendril/state/filter.hpp>

namespace tendril {

namespace kinds {
/// The moments, step count or learning rate of an optimizer.
struct OptimizerState {};

/// How many of an optimizer's steps each parameter was frozen for. A file need not have it.
struct SkippedSteps : OptimizerState {
  static constexpr bool may_be_missing = true;
};
}  // namespace kinds

using OptimizerState = Variable<kinds::OptimizerState>;

namespace optim {

// In all options, `filter` chooses what is updated, and `decay_filter` which of that is decayed.
// `clip_norm` limits the global norm of the gradients that are used, and then `clip_value` each of
// their elements.

struct SGDOptions {
  double learning_rate = 1e-2;
  Schedule schedule{};
  double momentum = 0;
  bool nesterov = false;
  /// The gradient gains this much of the weight.
  double weight_decay = 0;
  std::optional<double> clip_norm{};
  std::optional<double> clip_value{};
  Filter filter = of_kind<Param> || plain_tensors;
  Filter decay_filter = everything;
};

struct AdamOptions {
  double learning_rate = 1e-3;
  Schedule schedule{};
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-8;
  /// The gradient gains this much of the weight. AdamW's decay is usually the better one.
  double weight_decay = 0;
  std::optional<double> clip_norm{};
  std::optional<double> clip_value{};
  Filter filter = of_kind<Param> || plain_tensors;
  Filter decay_filter = everything;
};

struct AdamWOptions {
  double learning_rate = 1e-3;
  Schedule schedule{};
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-8;
  /// At each step a weight loses this much of itself, times the learning rate.
  double weight_decay = 1e-2;
  std::optional<double> clip_norm{};
  std::optional<double> clip_value{};
  Filter filter = of_kind<Param> || plain_tensors;
  Filter decay_filter = everything;
};

namespace detail {

struct Plan;
struct Recipe;

/// All of an optimizer that never changes. It is static data, and is not saved.
struct SharedPlan {
  std::shared_ptr<const Plan> plan;

  bool operator==(const SharedPlan& other) const;
};

}  // namespace detail
}  // namespace optim

template <>
struct tree::Node<optim::detail::SharedPlan> {
  static constexpr bool is_static = true;
  static constexpr std::string_view name = "optimizer settings";
};

namespace optim {

/// What SGD, Adam and AdamW are; it can hold any of them. It is a tree whose changing parts are
/// Variables, so a copy shares them, transforms carry them, and files keep them under the names of
/// the members below.
class Optimizer {
 public:
  /// One cell for each parameter, by its path in the model.
  using ByPath = std::map<std::string, OptimizerState>;

  /// Takes one step: sets the model's Variables and replaces its plain tensors. The model has the
  /// paths of the one that the optimizer was made for, and may be const if only Variables are to
  /// change. Frozen parts of the gradient are skipped. Throws, naming the path and before anything
  /// changes, if the gradient or the optimizer does not fit the model.
  template <class Model, tree::Tree Gradient>
    requires tree::Tree<std::remove_cvref_t<Model>>
  void update(Model&& model, const Gradient& gradient) const {
    update_if(std::nullopt, std::forward<Model>(model), gradient);
  }

  /// The same if the 0-d bool `condition` is true, or there is none. Otherwise nothing changes, not
  /// even the step count. The condition may be traced.
  template <class Model, tree::Tree Gradient>
    requires tree::Tree<std::remove_cvref_t<Model>>
  void update_if(const std::optional<Tensor>& condition, Model&& model,
                 const Gradient& gradient) const;

  /// Takes a number or a 0-d tensor. A schedule goes on multiplying it.
  void set_learning_rate(Operand rate) const;

  /// What the next update will use: the learning rate times the schedule's factor.
  Tensor scheduled_learning_rate() const;

  /// The int64 number of updates so far.
  OptimizerState step;
  /// Float64, before the schedule.
  OptimizerState learning_rate;
  /// Of SGD with momentum.
  ByPath velocity;
  /// Of Adam and AdamW, before the correction of their bias.
  ByPath first_moment;
  ByPath second_moment;
  /// What rounding has taken from each float16 or bfloat16 parameter. The sum of the two is the
  /// float32 value that is updated, so small steps add up.
  ByPath remainder;
  /// Of Adam and AdamW, which correct the bias of a parameter's moments by the steps that it took.
  /// It is int64, with one element for each key of `first_moment`.
  Variable<kinds::SkippedSteps> skipped_steps;

 protected:
  Optimizer(detail::FlatTrees model, const SGDOptions& options);
  Optimizer(detail::FlatTrees model, const AdamOptions& options);
  Optimizer(detail::FlatTrees model, const AdamWOptions& options);

 private:
  Optimizer(detail::FlatTrees model, const detail::Recipe& recipe);

  /// Uses up the leaves of `model` that it updates, unless they are their own `places`. Without
  /// places, plain tensors cannot be updated. Returns whether any was.
  bool advance(detail::FlatTrees& model, const detail::Places& places, detail::FlatTrees gradient,
               const std::optional<Tensor>& condition) const;

  detail::SharedPlan settings;

  TENDRIL_FIELDS(step, learning_rate, velocity, first_moment, second_moment, remainder,
                 skipped_steps, settings)
};

// Constructors throw ValueError for an option out of range or if there is nothing to update,
// DTypeError if the filter chooses a Param that is not floating, and TreeError if the model holds a
// Param twice that is not tied.

/// Gradient descent, with momentum if that is above 0.
class SGD : public Optimizer {
 public:
  template <tree::Tree Model>
    requires(!std::is_base_of_v<Optimizer, Model>)
  explicit SGD(const Model& model, const SGDOptions& options = {})
      : Optimizer(tendril::detail::flat_trees_of(model), options) {}
};

/// Steps by a running mean of the gradient, over the root of a running mean of its square.
class Adam : public Optimizer {
 public:
  template <tree::Tree Model>
    requires(!std::is_base_of_v<Optimizer, Model>)
  explicit Adam(const Model& model, const AdamOptions& options = {})
      : Optimizer(tendril::detail::flat_trees_of(model), options) {}
};

/// Adam with weight decay that bypasses the moments.
class AdamW : public Optimizer {
 public:
  template <tree::Tree Model>
    requires(!std::is_base_of_v<Optimizer, Model>)
  explicit AdamW(const Model& model, const AdamWOptions& options = {})
      : Optimizer(tendril::detail::flat_trees_of(model), options) {}
};

template <class Model, tree::Tree Gradient>
  requires tree::Tree<std::remove_cvref_t<Model>>
void Optimizer::update_if(const std::optional<Tensor>& condition, Model&& model,
                          const Gradient& gradient) const {
  using Rebuilt = tendril::detail::Rebuilt<Model>;
  detail::FlatTrees flat = tendril::detail::flat_trees_of(model);
  const auto advance_with = [&](const detail::Places& places) {
    return advance(flat, places, tendril::detail::flat_trees_of(gradient), condition);
  };
  constexpr bool kWritesPlain = detail::HoldsPlainTensor<Model> && detail::kGivesAccess<Model&&>;
  if constexpr (kWritesPlain && detail::OpensInPlace<Model>) {
    advance_with(detail::places_in(model, flat.leaves.size()));
  } else if constexpr (kWritesPlain && std::is_assignable_v<Model&, Rebuilt>) {
    // Only its Node knows what depends on the children of a type that has one.
    detail::Places places;
    for (Tensor& leaf : flat.leaves) {
      places.push_back(&leaf);
    }
    if (advance_with(places)) {
      model = flat.rebuild<Rebuilt>();
    }
  } else {
    advance_with({});
  }
}

}  // namespace optim
}  // namespace tendril
