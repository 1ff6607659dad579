#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include <tendril/detail/flat_trees.hpp>
#include <tendril/detail/held.hpp>
#include <tendril/detail/kept_arguments.hpp>
#include <tendril/state/filter.hpp>

namespace tendril::detail {

/// The type that a function sees for a differentiated argument.
template <class T>
using Primal = std::conditional_t<Number<std::remove_cvref_t<T>>, Tensor, Rebuilt<T>>;

template <class T>
constexpr void require_differentiable() {
  static_assert(!tree::detail::holds_bare_float<T>,
                "a bare float or double in a differentiated tree would pass for its own "
                "derivative. Declare it Tensor to differentiate it, or Static to hold it fixed");
}

template <class... Leaf>
constexpr bool are_tensors(tree::detail::List<Leaf...> /*types*/) {
  return (std::is_same_v<Leaf, Tensor> && ...);
}

/// A tree that has no leaves of other types, such as raw arrays.
template <class T>
concept TensorTree =
    tree::Tree<T> && are_tensors(tree::detail::LeafTypes<T, tree::DeclaredLeaves>());

/// The positions that a transform was given, or else the first.
template <std::size_t... I>
using Positions =
    std::conditional_t<sizeof...(I) == 0, std::index_sequence<0>, std::index_sequence<I...>>;

template <std::size_t... A, std::size_t... B>
std::index_sequence<A..., B...> operator+(std::index_sequence<A...>, std::index_sequence<B...>);

template <class... Arguments, std::size_t... J>
auto tree_positions(std::index_sequence<J...>) -> decltype((
    std::index_sequence<>() + ... +
    std::conditional_t<tree::Tree<Arguments>, std::index_sequence<J>, std::index_sequence<>>()));

/// The positions of the arguments that are trees.
template <class... Arguments>
using TreePositions =
    decltype(tree_positions<Arguments...>(std::index_sequence_for<Arguments...>()));

/// One value, or a tuple of several.
template <class... T>
using OneOrTuple = std::conditional_t<sizeof...(T) == 1, std::tuple_element_t<0, std::tuple<T...>>,
                                      std::tuple<T...>>;

template <class T, std::size_t Count>
concept TupleOf = requires { requires std::tuple_size<T>::value == Count; };

template <class T, class First>
concept PairThatStartsWith = TupleOf<T, 2> && std::is_same_v<std::tuple_element_t<0, T>, First>;

/// The trees of `flat`, which have the types `T`, made with `leaves`.
template <class... T>
OneOrTuple<T...> rebuild_all(const FlatTrees& flat, const Tensors& leaves) {
  std::size_t next = 0;
  Rebuilder rebuilder(flat, leaves, Rebuilder::Cells::fresh);
  return OneOrTuple<T...>{rebuilder.make<T>(std::exchange(next, next + 1))...};
}

/// The result of a function that returns void.
struct NoResult {};

template <std::invocable F>
auto result_or_none(const F& function) {
  if constexpr (std::is_void_v<decltype(function())>) {
    function();
    return NoResult();
  } else {
    return function();
  }
}

template <class T>
auto result_or_void(T result) {
  if constexpr (!std::is_same_v<T, NoResult>) {
    return result;
  }
}

/// Freezes the leaves that `filter` does not choose or, without one, the Variables that are not
/// Params. Throws TransformError if a cell is differentiated at one place and not at another, in
/// `primals` or in `others`.
void choose_differentiated(std::string_view op, FlatTrees& primals, const Filter* filter,
                           const FlatTrees& others);

/// A result such as `std::tie(b, a)` refers to traced arguments, which end with the call.
template <class T>
auto without_references(T result) {
  if constexpr (std::is_same_v<T, Rebuilt<T>>) {
    return result;
  } else {
    return flat_trees_of(result).template rebuild<Rebuilt<T>>();
  }
}

enum class Tracing { differentiating, plain };

template <Tracing Mode, class Chosen, class F, class... Arguments>
class TracedCall;

/// A call of `F`, seen as a function of the leaves of the arguments at positions `I`. The other
/// arguments are passed on as they came.
template <Tracing Mode, std::size_t... I, class F, class... Arguments>
class TracedCall<Mode, std::index_sequence<I...>, F, Arguments...> {
  static_assert(((I < sizeof...(Arguments)) && ...),
                "the transform names an argument position that the call does not have");

