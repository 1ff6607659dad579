#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <tuple>
#include <utility>

#include <tendril/detail/traced_call.hpp>

// A custom rule replaces a function's derivative under every transform: the other mode is its
// transpose, and higher derivatives differentiate the rule. A rule whose result has the wrong
// structure, shapes or dtypes is an error that names the path. So is a function or rule that
// captures a tensor being differentiated: pass it as an argument. The rule of a
// custom_vjp runs after the differentiated function has returned. It may refer to that function's
// arguments, as through `this`, but must capture its local variables by value.

namespace tendril {

namespace detail {

/// A user's rule, without its types.
class FlatRule {
 public:
  FlatRule() = default;
  FlatRule(const FlatRule&) = delete;
  FlatRule& operator=(const FlatRule&) = delete;
  virtual ~FlatRule() = default;

  /// The FlatTrees give the structures, and the lists the leaves.
  virtual FlatTrees apply(const FlatTrees& saved, const Tensors& saved_leaves,
                          const FlatTrees& given, const Tensors& given_leaves) const = 0;
};

/// `forward` gives the result and what is saved. `backward` gives a tree for each argument; one
/// whose `argument` is kResult stands for `none`.
FlatTrees call_with_vjp(FlatFunction forward, const FlatTrees& arguments,
                        std::shared_ptr<const FlatRule> backward);

/// `rule` gets the arguments as what is saved, and gives the result and its tangent.
FlatTrees call_with_jvp(FlatFunction function, const FlatTrees& arguments,
                        std::shared_ptr<const FlatRule> rule);

template <class T>
void add_cotangent(FlatTrees& flat, const T& cotangent) {
  if constexpr (std::same_as<T, None>) {
    flat.add(std::tuple());
  } else {
    flat.add(cotangent, static_cast<int>(flat.trees.size()));
  }
}

template <class Backward, class Result, class Saved, class... Arguments>
class BackwardRule final : public FlatRule {
 public:
  explicit BackwardRule(std::shared_ptr<Backward> backward) : backward_(std::move(backward)) {}

  FlatTrees apply(const FlatTrees& saved, const Tensors& saved_leaves, const FlatTrees& given,
                  const Tensors& given_leaves) const override {
    auto kept = saved.rebuild<Saved>(0, saved_leaves);
    auto cotangent = given.rebuild<Result>(0, given_leaves);
    const auto cotangents = (*backward_)(kept, cotangent);
    using Returned = std::remove_const_t<decltype(cotangents)>;
    FlatTrees flat;
    if constexpr (sizeof...(Arguments) == 1 &&
                  !(std::same_as<Returned, std::tuple<Arguments>> && ...)) {
      add_cotangent(flat, cotangents);
    } else {
      static_assert(TupleOf<Returned, sizeof...(Arguments)>,
                    "custom_vjp: backward must return a tuple with one cotangent, or none, for "
                    "each argument");
      std::apply([&](const auto&... each) { (add_cotangent(flat, each), ...); }, cotangents);
    }
    return flat;
  }

 private:
  std::shared_ptr<Backward> backward_;
};

template <class Rule, class... Arguments>
class TangentRule final : public FlatRule {
 public:
  explicit TangentRule(std::shared_ptr<Rule> rule) : rule_(std::move(rule)) {}

  FlatTrees apply(const FlatTrees& saved, const Tensors& saved_leaves, const FlatTrees& given,
                  const Tensors& given_leaves) const override {
    auto values = [&]<std::size_t... I>(std::index_sequence<I...> /*positions*/) {
      return std::tuple<Arguments..., Arguments...>{saved.rebuild<Arguments>(I, saved_leaves)...,
                                                    given.rebuild<Arguments>(I, given_leaves)...};
    }(std::index_sequence_for<Arguments...>());
    const auto pair = std::apply(*rule_, values);
    static_assert(TupleOf<std::remove_const_t<decltype(pair)>, 2>,
                  "custom_jvp: the rule must return a pair of the result and its tangent");
    return flat_trees_of(std::get<1>(pair));
  }

 private:
  std::shared_ptr<Rule> rule_;
};

}  // namespace detail

/// The function whose value is the first of the pair `forward(arguments...)`, and whose reverse
/// derivative is `backward(saved, cotangent)`, where `saved` is the second. For several arguments
/// `backward` returns a tuple; `none` stands for a cotangent of zeros.
template <class Forward, class Backward>
  requires std::constructible_from<std::decay_t<Forward>, Forward> &&
           std::constructible_from<std::decay_t<Backward>, Backward>
[[nodiscard]] auto custom_vjp(Forward&& forward, Backward&& backward) {
  return [held = detail::Held<Forward>{std::forward<Forward>(forward)},
          rule = std::make_shared<std::decay_t<Backward>>(std::forward<Backward>(
              backward))]<class... Arguments>(const Arguments&... arguments) {
    using namespace detail;
    const auto call = trace_call<Tracing::plain, std::index_sequence_for<Arguments...>>(
        "custom_vjp", held.function, arguments...);
    using Pair = ResultOf<decltype(call)>;
    static_assert(TupleOf<Pair, 2>,
                  "custom_vjp: forward must return a pair of the result and what backward needs");
    using Result = std::tuple_element_t<0, Pair>;
    using Rule = BackwardRule<std::decay_t<Backward>, Result, std::tuple_element_t<1, Pair>,
                              Rebuilt<Arguments>...>;
    const auto flat = [&call](const Tensors& leaves) {
      const auto [result, saved] = call(leaves);
      return flat_trees_of(result, saved);
    };
    return call_with_vjp(flat, call.inputs(), std::make_shared<Rule>(rule))
        .template rebuild<Result>();
  };
}

/// `function`, with `rule(arguments..., tangents...)` as its forward derivative. The rule returns
/// the pair of the result and its tangent, which must be linear in the tangents.
template <class F, class Rule>
  requires std::constructible_from<std::decay_t<F>, F> &&
           std::constructible_from<std::decay_t<Rule>, Rule>
[[nodiscard]] auto custom_jvp(F&& function, Rule&& rule) {
  return [held = detail::Held<F>{std::forward<F>(function)},
          shared = std::make_shared<std::decay_t<Rule>>(
              std::forward<Rule>(rule))]<class... Arguments>(const Arguments&... arguments) {
    using namespace detail;
    const auto call = trace_call<Tracing::plain, std::index_sequence_for<Arguments...>>(
        "custom_jvp", held.function, arguments...);
    using Flat = TangentRule<std::decay_t<Rule>, Rebuilt<Arguments>...>;
    return call_with_jvp(flattened(call), call.inputs(), std::make_shared<Flat>(shared))
        .template rebuild<ResultOf<decltype(call)>>();
  };
}

}  // namespace tendril
