#include "state/leaf_axes.hpp"

#include <algorithm>

#include <tendril/ops/manipulation.hpp>

#include "base/fail.hpp"
#include "state/selection.hpp"

namespace tendril::detail {
namespace {

void apply_path_rules(std::string_view op, const AxisChoice& choice,
                      const tree::Structure& structure, std::span<StateAxis> axes) {
  const std::vector<std::string> paths = structure.paths();
  // Backwards, so that the first rule that matches has the last word.
  for (std::size_t rule = choice.rules.size(); rule-- > 0;) {
    bool matched = false;
    for (std::size_t leaf = 0; leaf < paths.size(); ++leaf) {
      if (is_at_or_under(paths[leaf], choice.rules[rule].path)) {
        axes[leaf] = choice.rules[rule].axis;
        matched = true;
      }
    }
    if (!matched) {
      fail<TreeError>(op, ": the path \"", choice.rules[rule].path, "\" matches no leaf of ",
                      structure);
    }
  }
}

std::string spelling_of(const StateAxis& choice) {
  const std::optional<std::int64_t>& axis = choice.axis.get();
  return choice.carried ? "carry" : axis ? concatenate("axis ", *axis) : "none";
}

bool has_axis(const Tensor& tensor, std::int64_t axis) {
  return axis >= -tensor.ndim() && axis < tensor.ndim();
}

bool same_axis(const StateAxis& a, const StateAxis& b, const Tensor& value) {
  const std::optional<std::int64_t>& first = a.axis.get();
  const std::optional<std::int64_t>& second = b.axis.get();
  return a.carried == b.carried &&
         (first == second || (first && second && (*first < 0) != (*second < 0) &&
                              std::abs(*first - *second) == value.ndim()));
}

}  // namespace

void throw_conflicting_axes(std::string_view op, const std::string& first,
                            const StateAxis& first_axis, const std::string& second,
                            const StateAxis& second_axis) {
  fail<TransformError>(op, ": one Variable has ", spelling_of(first_axis), " as ", first, " but ",
                       spelling_of(second_axis), " as ", second,
                       "; give both the same, or pass a clone as the second");
}

LeafAxes leaf_axes(std::string_view op, const FlatTrees& flat, const Tensors& values,
                   std::span<const AxisChoice> choices) {
  LeafAxes axes;
  Selection selection(flat);
  for (std::size_t i = 0; i < flat.trees.size(); ++i) {
    const FlatTrees::Tree& entry = flat.trees[i];
    const std::size_t position = entry.argument == FlatTrees::kResult ? i : entry.argument;
    const AxisChoice& choice = choices[choices.size() == 1 ? 0 : position];
    axes.insert(axes.end(), entry.structure.size(), choice.otherwise);
    if (!choice.rules.empty()) {
      apply_path_rules(op, choice, entry.structure, std::span(axes).subspan(entry.first_leaf));
    }
    if (choice.by_filter) {
      for (const StateAxes::Rule& rule : choice.by_filter->rules) {
        selection.require_names(op, rule.filter);
      }
    }
    for (std::size_t leaf = entry.first_leaf; choice.by_filter && leaf < axes.size(); ++leaf) {
      const auto rule = std::ranges::find_if(choice.by_filter->rules, [&](const auto& each) {
        return selection.matches(each.filter, leaf, values[leaf]);
      });
      if (rule == choice.by_filter->rules.end()) {
        fail<TreeError>(op, ": no filter of the StateAxes matches ", describe(flat, leaf),
                        "; end the list with {everything, none}");
      }
      axes[leaf] = rule->axis;
    }
  }
  for (const FlatTrees::Slot& slot : flat.variables) {
    if (!same_axis(axes[slot.first_leaf], axes[slot.leaf], values[slot.leaf])) {
      throw_conflicting_axes(op, describe(flat, slot.first_leaf), axes[slot.first_leaf],
                             describe(flat, slot.leaf), axes[slot.leaf]);
    }
  }
  return axes;
}

Aligned align(const AxisWords& words, const FlatTrees& arguments, const LeafAxes& axes) {
  Aligned aligned{.values = settled_leaves(words.op, arguments), .is_mapped = {}, .size = {}};
  std::size_t first = 0;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::optional<std::int64_t> axis = axes[i].axis.get();
    Tensor& value = aligned.values[i];
    aligned.is_mapped.push_back(axis && !is_vacancy(value));
    if (!axis || is_vacancy(value)) {
      continue;
    }
    if (!has_axis(value, *axis)) {
      fail<ShapeError>(words.op, ": ", describe(arguments, i), " has shape ", value.shape(),
                       " and no axis ", *axis, " to map over; ", words.to_share);
    }
    if (*axis != 0) {
      value = moveaxis(value, *axis, 0);
    }
    const std::int64_t size = backend::sizes(value)[0];
    if (!aligned.size) {
      aligned.size = size;
      first = i;
    } else if (size != *aligned.size) {
      fail<ShapeError>(words.op, ": the ", words.sizes, " differ: ", describe(arguments, first),
                       " has ", *aligned.size, " in shape ", arguments.leaves[first].shape(),
                       ", but ", describe(arguments, i), " has ", size, " in shape ",
                       arguments.leaves[i].shape(), "; ", words.to_share);
    }
  }
  return aligned;
}

Tensor place_axis(std::string_view op, const Tensor& value, std::int64_t axis,
                  FunctionRef<std::string()> what) {
  if (!has_axis(value, axis)) {
    fail<ShapeError>(op, ": the batch goes to axis ", axis, " of ", what(), ", which has only ",
                     value.ndim(), " axes with it");
  }
  return axis != 0 ? moveaxis(value, 0, axis) : value;
}

}  // namespace tendril::detail
