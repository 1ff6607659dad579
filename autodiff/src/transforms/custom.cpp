// A function with a custom rule runs behind a fence, where nothing follows its derivative. Its
// results then pass through a primitive that is the identity and has the user's rule as its own.

#include <algorithm>

#include <tendril/transforms/custom.hpp>

#include "control/attached_rule.hpp"
#include "interpreters/differentiator.hpp"
#include "interpreters/forward.hpp"
#include "interpreters/recorder.hpp"
#include "program/replay.hpp"
#include "state/flat_call.hpp"

namespace tendril::detail {
namespace {

constexpr std::string_view kCustomVjp = "custom_vjp";
constexpr std::string_view kCustomJvp = "custom_jvp";

/// The user's rule as a map that checks what it returns against the trees `wanted`.
LinearMap checked_map(std::string_view op, std::string_view noun,
                      std::shared_ptr<const FlatRule> rule, const FlatTrees& saved,
                      const FlatTrees& given, const FlatTrees& wanted) {
  return [op, noun, rule = std::move(rule), kept = ArgumentScope::keep_all(),
          saved = without_leaves(saved), given = without_leaves(given),
          wanted = without_leaves(wanted), specs = specs_of(wanted.leaves)](
             const Tensors& saved_leaves, const Tensors& derivatives) {
    const FlatTrees found = rule->apply(saved, saved_leaves, given, derivatives);
    return with_zeros(matching_leaves(op, noun, found, wanted, specs), specs);
  };
}

/// The function's results. Those of the first tree, and what it writes, are constants to every
/// derivative.
FlatTrees run_fenced(std::string_view op, FlatFunction function, const FlatTrees& arguments,
                     const Tensors& leaves, Fence::Inside inside) {
  FlatTrees results;
  const FlatCall call(op, function, arguments, results);
  const Fence fence(op, leaves, inside);
  results.leaves = call(fence.arguments());
  for (Tensor& result : std::span(results.leaves).first(results.trees[0].structure.size())) {
    result = fence.let_out(result);
  }
  CellValues writes = call.writes();
  for (CellValue& each : writes) {
    each.value = fence.let_out(each.value);
  }
  commit(writes);
  return results;
}

/// Removes the second of two trees, and returns it as flat trees of its own.
FlatTrees split_off_second(FlatTrees& pair) {
  const auto first_leaf =
      pair.leaves.begin() + static_cast<std::ptrdiff_t>(pair.trees[1].first_leaf);
  FlatTrees second;
  second.leaves.assign(first_leaf, pair.leaves.end());
  second.end_tree(std::move(pair.trees[1].structure), FlatTrees::kResult);
  const auto first_slot = std::ranges::lower_bound(pair.variables, pair.trees[1].first_leaf, {},
                                                   &FlatTrees::Slot::leaf);
  for (const FlatTrees::Slot& slot : std::span(first_slot, pair.variables.end())) {
    const std::size_t leaf = slot.leaf - pair.trees[1].first_leaf;
    second.variables.push_back({leaf, leaf, slot.cell, true});
  }
  pair.variables.erase(first_slot, pair.variables.end());
  pair.leaves.erase(first_leaf, pair.leaves.end());
  pair.trees.pop_back();
  return second;
}

/// Whether the rule of a custom_jvp may be needed after its caller has returned, or where it cannot
/// reach what it captures. Inside a rule that is being recorded, only a derivative that is under
/// way counts, or a rule that calls its own function would never end.
bool needs_recording(const Tensors& arguments) {
  if (std::ranges::any_of(arguments, is_differentiated)) {
    return !runs_rules_at_once();
  }
  bool is_recorded = false;
  for (const Interpreter* level = thread_state().chain; level != nullptr; level = level->parent()) {
    if (&level->kind() == &kLinearizing) {
      return false;
    }
    is_recorded = is_recorded || dynamic_cast<const Recorder*>(level) != nullptr;
  }
  return is_recorded;
}

/// A derivative with the values that it is to be given.
struct RuleWithValues {
  LinearMaps maps;
  Tensors saved;
};

/// Runs `rule` now, while all that it captures exists, and records what it does with its tangents.
RuleWithValues linearized(const LinearMap& rule, const Tensors& arguments) {
  const Fence fence(kCustomJvp, arguments, Fence::Inside::saves_values);
  const Overlay overlay;
  Recorder recorder(kLinearizing, Recorder::Calls::dependent);
  const Tensors tangents = recorder.add_arguments(specs_of(arguments));
  const ChainScope scope(&recorder);
  Recording recording;
  try {
    recording = recorder.finish(rule(fence.arguments(), tangents));
    for (const Tensor& capture : recording.captures) {
      static_cast<void>(fence.let_out(capture));
    }
  } catch (const Error&) {
    // That is no fault unless a derivative is taken, nor in forward mode if it read a tangent.
    const auto refuse = [error = std::current_exception()](const Tensors&,
                                                           const Tensors&) -> Tensors {
      std::rethrow_exception(error);
    };
    return {{.forward = rule, .reverse = refuse}, arguments};
  }
  if (!overlay.writes().empty()) {
    // Its writes belong to each derivative that is taken.
    return {{.forward = rule}, arguments};
  }
  const ProgramPointer program = shared(std::move(recording.program));
  const auto forward = [program](const Tensors& saved, const Tensors& given) {
    return replay(*program, joined_lists(given, saved));
  };
  Traits traits = traits_of(*program);
  traits.reverse_has_effects |= traits.has_effects;
  return {{.forward = forward, .traits = traits}, std::move(recording.captures)};
}

}  // namespace

FlatTrees call_with_vjp(FlatFunction forward, const FlatTrees& arguments,
                        std::shared_ptr<const FlatRule> backward) {
  const Tensors leaves = settled_leaves(kCustomVjp, arguments);
  if (!may_differentiate()) {
    return call_plainly(kCustomVjp, forward, arguments);
  }
  FlatTrees results =
      run_fenced(kCustomVjp, forward, arguments, leaves, Fence::Inside::saves_values);
  const FlatTrees saved = split_off_second(results);
  LinearMap map = checked_map(kCustomVjp, "the rule's cotangent", std::move(backward), saved,
                              results, arguments);
  results.leaves =
      attach_rule(kCustomVjp, {.reverse = std::move(map)}, saved.leaves, results.leaves, leaves);
  return results;
}

FlatTrees call_with_jvp(FlatFunction function, const FlatTrees& arguments,
                        std::shared_ptr<const FlatRule> rule) {
  const Tensors leaves = settled_leaves(kCustomJvp, arguments);
  // A function that a rule applies to a tangent is linear, and is transposed as it stands. Going
  // through its own rule would never end if that is the rule that calls it.
  if (!may_differentiate() || std::ranges::any_of(leaves, is_probe)) {
    return call_plainly(kCustomJvp, function, arguments);
  }
  FlatTrees results = run_fenced(kCustomJvp, function, arguments, leaves, Fence::Inside::constant);
  LinearMap map =
      checked_map(kCustomJvp, "the rule's tangent", std::move(rule), arguments, arguments, results);
  auto [maps, saved] = needs_recording(leaves)
                           ? linearized(map, leaves)
                           : RuleWithValues{{.forward = std::move(map)}, leaves};
  results.leaves = attach_rule(kCustomJvp, std::move(maps), saved, results.leaves, leaves);
  return results;
}

}  // namespace tendril::detail
