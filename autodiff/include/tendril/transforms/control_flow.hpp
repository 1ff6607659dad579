#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <optional>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>

#include <tendril/detail/axis_choice.hpp>
#include <tendril/detail/traced_call.hpp>
#include <tendril/ops/elementwise.hpp>
#include <tendril/state/flag.hpp>

// Where their values can be read these are plain loops and branches. Under jit and vmap, where C++
// cannot branch on a tensor, the functions are recorded once. Writes to Variables reach the caller
// only if the whole call succeeds.

namespace tendril {

/// The number of steps of a `scan` that has nothing to scan over.
struct Length {
  std::int64_t steps;
};

/// The number of steps of a `scan` that has nothing to slice.
constexpr Length length(Integer steps) { return {steps}; }

struct ScanOptions {
  /// Goes from the last slice to the first. Outputs stay in the order of the slices.
  bool reverse = false;
  /// The axis of `xs` to scan over: a number, `by_path` or `StateAxes`.
  detail::AxisChoice axes = 0;
};

struct WhileOptions {
  /// A test that is still true after so many steps is an IndexError.
  std::optional<std::int64_t> max_steps{};
};

/// What `branches` returns.
template <class... Functions>
struct Branches {
  std::tuple<Functions...> functions;
};

/// The functions that `switch_` chooses among.
template <class... Functions>
  requires(sizeof...(Functions) > 0)
Branches<std::decay_t<Functions>...> branches(Functions&&... functions) {
  return {{std::forward<Functions>(functions)...}};
}

namespace detail {

/// The branches are functions of the leaves of `operands`.
FlatTrees branch(const Tensor& predicate, FlatFunction on_true, FlatFunction on_false,
                 const FlatTrees& operands);

FlatTrees branch_by_index(Operand index, std::span<const FlatFunction> functions,
                          const FlatTrees& operands);

/// `arguments` are the carry and perhaps `xs`; the results are the carry and the outputs.
FlatTrees scan_flat(FlatFunction body, FlatTrees& arguments, std::optional<std::int64_t> length,
                    const ScanOptions& options);

FlatTrees run_while(FlatFunction test, FlatTrees& tested, FlatFunction body, FlatTrees& carry,
                    const WhileOptions& options);

/// A bound of `fori_loop` as a 0-d int64.
Tensor as_bound(Operand bound);

template <class T>
concept Predicate = std::same_as<T, Tensor> || std::same_as<T, bool> || std::same_as<T, Flag>;

template <Predicate T>
Tensor as_predicate(const T& predicate) {
  if constexpr (std::same_as<T, Tensor>) {
    return predicate;
  } else {
    return tensor(static_cast<bool>(predicate));
  }
}

/// A number that is the whole carry becomes a 0-d tensor.
template <class T>
decltype(auto) as_carry(const T& init) {
  if constexpr (Number<T>) {
    return tensor(init);
  } else {
    return (init);
  }
}

template <class Body, class Init, class... Xs>
auto scan_trees(Body& body, std::optional<std::int64_t> length, const ScanOptions& options,
                const Init& init, const Xs&... xs) {
  auto call =
      trace_call<Tracing::plain, std::index_sequence_for<Init, Xs...>>("scan", body, init, xs...);
  using Pair = ResultOf<decltype(call)>;
  static_assert(
      PairThatStartsWith<Pair, Rebuilt<Init>>,
      "scan: the body must return a pair of the next carry, which has the first one's type, and "
      "an output: write return std::pair(next, td::none), or use fori_loop");
  if constexpr (PairThatStartsWith<Pair, Rebuilt<Init>>) {
    const auto flat = [&call](Tensors leaves) {
      const auto [next, output] = call.consume(std::move(leaves));
      return flat_trees_of(next, output);
    };
    const FlatTrees results = scan_flat(flat, call.inputs(), length, options);
    Rebuilder rebuilder(results, results.leaves, Rebuilder::Cells::kept);
    return std::pair<Rebuilt<Init>, std::tuple_element_t<1, Pair>>{
        rebuilder.make<Rebuilt<Init>>(0), rebuilder.make<std::tuple_element_t<1, Pair>>(1)};
  } else {
    // So that no second error follows.
    return std::pair<Rebuilt<Init>, None>{call.inputs().template rebuild<Rebuilt<Init>>(), none};
  }
}

}  // namespace detail

/// `on_true(operands...)` if the predicate, a bool, a Flag or a tensor of one element, is true, and
/// otherwise `on_false(operands...)`. Under jit only that branch runs; under vmap each example gets
/// its own. Recorded branches that differ in structure, shape or dtype are an error naming the
/// path.
template <detail::Predicate P, class OnTrue, class OnFalse, class... Operands>
auto cond(const P& predicate, OnTrue&& on_true, OnFalse&& on_false, Operands&&... operands) {
  using namespace detail;
  using Trees = TreePositions<Operands...>;
  const auto first = trace_call<Tracing::plain, Trees>("cond", on_true, operands...);
  const auto second = trace_call<Tracing::plain, Trees>("cond", on_false, operands...);
  using Result = ResultOf<decltype(first)>;
  static_assert(std::same_as<Result, ResultOf<decltype(second)>>,
                "cond: the two branches must return the same type");
  return result_or_void(
      branch(as_predicate(predicate), flattened(first), flattened(second), first.inputs())
          .template rebuild<Result>());
}

/// The result of the branch at position `index`, called with `operands`. The index is an integer or
/// a tensor of one, and one that is out of range is an IndexError. Otherwise it works as `cond`
/// does.
template <class... Functions, class... Operands>
auto switch_(Operand index, const Branches<Functions...>& choices, Operands&&... operands) {
  using namespace detail;
  const auto choose = [&](const auto& first, const auto&... others) {
    using Result = ResultOf<decltype(first)>;
    static_assert((std::same_as<Result, ResultOf<decltype(others)>> && ...),
                  "switch_: all branches must return the same type");
    return branch_by_index(
               index,
               std::array{FlatFunction(flattened(first)), FlatFunction(flattened(others))...},
               first.inputs())
        .template rebuild<Result>();
  };
  const auto trace_all = [&](const Functions&... functions) {
    return choose(trace_call<Tracing::plain, TreePositions<Operands...>>("switch_", functions,
                                                                         operands...)...);
  };
  return result_or_void(std::apply(trace_all, choices.functions));
}

/// Calls `body(carry, x)` on each slice `x` of the tree `xs`, and gives the pair of the last carry
/// and the outputs, stacked along a new first axis. `body` returns the pair of the next carry and
/// an output. A carry that changes in structure, shape or dtype is an error naming the path.
template <class Body, tree::Tree Init, tree::Tree Xs>
  requires(!std::integral<Xs>)
[[nodiscard]] auto scan(Body&& body, const Init& init, const Xs& xs,
                        const ScanOptions& options = {}) {
  return detail::scan_trees(body, std::nullopt, options, detail::as_carry(init), xs);
}

/// The same with an axis, `none` or `carry` for each Variable and tensor of `xs`.
template <class Body, tree::Tree Init, tree::Tree Xs, std::same_as<StateAxes> Axes>
[[nodiscard]] auto scan(Body&& body, const Init& init, const Xs& xs, const Axes& axes) {
  return scan(body, init, xs, {.axes = axes});
}

/// The same for a number of steps. `body` takes the carry alone, or the carry and `none`.
template <class Body, tree::Tree Init>
[[nodiscard]] auto scan(Body&& body, const Init& init, const Length& length,
                        const ScanOptions& options = {}) {
  using Carried = detail::Primal<Init>;
  if constexpr (std::invocable<Body&, Carried&> || std::invocable<Body&, Carried>) {
    return detail::scan_trees(body, length.steps, options, detail::as_carry(init));
  } else {
    return detail::scan_trees(body, length.steps, options, detail::as_carry(init), none);
  }
}

template <class Body, tree::Tree Init, std::integral Steps>
[[nodiscard]] auto scan(Body&& body, const Init& init, const Steps& steps,
                        const ScanOptions& options = {}) {
  return scan(body, init, length(steps), options);
}

/// Replaces the carry with `body(carry)` for as long as `test(carry)` is true, and gives the last.
/// Under vmap each example stops on its own.
template <class Test, class Body, tree::Tree Init>
auto while_loop(Test&& test, Body&& body, const Init& init, const WhileOptions& options = {}) {
  using namespace detail;
  using Carried = Primal<Init>;
  const auto& first = as_carry(init);
  auto testing = trace_call<Tracing::plain, std::index_sequence<0>>("while_loop", test, first);
  auto going = trace_call<Tracing::plain, std::index_sequence<0>>("while_loop", body, first);
  static_assert(Predicate<ResultOf<decltype(testing)>>,
                "while_loop: the test must return a Tensor or a bool");
  static_assert(std::same_as<ResultOf<decltype(going)>, Carried>,
                "while_loop: the body must return the next carry, which has the first one's type");
  const auto flat_test = [&testing](const Tensors& leaves) {
    return flat_trees_of(as_predicate(testing(leaves)));
  };
  const auto flat_body = [&going](Tensors leaves) {
    return flat_trees_of(going.consume(std::move(leaves)));
  };
  return run_while(flat_test, testing.inputs(), flat_body, going.inputs(), options)
      .template rebuild<Carried>();
}

/// Replaces the carry with `body(i, carry)` for each `i` from `lower` up to `upper`, and gives the
/// last. The bounds are integers or 0-d integer tensors, and `i` is a 0-d int64 tensor.
template <class Body, tree::Tree Init>
auto fori_loop(Operand lower, Operand upper, Body&& body, const Init& init) {
  using Carried = detail::Primal<Init>;
  using State = std::tuple<Tensor, Carried>;
  const auto step = [&body](State state) {
    auto& [i, carry] = state;
    Tensor following = i + 1;
    if constexpr (std::invocable<Body&, const Tensor&, Carried>) {
      return State(std::move(following), body(std::as_const(i), std::move(carry)));
    } else {
      return State(std::move(following), body(std::as_const(i), carry));
    }
  };
  const Tensor first = detail::as_bound(lower);
  const Tensor end = detail::as_bound(upper);
  const auto& carry = detail::as_carry(init);
  if (lower.is_tensor() || upper.is_tensor()) {
    const auto test = [&end](const State& state) { return std::get<0>(state) < end; };
    return std::get<1>(while_loop(test, step, std::tie(first, carry)));
  }
  const auto steps = std::max<std::int64_t>(
      upper.number().as<std::int64_t>() - lower.number().as<std::int64_t>(), 0);
  const auto scanned = [&step](State state) { return std::pair(step(std::move(state)), none); };
  return std::get<1>(scan(scanned, std::tie(first, carry), length(steps)).first);
}

}  // namespace tendril
