#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>

#include <tendril/detail/axis_choice.hpp>
#include <tendril/detail/traced_call.hpp>
#include <tendril/state/flag.hpp>

// Where their values can be read these are plain loops and branches. Under jit and vmap, where C++
// cannot branch on a tensor, the functions are recorded once. Writes to Variables reach the caller
// only if the whole call succeeds.

namespace tendril {

/// The number of steps of a `scan` that has nothing to scan over.
struct Length {
  std::int64_t steps;
};

constexpr Length length(Integer steps) { return {steps}; }

struct ScanOptions {
  /// Goes from the last slice to the first. Outputs stay in the order of the slices.
  bool reverse = false;
  /// The axis of `xs` to scan over: a number, `by_path` or `StateAxes`.
  detail::AxisChoice axes = 0;
};

namespace detail {

/// The branches are functions of the leaves of `operands`.
Forest branch(const Tensor& predicate, FlatFunction on_true, FlatFunction on_false,
              const Forest& operands);

/// The inputs of a loop's function, which the loop gives other cells once the carry has them.
template <class Call>
  requires(!std::is_const_v<Call>)
Forest& loop_inputs(Call& call) {
  return const_cast<Forest&>(call.inputs());
}

/// `arguments` are the carry and perhaps `xs`; the results are the carry and the outputs.
Forest scan_forest(FlatFunction body, Forest& arguments, std::optional<std::int64_t> length,
                   const ScanOptions& options);

Forest repeat_while(FlatFunction test, Forest& tested, FlatFunction body, Forest& carry);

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
      "an output, which may be td::none");
  if constexpr (PairThatStartsWith<Pair, Rebuilt<Init>>) {
    const auto flat = [&call](const Tensors& leaves) {
      const auto [next, output] = call(leaves);
      return forest_of(next, output);
    };
    const Forest results = scan_forest(flat, loop_inputs(call), length, options);
    Rebuilder rebuilder(results, results.leaves, Rebuilder::Cells::kept);
    return std::pair<Rebuilt<Init>, std::tuple_element_t<1, Pair>>{
        rebuilder.make<Rebuilt<Init>>(0), rebuilder.make<std::tuple_element_t<1, Pair>>(1)};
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

/// Calls `body(carry, x)` on each slice `x` of the tree `xs`, and gives the pair of the last carry
/// and the outputs, stacked along a new first axis. `body` returns the pair of the next carry and
/// an output. A carry that changes in structure, shape or dtype is an error naming the path.
template <class Body, tree::Tree Init, tree::Tree Xs>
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

/// Replaces the carry with `body(carry)` for as long as `test(carry)` is true, and gives the last.
/// Under vmap each example stops on its own. Where the test cannot be read, under jit and vmap,
/// reverse mode is a TransformError.
template <class Test, class Body, tree::Tree Init>
auto while_loop(Test&& test, Body&& body, const Init& init) {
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
    return forest_of(as_predicate(testing(leaves)));
  };
  return repeat_while(flat_test, loop_inputs(testing), flattened(going), loop_inputs(going))
      .template rebuild<Carried>();
}

}  // namespace tendril
