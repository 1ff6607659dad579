#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tendril/backend/update_attributes.hpp>
#include <tendril/optim/optimizers.hpp>

namespace tendril::optim::detail {

/// How an optimizer takes a step.
struct Rule {
  /// For messages.
  std::string_view name;
  /// None for plain SGD, the velocity, or Adam's two.
  std::size_t moments;
  /// For a parameter that is decayed.
  backend::UpdateAttributes attributes;
  Schedule schedule;
  std::optional<double> clip_norm;

  bool operator==(const Rule&) const = default;
};

/// Options of any type, checked.
struct Recipe {
  Rule rule;
  double learning_rate;
  const Filter& filter;
  const Filter& decay_filter;
};

/// A leaf of the model that is updated.
struct Target {
  std::size_t leaf;
  bool decays;
  bool has_remainder;

  bool operator==(const Target&) const = default;
};

struct Plan {
  Rule rule;
  /// Of every leaf of the model.
  std::vector<std::string> paths;
  /// For each, the first leaf that has the same cell, or itself.
  std::vector<std::size_t> first_leaves;
  /// In the order of their paths, which is that of the optimizer's maps.
  std::vector<Target> targets;
  /// A model with this structure has those paths, and is spared the comparison.
  tree::Structure structure;
};

/// Throws ValueError for one that has been moved from.
const Plan& plan_of(const SharedPlan& shared);

/// The first leaf that has the same cell as this one, or itself.
inline std::size_t first_leaf(const FlatTrees& flat, std::size_t leaf) {
  const FlatTrees::Slot* slot = flat.variable_at(leaf);
  return slot != nullptr ? slot->first_leaf : leaf;
}

}  // namespace tendril::optim::detail