  // A refused call goes on with a Tensor for what is missing, so that no second error follows.
  template <std::size_t J>
  using Argument = std::tuple_element_t<(J < sizeof...(Arguments) ? J : sizeof...(Arguments)),
                                        std::tuple<Arguments&&..., Tensor>>;

  template <std::size_t J>
  using Traced = std::conditional_t<Mode == Tracing::differentiating, Primal<Argument<J>>,
                                    Rebuilt<Argument<J>>>;

  template <std::size_t J>
  static constexpr std::size_t kTimesChosen = ((I == J ? 1 : 0) + ... + 0);

  static_assert(((kTimesChosen<I> == 1) && ...), "the transform names an argument position twice");

  static constexpr bool kCanTrace = Mode == Tracing::plain || (TensorTree<Traced<I>> && ...);

  using TracedTuple = std::tuple<Traced<I>...>;
  using All = std::index_sequence_for<Arguments...>;

  struct RebuiltArguments {
    explicit RebuiltArguments([[maybe_unused]] Rebuilder&& rebuilder,
                              [[maybe_unused]] std::size_t next = 0)
        : traced{rebuilder.make<Traced<I>>(std::exchange(next, next + 1))...} {}

    TracedTuple traced;
  };

  template <std::size_t J, bool kAsLvalue>
  static auto passed() {
    if constexpr (kTimesChosen<J> == 0) {
      return std::type_identity<Argument<J>>();
    } else {
      return std::type_identity<std::conditional_t<kAsLvalue, Traced<J>&, Traced<J>&&>>();
    }
  }

  template <bool kAsLvalues, std::size_t... J>
  static auto invocable_with(std::index_sequence<J...>)
      -> std::is_invocable<F&, typename decltype(passed<J, kAsLvalues>())::type...>;

  /// Lvalues do not suit a function that takes an rvalue reference, or a move-only tree by value.
  template <bool kAsLvalues>
  using Takes = decltype(invocable_with<kAsLvalues>(All()));

  template <std::size_t J, class Tuple>
  decltype(auto) pick(Tuple&& traced) const {
    if constexpr (kTimesChosen<J> == 0) {
      return static_cast<Argument<J>>(std::get<J>(arguments_));
    } else {
      constexpr std::size_t kSlot = [] {
        std::size_t slot = 0;
        static_cast<void>(((I == J || (++slot, false)) || ...));
        return slot;
      }();
      return std::get<kSlot>(std::forward<Tuple>(traced));
    }
  }

  template <class Tuple, std::size_t... J>
  auto invoke([[maybe_unused]] Tuple&& traced, std::index_sequence<J...> /*all*/) const {
    // NOLINTBEGIN(bugprone-use-after-move): each argument takes only its own element.
    if constexpr (std::is_member_pointer_v<F>) {
      return std::apply(function_, std::forward_as_tuple(pick<J>(std::forward<Tuple>(traced))...));
    } else {
      return function_(pick<J>(std::forward<Tuple>(traced))...);
    }
    // NOLINTEND(bugprone-use-after-move)
  }

  std::shared_ptr<RebuiltArguments> rebuild_arguments(const Tensors& leaves) const {
    if constexpr (!kCanTrace) {
      return nullptr;
    } else {
      return std::allocate_shared<RebuiltArguments>(
          PoolAllocator<RebuiltArguments>(), Rebuilder(inputs_, leaves, Rebuilder::Cells::traced));
    }
  }

  template <std::size_t J>
  void add_input() {
    if constexpr (J >= sizeof...(Arguments) || !kCanTrace) {
      return;
    } else if constexpr (Mode == Tracing::differentiating) {
      require_differentiable<Traced<J>>();
      inputs_.add_lifted(std::get<J>(arguments_), J);
    } else {
      inputs_.add(std::get<J>(arguments_), J);
    }
  }

  template <std::size_t J>
  void add_other() {
    if constexpr (kTimesChosen<J> == 0) {
      if constexpr (HoldsVariable<Argument<J>> && tree::Tree<Argument<J>>) {
        others_.add(std::get<J>(arguments_), J);
        require_tied(op_, others_);
      }
    }
  }

