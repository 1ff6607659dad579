#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <tendril/detail/comparable.hpp>
#include <tendril/detail/fixed_trees.hpp>
#include <tendril/detail/traced_call.hpp>

namespace tendril {

struct JitOptions {
  /// How many recordings are kept. The one that has gone unused for longest makes room.
  std::size_t capacity = 64;
};

namespace detail {

/// The recordings of one function.
class JitCache {
 public:
  struct Results {
    /// Without leaves.
    std::shared_ptr<const FlatTrees> flat;
    Tensors leaves;
  };

  explicit JitCache(const JitOptions& options);
  JitCache(const JitCache&) = delete;
  JitCache& operator=(const JitCache&) = delete;
  ~JitCache();

  /// It takes the leaves of `arguments` away.
  Results call(FlatFunction function, FlatTrees& arguments);

  /// The same for fixed trees, if the last recording serves them and is one kernel. Otherwise, or
  /// if a check fails, it returns false and has had no effect.
  using Types = std::span<const tree::detail::NodeType* const>;
  bool call_directly(Types types, std::span<const Tensor* const> leaves, std::span<Tensor> results);

  std::string program(FlatFunction function, const FlatTrees& arguments);
  std::size_t size() const;
  void clear();

 private:
  class Entries;

  std::unique_ptr<Entries> entries_;
};

/// An argument as jit keeps it: text that is only pointed to is copied.
template <class T>
decltype(auto) kept(T&& argument) {
  if constexpr (borrows_text<std::decay_t<T>>) {
    return std::basic_string(argument);
  } else {
    return std::forward<T>(argument);
  }
}

/// Empties an argument that is an rvalue, so that the program may write over its tensors.
template <class T>
void give_up([[maybe_unused]] T& argument) {
  if constexpr (std::is_nothrow_move_constructible_v<T> && std::is_same_v<T, Rebuilt<T>>) {
    if constexpr (!HoldsVariable<T>) {
      [[maybe_unused]] const T taken = std::move(argument);
    }
  }
}

}  // namespace detail

/// What `jit` returns. Copies share the function and its recordings, and threads may call them at
/// once.
template <class F>
class Jitted {
 public:
  template <class Function>
  Jitted(Function&& function, const JitOptions& options)
      : shared_(new Shared(std::forward<Function>(function), options)) {}

  // A move copies, so that there is never one without a function.
  Jitted(const Jitted&) = default;
  Jitted& operator=(const Jitted&) = default;

  template <class... Arguments>
  auto operator()(Arguments&&... arguments) const {
    return run(detail::kept(std::forward<Arguments>(arguments))...);
  }

  /// The optimised program for these arguments, one step a line. It is recorded if need be, but not
  /// run.
  template <class... Arguments>
  std::string program(Arguments&&... arguments) const {
    return print(detail::kept(std::forward<Arguments>(arguments))...);
  }

  /// How many recordings are kept now.
  std::size_t cache_size() const { return shared_->cache.size(); }

  /// Drops the recordings, so that the next call sees the function's captures as they then are.
  void clear_cache() const { shared_->cache.clear(); }

 private:
  struct Shared {
    template <class Function>
    Shared(Function&& given, const JitOptions& options, const detail::FollowFlags& /*scope*/ = {})
        : function(std::forward<Function>(given)), cache(options) {}

    F function;
    detail::JitCache cache;
  };

  template <class... Arguments>
  auto prepare(Arguments&&... arguments) const {
    static_assert(
        (detail::require_comparable(tree::detail::Reachable<Arguments, tree::DeclaredLeaves>()) &&
         ...));
    return detail::trace_call<detail::Tracing::plain, std::index_sequence_for<Arguments...>>(
        "jit", shared_->function, std::forward<Arguments>(arguments)...);
  }

  template <class... Arguments>
  auto run(Arguments&&... arguments) const {
    using namespace detail;
    using Result = ResultOf<decltype(prepare(std::forward<Arguments>(arguments)...))>;
    if constexpr ((FixedTree<Result> && ... && FixedTree<Arguments>)) {
      static constexpr std::array<const tree::detail::NodeType*, sizeof...(Arguments)> kTypes{
          &tree::detail::Descriptor<tree::detail::Owned<Arguments>, tree::DeclaredLeaves>::type...};
      std::array<Tensor, kLeafCount<Result>> leaves;
      if (shared_->cache.call_directly(kTypes, leaf_addresses(arguments...), leaves)) {
        return from_leaves<Result>(leaves);
      }
    }
    auto call = prepare(std::forward<Arguments>(arguments)...);
    (give_up<Arguments>(arguments), ...);  // NOLINT(bugprone-use-after-move): `prepare` copies.
    (require_all_listed(tree::detail::Reachable<Arguments, tree::DeclaredLeaves>()), ...);
    const JitCache::Results results = shared_->cache.call(flattened(call), call.inputs());
    return result_or_void(
        Rebuilder(*results.flat, results.leaves, Rebuilder::Cells::kept).make<Result>(0));
  }

  template <class... Arguments>
  std::string print(Arguments&&... arguments) const {
    const auto call = prepare(std::forward<Arguments>(arguments)...);
    return shared_->cache.program(detail::flattened(call), call.inputs());
  }

  std::shared_ptr<Shared> shared_;
};

/// `function`, recorded once for each signature and then replayed as an optimised program. The
/// signature is the arguments' structure, static data, sharing, shapes, dtypes and devices.
/// A call sees the current value of each Variable, Flag, Tensor and Static that the function
/// captures, but a plain C++ number as it was when it was recorded. Reading a traced value is a
/// TransformError. The memory of an argument that is an rvalue may be reused for the results.
template <class F>
  requires std::constructible_from<std::decay_t<F>, F>
[[nodiscard]] Jitted<std::decay_t<F>> jit(F&& function, const JitOptions& options = {}) {
  return {std::forward<F>(function), options};
}

}  // namespace tendril
