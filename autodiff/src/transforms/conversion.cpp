#include "transforms/conversion.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "core/tracer.hpp"
#include "interpreters/recorder.hpp"
#include "program/replay.hpp"
#include "state/flat_call.hpp"
#include "transforms/agreement.hpp"

namespace tendril::detail {
namespace {

constexpr TracerKind kAnywhere{
    .transform = "closure_convert",
    .has_real_value = false,
    .remedy = "branch with cond or where, or use closure_at for derivatives at one point",
};
constexpr TracerKind kHere{
    .transform = "closure_at", .has_real_value = true, .ends_with_call = true};

}  // namespace

Conversion convert(std::string_view op, FlatFunction function, const FlatTrees& arguments,
                   Reading reading) {
  const Tensors leaves = settled_leaves(op, arguments);
  const auto record_as = [&](const TracerKind& kind) {
    FlatTrees results;
    const FlatCall call(op, function, arguments, results);
    Recorder recorder(kind);
    Tensors traced = kind.has_real_value ? recorder.add_arguments(leaves)
                                         : recorder.add_arguments(specs_of(leaves));
    const ChainScope scope(&recorder);
    auto [program, captures] = recorder.finish(call(std::move(traced)));
    if (reading == Reading::refused && !call.writes().empty()) {
      fail<TransformError>(op, ": the function writes to ",
                           describe(*call.writes()[0].cell, {&arguments}),
                           "; return the new value instead");
    }
    return Conversion{shared(std::move(program)), std::move(captures),
                      without_leaves(std::move(results)), !kind.has_real_value};
  };
  try {
    return record_as(kAnywhere);
  } catch (const TransformError&) {
    if (reading == Reading::refused) {
      throw;
    }
  }
  return record_as(kHere);
}

FlatClosure convert_closure(std::string_view op, FlatFunction function, const FlatTrees& arguments,
                            Reading reading) {
  Conversion found = convert(op, function, arguments, reading);
  const auto run = [op, program = found.program, results = found.results,
                    like = without_leaves(arguments), count = found.captures.size()](
                       const FlatTrees& given, const std::vector<Tensor>& captures) {
    const Specs recorded = program->specs_of(program->inputs);
    for (std::size_t i = 0; i < like.trees.size(); ++i) {
      require_alike(op, {given, i, specs_of(given.leaves), "the argument"},
                    {like, i, recorded, "the recorded one"});
    }
    if (!std::ranges::equal(captures, std::span(recorded).last(count), has_spec)) {
      fail<ShapeError>(
          op, ": the captures must have the number, shapes and dtypes of the recorded ones");
    }
    FlatTrees found = results;
    found.leaves =
        replay(*program, joined_lists(given.leaves, Tensors(captures.begin(), captures.end())));
    return found;
  };
  return {run, {found.captures.begin(), found.captures.end()}, found.holds_everywhere};
}

}  // namespace tendril::detail
