#pragma once

#include <utility>

#include <tendril/detail/traced_call.hpp>

namespace tendril {
namespace detail {

FlatTrees infer_results(FlatFunction function, const FlatTrees& arguments);

}  // namespace detail

/// What `function(arguments...)` would return, with tensors that have a shape, a dtype and a device
/// but no values. The function is called as under `jit`, so no op runs and no Variable changes.
/// Such a tensor can go to `zeros_like`, `eval_shape` and `pure_callback`; any other op is a
/// TransformError.
template <class F, class... Arguments>
[[nodiscard]] auto eval_shape(F&& function, Arguments&&... arguments) {
  using namespace detail;
  const auto call = trace_call<Tracing::plain, TreePositions<Arguments...>>(
      "eval_shape", function, std::forward<Arguments>(arguments)...);
  const FlatTrees results = infer_results(flattened(call), call.inputs());
  return results.rebuild<ResultOf<decltype(call)>>(0, results.leaves);
}

}  // namespace tendril