 public:
  /// `filter` chooses what is differentiated, and may be null.
  TracedCall(std::string_view op, const Filter* filter, F& function, Arguments&&... arguments)
      : op_(op), function_(function), arguments_(std::forward<Arguments>(arguments)...) {
    static_assert(
        kCanTrace,
        "a differentiated tree holds something other than a Tensor, such as an Eigen "
        "matrix. Declare that member Tensor to differentiate it, or Static to hold it fixed; "
        "for a class of your own, list its members with TENDRIL_FIELDS");
    if constexpr (!Takes<true>::value) {
      static_assert(Takes<false>::value,
                    "the transformed function cannot be called with these arguments");
    }
    (add_input<I>(), ...);
    [&]<std::size_t... J>(std::index_sequence<J...> /*all*/) {
      (this->template add_other<J>(), ...);
    }(std::index_sequence_for<Arguments...>());
    if (!inputs_.variables.empty() || filter != nullptr) {
      require_tied(op, inputs_);
      if constexpr (Mode == Tracing::differentiating) {
        choose_differentiated(op, inputs_, filter, others_);
      }
    }
  }

  const FlatTrees& inputs() const { return inputs_; }
  FlatTrees& inputs() { return inputs_; }

  /// Those of the other arguments that hold Variables.
  const FlatTrees& others() const { return others_; }

  /// The function's result for these leaves in place of the chosen arguments' own. Their
  /// Variables keep their cells.
  auto operator()(const Tensors& leaves) const {
    auto rebuilt = rebuild_arguments(leaves);
    TracedTuple& traced = rebuilt->traced;
    const ArgumentScope scope(std::move(rebuilt));
    if constexpr (Takes<true>::value && kCanTrace) {
      auto result = result_or_none([&] { return invoke(traced, All()); });
      const FlatTrees after =
          std::apply([](const auto&... each) { return flat_trees_of(each...); }, traced);
      require_unchanged(op_, inputs_, leaves, after);
      return without_references(std::move(result));
    } else if constexpr (Takes<false>::value) {
      return without_references(result_or_none([&] { return invoke(std::move(traced), All()); }));
    } else {
      return Tensor();
    }
  }

  /// The same for a step of a loop. A function that takes its carry by value gets the only
  /// reference to it, and can update it in place.
  auto consume(Tensors leaves) const {
    if constexpr (Takes<false>::value) {
      auto rebuilt = rebuild_arguments(leaves);
      leaves.clear();
      TracedTuple& traced = rebuilt->traced;
      const ArgumentScope scope(std::move(rebuilt));
      return without_references(result_or_none([&] { return invoke(std::move(traced), All()); }));
    } else {
      return (*this)(leaves);
    }
  }

  /// The chosen argument, or a tuple of them, with these leaves.
  auto like_inputs(const Tensors& leaves) const {
    if constexpr (kCanTrace) {
      return rebuild_all<Traced<I>...>(inputs_, leaves);
    } else {
      return std::optional<OneOrTuple<Traced<I>...>>().value();
    }
  }

 private:
  std::string_view op_;
  F& function_;
  std::tuple<Arguments&&...> arguments_;
  FlatTrees inputs_;
  FlatTrees others_;
};

template <Tracing Mode, class Chosen, class F, class... Arguments>
TracedCall<Mode, Chosen, F, Arguments...> trace_call(std::string_view op, F& function,
                                                     Arguments&&... arguments) {
  return {op, nullptr, function, std::forward<Arguments>(arguments)...};
}

/// A call that differentiates all of its arguments.
template <class F, class... Primals>
auto trace_primals(std::string_view op, F& function, const Primals&... primals) {
  return trace_call<Tracing::differentiating, std::index_sequence_for<Primals...>>(op, function,
                                                                                   primals...);
}

template <class Call>
using ResultOf = Rebuilt<std::invoke_result_t<Call&, const Tensors&>>;

/// A call whose result is one tree, as a FlatFunction.
template <std::invocable<const Tensors&> Call>
auto flattened(const Call& call) {
  return [&call](const Tensors& leaves) { return flat_trees_of(call(leaves)); };
}

}  // namespace tendril::detail
