// vmap on flat trees: the axes of arguments, results and Variables.

#include <tendril/state/rngs.hpp>
#include <tendril/transforms/vmap.hpp>

#include "base/fail.hpp"
#include "core/axes.hpp"
#include "core/tracer.hpp"
#include "interpreters/batching.hpp"
#include "state/flat_call.hpp"
#include "state/leaf_axes.hpp"

namespace tendril::detail {
namespace {

constexpr std::string_view kOp = "vmap";
constexpr AxisWords kWords{.op = kOp,
                           .sizes = "batch sizes",
                           .to_share = "give none in in_axes to what all examples share"};

LeafAxes batch_axes(const FlatTrees& flat, const Tensors& values,
                    std::span<const AxisChoice> choices) {
  LeafAxes axes = leaf_axes(kOp, flat, values, choices);
  for (std::size_t leaf = 0; leaf < axes.size(); ++leaf) {
    if (axes[leaf].carried) {
      fail<TransformError>("vmap: ", describe(flat, leaf),
                           " is given carry, which is for scan; give it an axis or none");
    }
  }
  return axes;
}

/// Output `i` with its batch at `axis`. A Variable that has no value stays so.
Tensor placed(const Batched& outputs, std::size_t i, std::int64_t size, std::int64_t axis,
              FunctionRef<std::string()> what) {
  return is_vacancy(outputs.values[i])
             ? outputs.values[i]
             : place_axis(kOp, with_batch_axis(outputs, i, size), axis, what);
}

/// What a cell that all examples share reads as. A random stream gives each example a key of its
/// own, as it would in a loop.
Tensor as_examples_see(Interpreter& batcher, std::int64_t size, const Cell& cell,
                       const Tensor& content) {
  if (!is_of_kind<kinds::RngKey>(&cell.kind()) || is_vacancy(content) || content.size() == 0) {
    return content;
  }
  // Far from the counts of the stream's own draws, and from those that reseed uses.
  constexpr std::uint32_t kSalt = 1U << 31;
  const auto split_one = [&](const Tensors& key) {
    return Tensors{random::split(random::fold_in(key[0], kSalt), size)};
  };
  const ChainScope outside(batcher.parent());
  const Tensor stack = reshape(content, {-1, 2});
  const Tensor keys = map_batch(split_one, all_batched({stack}), stack.shape()[0])[0];
  return make_example_tracer(
      batcher, reshape(swapaxes(keys, 0, 1), with_leading(size, backend::sizes(content))));
}

}  // namespace

FlatTrees map_over_batch(FlatFunction function, const FlatTrees& arguments, const FlatTrees& shared,
                         std::span<const AxisChoice> in_axes,
                         std::span<const AxisChoice> out_axes) {
  const LeafAxes axes = batch_axes(arguments, settled_leaves(kOp, arguments), in_axes);
  for (const auto& [leaf, other] : shared_cells(arguments, shared)) {
    if (axes[leaf].axis.get()) {
      throw_conflicting_axes(kOp, describe(arguments, leaf), axes[leaf], describe(shared, other),
                             none);
    }
  }
  Aligned inputs = align(kWords, arguments, axes);
  if (!inputs.size) {
    fail<TransformError>(
        "vmap: no tensor is mapped, so there is no batch size; give one an axis in in_axes");
  }
  const std::int64_t size = *inputs.size;

  FlatTrees results;
  const FlatCall call(kOp, function, arguments, results);
  const auto with_state = [&](Tensors leaves) {
    Interpreter& batcher = *current_interpreter();
    const auto import = [&](const CellPointer& cell, const Tensor& content) {
      return as_examples_see(batcher, size, *cell, content);
    };
    for (const FlatTrees::Slot& slot : arguments.variables) {
      if (!axes[slot.leaf].axis.get()) {
        leaves[slot.leaf] = import(slot.cell, leaves[slot.leaf]);
      }
    }
    Overlay overlay(import);
    Tensors found = call(std::move(leaves), overlay);
    return with_written(std::move(found), call.writes());
  };
  const Batched outputs =
      run_batched(with_state, {std::move(inputs.values), std::move(inputs.is_mapped)}, size);

  for (const StateAxis& choice : batch_axes(results, outputs.values, out_axes)) {
    const std::size_t i = results.leaves.size();
    const auto name = [&] { return describe(results, i); };
    const std::optional<std::int64_t>& axis = choice.axis.get();
    // A cell from outside is returned as itself, and keeps the axis that it came with.
    const FlatTrees::Slot* slot = results.variable_at(i);
    const bool is_old = slot != nullptr && !slot->is_new;
    if (!axis && !is_old && outputs.has_batch[i]) {
      fail<TransformError>("vmap: out_axes is none for ", name(),
                           ", but it depends on the example; give it an axis");
    }
    results.leaves.push_back(axis && !is_old ? placed(outputs, i, size, *axis, name)
                                             : outputs.values[i]);
  }

  CellValues writes = call.writes();
  const CellIndex index(arguments);
  for (std::size_t j = 0; j < writes.size(); ++j) {
    const std::size_t i = results.leaves.size() + j;
    const auto name = [&] { return describe(*writes[j].cell, {&arguments, &shared}); };
    const std::optional<std::size_t> leaf = index.leaf_of(*writes[j].cell);
    const std::optional<std::int64_t> axis = leaf ? axes[*leaf].axis.get() : std::nullopt;
    if (!axis && outputs.has_batch[i]) {
      fail<TransformError>("vmap: each example writes its own value to ", name(),
                           ", which all of them share; pass it as an argument that has an axis, "
                           "or return the value and reduce it outside");
    }
    writes[j].value = axis ? placed(outputs, i, size, *axis, name) : outputs.values[i];
  }
  commit(writes);
  return results;
}

}  // namespace tendril::detail
