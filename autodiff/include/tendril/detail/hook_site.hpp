#pragma once

#include <concepts>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <typeinfo>
#include <utility>

#include <tendril/detail/flat_trees.hpp>
#include <tendril/detail/kept_arguments.hpp>

// The untyped form in which hooks and their callbacks reach the compiled code.

namespace tendril::detail {

/// A function of one type of tree. Copies share the function. The default one is empty.
struct HookCallback {
  std::shared_ptr<void> function{};
  const std::type_info* type = nullptr;
  void (*call)(void* function, const tree::Structure& structure, const Tensors& leaves) = nullptr;
};

/// One call of `hook` or its relatives, apart from the leaves.
struct HookSite {
  std::string name;
  HookCallback callback;
  tree::Structure structure;
  const std::type_info* type;
  ArgumentScope::Kept arguments{};
};

/// A hook that has its leaves and has not fired.
struct PendingHook {
  std::shared_ptr<const HookSite> site;
  Tensors leaves;
};

/// What stands where a callback may, and is not a name.
template <class F>
concept NotAName = !std::convertible_to<F, std::string_view>;

[[noreturn]] void throw_null_callback();

template <class T, class F>
HookCallback make_callback(F function) {
  static_assert(std::invocable<F&, const T&>,
                "hook: the callback must take the hooked tree, as `const T&` or by value");
  if constexpr (std::is_pointer_v<F>) {
    if (function == nullptr) {
      throw_null_callback();
    }
  }
  const auto call = [](void* erased, const tree::Structure& structure, const Tensors& leaves) {
    if constexpr (std::invocable<F&, const T&>) {
      const T seen = tree::detail::build<T, tree::DeclaredLeaves, const Tensor&>(
          structure, leaves.data(), leaves.size());
      static_cast<void>((*static_cast<F*>(erased))(seen));
    }
  };
  return {std::make_shared<F>(std::move(function)), &typeid(T), call};
}

/// Throws ValueError in the name of `op`, with the path, for a leaf without a value.
PendingHook pending_hook(std::string_view op, HookSite site, Tensors leaves);

template <class T>
PendingHook make_hook(std::string_view op, const T& tree, std::string_view name,
                      HookCallback callback) {
  auto flat = tree::flatten<Tensor>(tree);
  return pending_hook(
      op, {std::string(name), std::move(callback), std::move(flat.definition), &typeid(Rebuilt<T>)},
      {flat.leaves.begin(), flat.leaves.end()});
}

/// Whether a hook that has this name and no callback may fire, now or from a recording.
bool may_fire(std::string_view name);

void fire(const PendingHook& hook);

/// The leaves again, as tensors whose cotangents fire the hook.
Tensors fire_in_reverse(const PendingHook& hook);

template <class T>
Rebuilt<T> hooked_in_reverse(const T& tree, std::string_view name, HookCallback callback) {
  const PendingHook hook = make_hook("hook_grad", tree, name, std::move(callback));
  const Tensors leaves = fire_in_reverse(hook);
  return tree::detail::build<Rebuilt<T>, tree::DeclaredLeaves, const Tensor&>(
      hook.site->structure, leaves.data(), leaves.size());
}

/// The callback that prints a tree of any type after `label`.
HookCallback printer(std::string_view label);

}  // namespace tendril::detail
