#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <tendril/detail/axis_choice.hpp>
#include <tendril/detail/traced_call.hpp>

namespace tendril {

namespace detail {

/// The types tell, at compile time, which arguments are `none` and so need not be trees.
template <class... Choices>
struct InAxes {
  std::array<AxisChoice, sizeof...(Choices)> choices;
};

template <std::size_t Count>
struct OutAxes {
  std::array<AxisChoice, Count> choices;
};

/// `in_axes` is indexed by argument and `out_axes` by result, unless there is only one. `shared`
/// holds the Variables of the arguments that are not mapped.
FlatTrees map_over_batch(FlatFunction function, const FlatTrees& arguments, const FlatTrees& shared,
                         std::span<const AxisChoice> in_axes, std::span<const AxisChoice> out_axes);

template <class... Choices, std::size_t... J>
auto mapped_positions(const InAxes<Choices...>&, std::index_sequence<J...>) -> decltype((
    std::index_sequence<>() + ... +
    std::conditional_t<
        std::same_as<std::tuple_element_t<sizeof...(Choices) == 1 ? 0 : J, std::tuple<Choices...>>,
                     None>,
        std::index_sequence<>, std::index_sequence<J>>()));

template <class Call, std::size_t... Part>
auto map_call(const Call& call, std::span<const AxisChoice> in_axes,
              std::span<const AxisChoice> out_axes, std::index_sequence<Part...> /*parts*/) {
  using Result = ResultOf<Call>;
  if constexpr (sizeof...(Part) == 1) {
    return map_over_batch(flattened(call), call.inputs(), call.others(), in_axes, out_axes)
        .template rebuild<Result>();
  } else {
    static_assert(
        TupleOf<Result, sizeof...(Part)>,
        "vmap: several out_axes need a result that is a pair or tuple with as many parts");
    const auto flat = [&call](const Tensors& leaves) {
      const auto result = call(leaves);
      return flat_trees_of(std::get<Part>(result)...);
    };
    const FlatTrees results = map_over_batch(flat, call.inputs(), call.others(), in_axes, out_axes);
    Rebuilder rebuilder(results, results.leaves, Rebuilder::Cells::kept);
    return Result{rebuilder.make<std::tuple_element_t<Part, Result>>(Part)...};
  }
}

}  // namespace detail

/// Axes for the leaves of one tree, in `in_axes` or `out_axes`. The first path that matches a leaf
/// wins, and the other leaves get `otherwise`. A path that matches no leaf is an error.
inline detail::AxisChoice by_path(std::vector<PathAxis> axes, OptionalInteger otherwise = none) {
  return {std::move(axes), otherwise};
}

/// For each argument, or once for all: the axis that holds the batch, `none`, `by_path` or
/// `StateAxes`.
template <std::convertible_to<detail::AxisChoice>... Choices>
  requires(sizeof...(Choices) > 0)
detail::InAxes<Choices...> in_axes(Choices... choices) {
  return {{std::move(choices)...}};
}

/// For the result, or for each part of a pair or tuple: where the batch axis goes. `none` is for a
/// result that is the same for all examples.
template <std::convertible_to<detail::AxisChoice>... Choices>
  requires(sizeof...(Choices) > 0)
detail::OutAxes<sizeof...(Choices)> out_axes(Choices... choices) {
  return {{std::move(choices)...}};
}

/// The function that applies `function` to every example of a batch at once, with vectorised ops.
/// Throws ShapeError if batch sizes differ or an axis is out of range.
template <class F, class... Choices, std::size_t Parts>
  requires std::constructible_from<std::decay_t<F>, F>
[[nodiscard]] auto vmap(F&& function, detail::InAxes<Choices...> in, detail::OutAxes<Parts> out) {
  return [held = detail::Held<F>{std::forward<F>(function)}, in = std::move(in),
          out = std::move(out)]<class... Arguments>(Arguments&&... arguments) {
    static_assert(sizeof...(Choices) == 1 || sizeof...(Choices) == sizeof...(Arguments),
                  "vmap: in_axes needs one entry for each argument, or one for all");
    using Mapped = decltype(detail::mapped_positions(in, std::index_sequence_for<Arguments...>()));
    const auto call = detail::trace_call<detail::Tracing::plain, Mapped>(
        "vmap", held.function, std::forward<Arguments>(arguments)...);
    return detail::result_or_void(
        detail::map_call(call, in.choices, out.choices, std::make_index_sequence<Parts>()));
  };
}

template <class F, class... Choices>
[[nodiscard]] auto vmap(F&& function, detail::InAxes<Choices...> in) {
  return vmap(std::forward<F>(function), std::move(in), out_axes(0));
}

template <class F, std::size_t Parts>
[[nodiscard]] auto vmap(F&& function, detail::OutAxes<Parts> out) {
  return vmap(std::forward<F>(function), in_axes(0), std::move(out));
}

template <class F>
[[nodiscard]] auto vmap(F&& function) {
  return vmap(std::forward<F>(function), in_axes(0), out_axes(0));
}

}  // namespace tendril
