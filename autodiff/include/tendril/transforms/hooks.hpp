#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tendril/detail/hook_site.hpp>
#include <tendril/detail/traced_call.hpp>

// A hook shows real values from inside any transform. Hooks fire in program order, once for each
// execution, whether or not their result is used. A callback runs on the calling thread, outside
// all transforms, and what it throws reaches the caller.

namespace tendril {

/// Returns `value`, and gives it to `callback` unless `with_hooks` has one for `name`. Under grad
/// that is the forward value; under vmap, the whole batch on axis 0.
template <tree::Tree T, detail::NotAName Callback>
T hook(T value, std::string_view name, Callback callback) {
  detail::fire(detail::make_hook("hook", value, name,
                                 detail::make_callback<detail::Rebuilt<T>>(std::move(callback))));
  return value;
}

template <tree::Tree T, detail::NotAName Callback>
T hook(T value, Callback callback) {
  return tendril::hook(std::move(value), {}, std::move(callback));
}

/// Does nothing unless `with_hooks` has a callback for `name`.
template <tree::Tree T>
T hook(T value, std::string_view name) {
  if (detail::may_fire(name)) {
    detail::fire(detail::make_hook("hook", value, name, {}));
  }
  return value;
}

/// A hook that prints `label` and the value on standard output.
template <tree::Tree T>
T inspect_value(T value, std::string_view label = {}) {
  detail::fire(detail::make_hook("inspect_value", value, {}, detail::printer(label)));
  return value;
}

/// Returns `value`, and hooks the cotangent of what it returns in each backward pass that reaches
/// it. Leaves that the pass does not reach are zeros.
template <tree::Tree T, detail::NotAName Callback>
auto hook_grad(const T& value, std::string_view name, Callback callback) {
  return detail::hooked_in_reverse(value, name,
                                   detail::make_callback<detail::Rebuilt<T>>(std::move(callback)));
}

template <tree::Tree T, detail::NotAName Callback>
auto hook_grad(const T& value, Callback callback) {
  return tendril::hook_grad(value, {}, std::move(callback));
}

template <tree::Tree T>
auto hook_grad(const T& value, std::string_view name) {
  return detail::hooked_in_reverse(value, name, {});
}

namespace detail {

struct HookOverride {
  std::string name;
  HookCallback callback;
};

/// The first with a name is the one that counts.
using HookOverrides = std::shared_ptr<const std::vector<HookOverride>>;

/// Throws ValueError for a name that is empty or comes twice.
HookOverrides checked_overrides(std::vector<HookOverride> overrides);

/// Puts callbacks before this thread's others until the end of the scope. They must outlive it.
class HookScope {
 public:
  explicit HookScope(const HookOverrides& given);
  HookScope(const HookScope&) = delete;
  HookScope& operator=(const HookScope&) = delete;
  ~HookScope();

  const HookOverrides& overrides;
  const HookScope* const outer;
  /// The tag of the interpreter that headed the chain when the scope began, or 0.
  const std::uint64_t opened_under;
};

template <class Result, class Parameter>
std::remove_cvref_t<Parameter> parameter_of(const std::function<Result(Parameter)>&);

template <class F>
concept HasOneParameter =
    requires(F function) { parameter_of(std::function(std::move(function))); };

}  // namespace detail

/// For `with_hooks`: the callback of the hooks called `name`. A generic callback needs the type of
/// their tree, as in `on<Tensor>("loss", [](const auto& seen) { ... })`.
template <class T = void, detail::NotAName Callback>
detail::HookOverride on(std::string_view name, Callback callback) {
  if constexpr (!std::is_void_v<T>) {
    return {std::string(name), detail::make_callback<std::remove_cvref_t<T>>(std::move(callback))};
  } else if constexpr (detail::HasOneParameter<Callback>) {
    using Seen = decltype(detail::parameter_of(std::function(std::move(callback))));
    return tendril::on<Seen>(name, std::move(callback));
  } else {
    static_assert(detail::HasOneParameter<Callback>,
                  "on: the callback must take one tree; for a generic one, write on<T>(...)");
    return {};
  }
}

/// `function`, with other callbacks for the hooks of those names during its calls and their
/// backward passes. jit does not record again for it. A name that is never reached is ignored; a
/// callback for another type than its hook's tree is a TransformError when that hook fires.
template <class F, std::same_as<detail::HookOverride>... Overrides>
  requires std::constructible_from<std::decay_t<F>, F>
[[nodiscard]] auto with_hooks(F&& function, Overrides... callbacks) {
  return [held = detail::Held<F>{std::forward<F>(function)},
          overrides = detail::checked_overrides({std::move(callbacks)...})]<class... Arguments>(
             Arguments&&... arguments) -> decltype(auto) {
    const detail::HookScope scope(overrides);
    return std::invoke(held.function, std::forward<Arguments>(arguments)...);
  };
}

}  // namespace tendril
