#pragma once

#include <concepts>
#include <utility>

#include <tendril/detail/traced_call.hpp>

namespace tendril {

namespace detail {

FlatTrees call_rematerialised(FlatFunction function, const FlatTrees& arguments);

}  // namespace detail

/// `function`, for which a gradient keeps only the inputs and computes the rest again in the
/// backward pass. That replays a recording, so the function itself, its hooks and its writes to
/// Variables happen once. Tensors that it captures are differentiated as its arguments are.
template <class F>
  requires std::constructible_from<std::decay_t<F>, F>
[[nodiscard]] auto remat(F&& function) {
  return [held = detail::Held<F>{std::forward<F>(function)}]<class... Arguments>(
             Arguments&&... arguments) {
    using namespace detail;
    const auto call = trace_call<Tracing::plain, TreePositions<Arguments...>>(
        "remat", held.function, std::forward<Arguments>(arguments)...);
    return result_or_void(call_rematerialised(flattened(call), call.inputs())
                              .template rebuild<ResultOf<decltype(call)>>());
  };
}

}  // namespace tendril
