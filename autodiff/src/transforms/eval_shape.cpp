#include <tendril/detail/placeholder.hpp>
#include <tendril/transforms/eval_shape.hpp>

#include "core/tracer.hpp"
#include "interpreters/optimism.hpp"
#include "interpreters/recorder.hpp"
#include "transforms/closure.hpp"

namespace tendril::detail {
namespace {

constexpr TracerKind kEvalShape{
    .transform = "eval_shape",
    .has_real_value = false,
    .remedy = "only shapes and dtypes are known there, so branch with cond or where",
};

constexpr TracerKind kPlaceholder{
    .transform = kEvalShape.transform,
    .has_real_value = false,
    .remedy = "ask for its shape or dtype, or make a tensor like it with zeros_like",
    .is_placeholder = true,
};

}  // namespace

Tensor placeholder(const TracerKind& kind, const backend::Spec& spec) {
  return Recorder(kind).add_arguments(Specs{spec}).front();
}

bool is_placeholder(const TracerKind& kind, const Tensor& tensor) {
  return is_tracer(tensor) && tracer_of(tensor).kind == &kind;
}

FlatTrees infer_results(FlatFunction function, const FlatTrees& arguments) {
  Guards guards;
  bool has_checks = false;
  const OutlookScope outlook(Outlook::optimistic, has_checks);
  const Closure closure(kEvalShape, function, arguments,
                        declared_specs(kEvalShape.transform, arguments), &guards);
  closure.undo_assignments();
  // The shapes hold only as long as what the function has looked at.
  guards.pass_outwards();
  FlatTrees results = closure.results();
  results.marked.clear();
  results.leaves = Recorder(kPlaceholder).add_arguments(closure.result_specs());
  for (std::size_t i = 0; i < results.leaves.size(); ++i) {
    if (has_spec(vacancy(), closure.result_specs()[i])) {
      results.leaves[i] = vacancy();
    }
  }
  return results;
}

}  // namespace tendril::detail
