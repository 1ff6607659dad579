#pragma once

// Taking the tensors out of a model, and putting them back. A model is any tree. A shared cell
// appears once, under its first path, and a Variable without a value does not appear. Every
// function throws TreeError for a cycle of pointers, and for a Param that is held twice and not
// tied.

#include <array>
#include <concepts>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include <tendril/detail/model_state.hpp>
#include <tendril/io/restore.hpp>

namespace tendril {

namespace detail {

struct DefinitionAccess;

template <class... Filters>
auto filter_list(const Filters&... filters) {
  if constexpr (sizeof...(Filters) == 0) {
    return std::array{everything};
  } else {
    return std::array{Filter(filters)...};
  }
}

template <std::size_t Count>
auto state_tuple(std::vector<State> states) {
  return [&]<std::size_t... I>(std::index_sequence<I...> /*all*/) {
    return std::tuple(std::move(states[I])...);
  }(std::make_index_sequence<(Count == 0 ? 1 : Count)>());
}

template <std::size_t Count>
auto state_or_tuple(std::vector<State> states) {
  if constexpr (Count <= 1) {
    return std::move(states[0]);
  } else {
    return state_tuple<Count>(std::move(states));
  }
}

/// Throws TreeError if one of `paths` is a parameter of a layer.
void require_no_layer_parameter(std::string_view op, const io::detail::Inventory& model,
                                const std::vector<std::string>& paths);

/// Throws TreeError if the States give a layer a parameter that it was made without. `flat` is
/// the model as it was before.
template <class T>
void require_same_design(std::string_view op, const T& model, const FlatTrees& flat,
                         States states) {
  if constexpr (HoldsVariable<T>) {
    if (const auto paths = newly_filled(op, flat, states); !paths.empty()) {
      require_no_layer_parameter(
          op, io::detail::inventory_of<io::detail::Purpose::kLoading>(op, model), paths);
    }
  }
}

/// A State that is made for the call lasts until the end of the full expression.
inline const State* address_of(const State& state) { return &state; }

}  // namespace detail

/// All of a model of type `T` but its tensors: structure, static data, kinds, tags and sharing. It
/// keeps no tensor or cell of the model alive, and to a tree it is static data.
template <class T>
class ModelDefinition {
 public:
  // A move copies, so that there is never an empty one.
  ModelDefinition(const ModelDefinition&) = default;
  ModelDefinition& operator=(const ModelDefinition&) = default;

  bool operator==(const ModelDefinition& other) const {
    return detail::same_skeleton(*skeleton_, *other.skeleton_);
  }

 private:
  friend detail::DefinitionAccess;

  explicit ModelDefinition(detail::FlatTrees skeleton)
      : skeleton_(std::make_shared<const detail::FlatTrees>(std::move(skeleton))) {}

  std::shared_ptr<const detail::FlatTrees> skeleton_;
};

template <class T>
struct tree::Node<ModelDefinition<T>> {
  static constexpr bool is_static = true;
};

namespace detail {

struct DefinitionAccess {
  template <class T>
  static ModelDefinition<T> make(FlatTrees model) {
    return ModelDefinition<T>(skeleton_of(std::move(model)));
  }

  template <class T>
  static const FlatTrees& skeleton(const ModelDefinition<T>& definition) {
    return *definition.skeleton_;
  }
};

}  // namespace detail

/// The values of a model's Variables and plain tensors: all of them, or those that a filter
/// chooses. Several filters give a tuple of States, and the first that matches wins.
template <class T, std::convertible_to<Filter>... Filters>
[[nodiscard]] auto state(const T& model, const Filters&... filters) {
  return detail::state_or_tuple<sizeof...(Filters)>(
      detail::partition("state", detail::flat_model("state", model),
                        detail::filter_list(filters...), detail::Unmatched::skipped));
}

/// A tuple of the model's definition and one State for each filter, or one of everything. The first
/// filter that matches wins. Throws TreeError for a Variable or tensor that none matches.
template <class T, std::convertible_to<Filter>... Filters>
  requires(!std::same_as<T, Tensor>)
[[nodiscard]] auto split(const T& model, const Filters&... filters) {
  detail::FlatTrees flat = detail::flat_model("split", model);
  auto states = detail::state_tuple<sizeof...(Filters)>(detail::partition(
      "split", flat, detail::filter_list(filters...), detail::Unmatched::refused));
  return std::tuple_cat(
      std::tuple(detail::DefinitionAccess::make<detail::Rebuilt<T>>(std::move(flat))),
      std::move(states));
}

/// A model with fresh cells, shared as those of the one that was split. Of several States that have
/// a path, the last counts. Throws TreeError for a path that is missing or unknown, or is a
/// parameter that a layer was made without.
template <class T, std::convertible_to<State>... States>
[[nodiscard]] T merge(const ModelDefinition<T>& definition, const States&... states) {
  const detail::FlatTrees& skeleton = detail::DefinitionAccess::skeleton(definition);
  T model =
      skeleton.rebuild<T>(0, detail::merged_leaves(skeleton, {detail::address_of(states)...}));
  detail::require_same_design("merge", model, skeleton, {detail::address_of(states)...});
  return model;
}

/// Sets the Variables and plain tensors at the paths of `states` in place, and leaves the others.
/// Of several States that have a path, the last counts. Throws TreeError, and changes nothing, for
/// an unknown path, a tensor of another shape, floating point in place of integers or the reverse,
/// a parameter that a layer was made without, or a plain tensor of a model that is const or a
/// temporary. A Cache or an Intermediate takes any tensor.
template <class T, std::convertible_to<State>... States>
void update(T&& model, const State& first, const States&... others) {
  using Model = std::remove_reference_t<T>;
  constexpr bool kMayAssign = (std::is_lvalue_reference_v<T> && !std::is_const_v<Model>) ||
                              io::detail::kIsTie<std::remove_cv_t<Model>>;
  const detail::FlatTrees flat = detail::flat_model("update", model);
  const detail::PlannedUpdate planned(flat, {&first, detail::address_of(others)...}, kMayAssign);
  detail::require_same_design("update", model, flat, {&first, detail::address_of(others)...});
  if constexpr (kMayAssign && detail::HoldsPlainLeaf<T>) {
    if (!planned.plain().empty()) {
      std::vector<io::detail::Part> parts;
      for (const auto& [path, value] : planned.plain()) {
        parts.push_back({path, value});
      }
      io::detail::Restorer<tree::detail::WalkOf<io::detail::Restored, T>> restorer("update", parts);
      restorer.plan({}, model);
      restorer.commit();
    }
  }
  planned.set_variables();
}

/// As `state`, but of Variables alone, which are left without a value.
template <class T, std::convertible_to<Filter>... Filters>
  requires(sizeof...(Filters) > 0)
auto pop(const T& model, const Filters&... filters) {
  return detail::state_or_tuple<sizeof...(Filters)>(
      detail::pop_variables(detail::flat_model("pop", model), detail::filter_list(filters...)));
}

/// A model that has the same values in fresh cells and pointees, shared in the same places. No
/// element is copied. Its random streams are forks, so it draws other numbers than `model`.
template <class T>
[[nodiscard]] detail::Rebuilt<T> clone(const T& model) {
  const detail::FlatTrees flat = detail::flat_model("clone", model);
  return flat.rebuild<detail::Rebuilt<T>>(0, detail::with_forked_streams(flat));
}

}  // namespace tendril
