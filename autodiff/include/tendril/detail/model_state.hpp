#pragma once

#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tendril/detail/flat_trees.hpp>
#include <tendril/state/filter.hpp>
#include <tendril/state/state.hpp>

// What is done to the state of a model, once it has been flattened.

namespace tendril::detail {

/// Throws TreeError for a cycle, and for a Param that is held twice and not tied.
template <class T>
FlatTrees flat_model(std::string_view op, const T& model) {
  FlatTrees flat = flat_trees_of(model);
  flat.trees[0].name = "the model";
  require_tied(op, flat);
  return flat;
}

enum class Unmatched { skipped, refused };

/// One State for each filter.
std::vector<State> partition(std::string_view op, const FlatTrees& model,
                             std::span<const Filter> filters, Unmatched unmatched);

/// The same of the Variables alone, which are left without a value.
std::vector<State> pop_variables(const FlatTrees& model, std::span<const Filter> filters);

/// The cells of the Variables that a filter chooses.
std::vector<std::shared_ptr<Cell>> chosen_cells(std::string_view op, const FlatTrees& model,
                                                const Filter& filter);

/// The model with no tensor, and with stand-ins for its cells.
FlatTrees skeleton_of(FlatTrees model);
bool same_skeleton(const FlatTrees& a, const FlatTrees& b);

using States = std::initializer_list<const State*>;

/// The leaves from which a skeleton is rebuilt.
Tensors merged_leaves(const FlatTrees& skeleton, States states);

/// The paths of the Variables that get a value from the States, have none, and were not popped.
std::vector<std::string> newly_filled(std::string_view op, const FlatTrees& model, States states);

/// What `update` will write. The constructor makes every check.
class PlannedUpdate {
 public:
  PlannedUpdate(const FlatTrees& model, States states, bool may_assign);

  /// The new plain tensors, sorted by path.
  const std::vector<State::value_type>& plain() const { return plain_; }

  void set_variables() const;

 private:
  const FlatTrees& model_;
  Tensors values_;
  std::vector<State::value_type> plain_;
};

/// The table of `nn::summary`.
std::string tabulate(const FlatTrees& model);

/// Whether a transform that is under way follows `tensor`, so that it may not be readable.
bool is_traced(const Tensor& tensor);

/// The leaves of a model, with a fork in place of each random stream, which advances by one draw.
Tensors with_forked_streams(const FlatTrees& model);

}  // namespace tendril::detail
