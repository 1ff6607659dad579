#include <algorithm>
#include <unordered_map>

#include <tendril/detail/model_state.hpp>
#include <tendril/state/split.hpp>

#include "base/fail.hpp"
#include "core/tracer.hpp"
#include "io/parts.hpp"
#include "state/leaves.hpp"
#include "state/overlay.hpp"
#include "state/selection.hpp"

namespace tendril::detail {
namespace {

/// The leaf that stands for this one: itself, unless its cell appeared earlier.
std::size_t first_place(const FlatTrees& model, std::size_t leaf) {
  const FlatTrees::Slot* slot = model.variable_at(leaf);
  return slot != nullptr ? slot->first_leaf : leaf;
}

bool is_vacant(const FlatTrees& model, std::size_t leaf) {
  return model.variable_at(leaf) != nullptr && model.leaves[leaf].defined() &&
         is_vacancy(model.leaves[leaf]);
}

[[noreturn]] void throw_repeated_path(std::string_view op, std::string_view path) {
  fail<TreeError>(op, ": two parts of the model have the path \"", path,
                  "\"; rename a key or a field");
}

/// The States, and the cells of the Variables in them.
struct Partition {
  std::vector<State> states;
  std::vector<CellPointer> cells;
};

enum class Among { all, variables };

Partition divide(std::string_view op, const FlatTrees& model, std::span<const Filter> filters,
                 Unmatched unmatched, Among among) {
  Partition found{std::vector<State>(filters.size()), {}};
  Selection selection(model);
  for (const Filter& filter : filters) {
    selection.require_names(op, filter);
  }
  for (std::size_t leaf = 0; leaf < model.leaves.size(); ++leaf) {
    const FlatTrees::Slot* slot = model.variable_at(leaf);
    if (first_place(model, leaf) != leaf || is_vacant(model, leaf) ||
        (slot == nullptr && among == Among::variables)) {
      continue;
    }
    if (!model.leaves[leaf].defined()) {
      throw_undefined_tensor(concatenate(op, ": ", describe(model, leaf)));
    }
    const auto filter = std::ranges::find_if(
        filters, [&](const Filter& each) { return selection.matches(each, leaf); });
    if (filter == filters.end()) {
      if (unmatched == Unmatched::refused) {
        fail<TreeError>(op, ": no filter matches ", describe(model, leaf), ", which is a ",
                        slot != nullptr ? slot->cell->kind().kind_name() : "plain tensor",
                        "; end the filters with td::everything, or use state for a part");
      }
      continue;
    }
    State& chosen = found.states[filter - filters.begin()];
    if (chosen.contains(selection.path(leaf))) {
      throw_repeated_path(op, selection.path(leaf));
    }
    chosen.set(selection.path(leaf), settled(op, model.leaves[leaf]));
    if (slot != nullptr) {
      found.cells.push_back(slot->cell);
    }
  }
  return found;
}

/// For each first place of the model, the tensor that the States give it, or an undefined one. A
/// shared cell may go by any of its paths.
Tensors given_leaves(std::string_view op, const FlatTrees& model, States states) {
  const std::vector<std::string> paths = model.trees[0].structure.paths();
  std::unordered_map<std::string_view, std::size_t> leaf_at;
  for (std::size_t leaf = 0; leaf < paths.size(); ++leaf) {
    if (!leaf_at.emplace(paths[leaf], leaf).second) {
      throw_repeated_path(op, paths[leaf]);
    }
  }
  Tensors given(paths.size());
  std::vector<std::size_t> given_at(paths.size());
  for (const State* state : states) {
    for (const auto& [path, value] : *state) {
      const auto found = leaf_at.find(path);
      if (found == leaf_at.end()) {
        fail<TreeError>(op, ": the model has nothing at \"", path,
                        "\"; td::state of the model shows its paths");
      }
      if (!value.defined()) {
        throw_undefined_tensor(concatenate(op, ": the State at ", path));
      }
      const Tensor& now = settled(op, value);
      const std::size_t first = first_place(model, found->second);
      if (given[first].defined() && given_at[first] != found->second &&
          TensorAccess::header(given[first]) != TensorAccess::header(now)) {
        fail<TreeError>(op, ": \"", paths[given_at[first]], "\" and \"", path,
                        "\" are one Variable, but are given two tensors; give only one of them");
      }
      given[first] = now;
      given_at[first] = found->second;
    }
  }
  return given;
}

/// Throws unless `value` can stand in for what the leaf holds. Its precision may differ.
void require_fit(const FlatTrees& model, std::size_t leaf, const Tensor& value) {
  const Tensor& present = model.leaves[leaf];
  const FlatTrees::Slot* slot = model.variable_at(leaf);
  const Kind* kind = slot != nullptr ? &slot->cell->kind() : nullptr;
  if (!present.defined() || is_vacant(model, leaf) || is_of_kind<kinds::Cache>(kind) ||
      is_of_kind<kinds::Intermediate>(kind)) {
    return;
  }
  if (value.shape() != present.shape() ||
      is_floating(value.dtype()) != is_floating(present.dtype()) ||
      is_complex(value.dtype()) != is_complex(present.dtype())) {
    fail<TreeError>("update: ", describe(model, leaf), " is ", present.dtype(), " of shape ",
                    present.shape(), ", but the State has ", value.dtype(), " of shape ",
                    value.shape(), "; to change a model's shapes, use merge or Variable::set");
  }
}

}  // namespace

std::vector<State> partition(std::string_view op, const FlatTrees& model,
                             std::span<const Filter> filters, Unmatched unmatched) {
  return divide(op, model, filters, unmatched, Among::all).states;
}

std::vector<State> pop_variables(const FlatTrees& model, std::span<const Filter> filters) {
  Partition found = divide("pop", model, filters, Unmatched::skipped, Among::variables);
  for (const CellPointer& cell : found.cells) {
    write(cell, popped_vacancy());
  }
  return std::move(found.states);
}

std::vector<CellPointer> chosen_cells(std::string_view op, const FlatTrees& model,
                                      const Filter& filter) {
  Selection selection(model);
  selection.require_names(op, filter);
  std::vector<CellPointer> cells;
  for (const FlatTrees::Slot& slot : model.variables) {
    if (slot.first_leaf == slot.leaf && !is_vacant(model, slot.leaf) &&
        selection.matches(filter, slot.leaf)) {
      cells.push_back(slot.cell);
    }
  }
  return cells;
}

// A skeleton's leaves are undefined, but for the vacancies.
FlatTrees skeleton_of(FlatTrees model) {
  for (std::size_t leaf = 0; leaf < model.leaves.size(); ++leaf) {
    Tensor& content = model.leaves[leaf];
    if (!is_vacant(model, leaf)) {
      content = Tensor();
    } else if (!is_popped(content)) {
      content = vacancy();
    }
  }
  for (FlatTrees::Slot& slot : model.variables) {
    slot.cell = make_cell(slot.cell->kind(), vacancy(), slot.cell->traits());
  }
  return model;
}

bool same_skeleton(const FlatTrees& a, const FlatTrees& b) {
  const auto same_slot = [&](const FlatTrees::Slot& x, const FlatTrees::Slot& y) {
    return x.first_leaf == y.first_leaf && x.cell->traits() == y.cell->traits() &&
           is_vacant(a, x.leaf) == is_vacant(b, y.leaf);
  };
  return &a == &b || (a.trees[0].structure == b.trees[0].structure &&
                      std::ranges::equal(a.variables, b.variables, same_slot));
}

Tensors merged_leaves(const FlatTrees& skeleton, States states) {
  Tensors leaves = given_leaves("merge", skeleton, states);
  for (std::size_t leaf = 0; leaf < leaves.size(); ++leaf) {
    if (leaves[leaf].defined() || first_place(skeleton, leaf) != leaf) {
      continue;
    }
    if (!is_vacant(skeleton, leaf)) {
      fail<TreeError>("merge: no State has a tensor for ", describe(skeleton, leaf),
                      "; pass every State that split gave");
    }
    leaves[leaf] = skeleton.leaves[leaf];
  }
  return leaves;
}

std::vector<std::string> newly_filled(std::string_view op, const FlatTrees& model, States states) {
  std::vector<std::string> paths;
  Tensors given;
  Selection selection(model);
  for (const FlatTrees::Slot& slot : model.variables) {
    // Only a Param can be a layer's parameter, and most models have none without a value.
    if (!is_vacant(model, slot.leaf) || is_popped(model.leaves[slot.leaf]) ||
        !is_of_kind<kinds::Param>(&slot.cell->kind())) {
      continue;
    }
    if (given.empty()) {
      given = given_leaves(op, model, states);
    }
    if (given[slot.first_leaf].defined()) {
      paths.push_back(selection.path(slot.leaf));
    }
  }
  return paths;
}

void require_no_layer_parameter(std::string_view op, const io::detail::Inventory& model,
                                const std::vector<std::string>& paths) {
  for (const io::detail::Part& part : model.parts) {
    if (io::detail::is_layer_parameter(part) && std::ranges::count(paths, part.name) > 0) {
      fail<TreeError>(op, ": a State has \"", part.name,
                      "\", but that layer was made without it; make the layer with it, or leave it "
                      "out of the State");
    }
  }
}

PlannedUpdate::PlannedUpdate(const FlatTrees& model, States states, bool may_assign)
    : model_(model), values_(given_leaves("update", model, states)) {
  Selection selection(model);
  for (std::size_t leaf = 0; leaf < values_.size(); ++leaf) {
    if (!values_[leaf].defined()) {
      continue;
    }
    require_fit(model, leaf, values_[leaf]);
    if (model.variable_at(leaf) != nullptr) {
      continue;
    }
    if (!may_assign) {
      fail<TreeError>("update: ", describe(model, leaf),
                      " is a plain tensor, and the model is const or a temporary; pass one that "
                      "can be assigned to, or hold the tensor in a Variable");
    }
    plain_.emplace_back(selection.path(leaf), values_[leaf]);
  }
  std::ranges::sort(plain_, {}, &State::value_type::first);
}

void PlannedUpdate::set_variables() const {
  for (const FlatTrees::Slot& slot : model_.variables) {
    if (values_[slot.leaf].defined()) {
      write(slot.cell, values_[slot.leaf]);
      slot.cell->forget_draws();
    }
  }
}

bool is_traced(const Tensor& tensor) { return is_tracer(settled("is_traced", tensor)); }

}  // namespace tendril::detail
