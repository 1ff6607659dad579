#include <tendril/detail/stepping.hpp>
#include <tendril/nn/cast.hpp>

#include "parameters.hpp"

namespace tendril::nn::detail {

using tendril::detail::FlatTrees;

FlatTrees cast_leaves(FlatTrees model, DType dtype, const Filter& filter) {
  constexpr std::string_view kOp = "nn::cast";
  floating(kOp, dtype);
  model.trees[0].name = "the model";
  settle(kOp, model);
  std::vector<bool> chosen = chosen_leaves(kOp, model, filter);
  for (std::size_t leaf = 0; leaf < chosen.size(); ++leaf) {
    const FlatTrees::Slot* slot = model.variable_at(leaf);
    chosen[leaf] = chosen[leaf] && is_floating(model.leaves[leaf].dtype()) &&
                   (slot == nullptr || slot->first_leaf == leaf);
    if (chosen[leaf]) {
      model.leaves[leaf] = model.leaves[leaf].astype(dtype);
    }
  }
  for (FlatTrees::Slot& slot : model.variables) {
    slot.is_new = chosen[slot.first_leaf];
  }
  return model;
}

}  // namespace tendril::nn::detail
