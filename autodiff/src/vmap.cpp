// What in_axes and out_axes mean for the leaves of a call.

#include <algorithm>
#include <optional>

#include <tendril/transforms/vmap.hpp>

#include "batching.hpp"
#include "core/fail.hpp"

namespace tendril::detail {
namespace {

constexpr std::string_view kOp = "vmap";

using LeafAxes = std::vector<std::optional<std::int64_t>>;

/// Removes and returns the first step of a dotted path.
std::string_view take_step(std::string_view& path) {
  const std::string_view step = path.substr(0, path.find('.'));
  path.remove_prefix(std::min(step.size() + 1, path.size()));
  return step;
}

bool is_at_or_under(std::string_view path, std::string_view pattern) {
  while (!pattern.empty()) {
    const std::string_view wanted = take_step(pattern);
    if (path.empty() || (take_step(path) != wanted && wanted != "*")) {
      return false;
    }
  }
  return true;
}

void apply_path_rules(const AxisChoice& choice, const tree::Structure& structure,
                      std::span<std::optional<std::int64_t>> axes) {
  const std::vector<std::string> paths = structure.paths();
  // Backwards, so that the first rule that matches has the last word.
  for (std::size_t rule = choice.rules.size(); rule-- > 0;) {
    bool matched = false;
    for (std::size_t leaf = 0; leaf < paths.size(); ++leaf) {
      if (is_at_or_under(paths[leaf], choice.rules[rule].path)) {
        axes[leaf] = choice.rules[rule].axis.get();
        matched = true;
      }
    }
    if (!matched) {
      fail<TreeError>("vmap: the path \"", choice.rules[rule].path, "\" matches no leaf of ",
                      structure);
    }
  }
}

LeafAxes leaf_axes(const Forest& forest, std::span<const AxisChoice> choices) {
  LeafAxes axes;
  for (std::size_t i = 0; i < forest.trees.size(); ++i) {
    const Forest::Tree& entry = forest.trees[i];
    const std::size_t position = entry.argument == Forest::kResult ? i : entry.argument;
    const AxisChoice& choice = choices[choices.size() == 1 ? 0 : position];
    axes.insert(axes.end(), entry.structure.size(), choice.otherwise.get());
    if (!choice.rules.empty()) {
      apply_path_rules(choice, entry.structure, std::span(axes).subspan(entry.first_leaf));
    }
  }
  return axes;
}

bool has_axis(const Tensor& tensor, std::int64_t axis) {
  return axis >= -tensor.ndim() && axis < tensor.ndim();
}

/// Moves each mapped axis to the front, and returns the size that they all have.
std::int64_t align_batches(const Forest& arguments, const LeafAxes& axes, Batched& inputs) {
  std::optional<std::size_t> first;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::optional<std::int64_t> axis = axes[i];
    inputs.has_batch.push_back(axis.has_value());
    if (!axis) {
      continue;
    }
    Tensor& value = inputs.values[i];
    if (!has_axis(value, *axis)) {
      fail<ShapeError>("vmap: ", describe(arguments, i), " has shape ", value.shape(),
                       " and no axis ", *axis,
                       " to map over; give it none in in_axes if all examples share it");
    }
    if (*axis != 0) {
      value = moveaxis(value, *axis, 0);
    }
    first = first.value_or(i);
    const std::int64_t size = backend::sizes(inputs.values[*first])[0];
    if (backend::sizes(value)[0] != size) {
      fail<ShapeError>("vmap: the batch sizes differ: ", describe(arguments, *first), " has ", size,
                       " in shape ", arguments.leaves[*first].shape(), ", but ",
                       describe(arguments, i), " has ", backend::sizes(value)[0], " in shape ",
                       arguments.leaves[i].shape(),
                       "; give none in in_axes to what all examples share");
    }
  }
  if (!first) {
    fail<TransformError>(
        "vmap: no tensor is mapped, so there is no batch size; give one an axis "
        "in in_axes");
  }
  return backend::sizes(inputs.values[*first])[0];
}

}  // namespace

Forest map_over_batch(FlatFunction function, const Forest& arguments,
                      std::span<const AxisChoice> in_axes, std::span<const AxisChoice> out_axes) {
  Batched inputs{.values = settled_leaves(kOp, arguments), .has_batch = {}};
  const std::int64_t size = align_batches(arguments, leaf_axes(arguments, in_axes), inputs);
  Forest results;
  const Batched outputs = run_batched(FlatCall(kOp, function, results), inputs, size);
  for (const std::optional<std::int64_t>& axis : leaf_axes(results, out_axes)) {
    const std::size_t i = results.leaves.size();
    if (!axis && outputs.has_batch[i]) {
      fail<TransformError>("vmap: out_axes is none for ", describe(results, i),
                           ", but it depends on the example; give it an axis");
    }
    const Tensor value = axis ? with_batch_axis(outputs, i, size) : outputs.values[i];
    if (axis && !has_axis(value, *axis)) {
      fail<ShapeError>("vmap: out_axes puts the batch at axis ", *axis, " of ",
                       describe(results, i), ", which has only ", value.ndim(), " axes with it");
    }
    results.leaves.push_back(axis && *axis != 0 ? moveaxis(value, 0, *axis) : value);
  }
  return results;
}

}  // namespace tendril::detail
