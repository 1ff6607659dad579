#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <tuple>
#include <utility>

#include <tendril/detail/traced_call.hpp>

namespace tendril {
namespace detail {

/// From the structure of the arguments, and their leaves, to the result.
using HostFunction = std::function<FlatTrees(const FlatTrees& arguments, const Tensors& leaves)>;

Tensors call_host(HostFunction function, const FlatTrees& like, const FlatTrees& arguments);

}  // namespace detail

/// `function(arguments...)`, called with real values whenever the program runs, also under `jit`
/// and `vmap`. So it may read them, and pass them to code that knows nothing of Tendril. Its result
/// must have the structure, shapes and dtypes of `like`, or the call is an error naming the path.
///
/// The function is copied, and must have no effects: a call may be dropped, merged or repeated.
/// Under `vmap` it is called for each example. It has no derivative, unless `custom_jvp` or
/// `custom_vjp` gives it one.
template <class F, tree::Tree Like, tree::Tree... Arguments>
  requires std::invocable<std::decay_t<F>&, detail::Rebuilt<Arguments>...>
[[nodiscard]] detail::Rebuilt<Like> pure_callback(F&& function, const Like& like,
                                                  const Arguments&... arguments) {
  using namespace detail;
  static_assert(std::same_as<Rebuilt<std::invoke_result_t<std::decay_t<F>&, Rebuilt<Arguments>...>>,
                             Rebuilt<Like>>,
                "pure_callback: the function must return the type of `like`");
  auto host = [kept = std::make_shared<std::decay_t<F>>(std::forward<F>(function))](
                  const FlatTrees& structure, const Tensors& leaves) {
    [[maybe_unused]] std::size_t next = 0;
    [[maybe_unused]] Rebuilder rebuilder(structure, leaves, Rebuilder::Cells::fresh);
    return flat_trees_of(std::apply(
        *kept, std::tuple<Rebuilt<Arguments>...>{
                   rebuilder.make<Rebuilt<Arguments>>(std::exchange(next, next + 1))...}));
  };
  FlatTrees given;
  (given.add(arguments, static_cast<int>(given.trees.size())), ...);
  const FlatTrees wanted = flat_trees_of(like);
  return wanted.rebuild<Rebuilt<Like>>(0, call_host(std::move(host), wanted, given));
}

}  // namespace tendril
