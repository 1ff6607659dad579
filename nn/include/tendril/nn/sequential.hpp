#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <tuple>
#include <type_traits>
#include <typeinfo>
#include <utility>
#include <variant>
#include <vector>

#include <tendril/detail/settings.hpp>
#include <tendril/io/members.hpp>
#include <tendril/tensor.hpp>
#include <tendril/tree/fields.hpp>

namespace tendril::nn {

/// The type of `relu`, `gelu`, `tanh` and the like, for spelling that of a Sequential.
using Activation = Tensor (*)(Operand);

namespace detail {

template <class T, template <class...> class Template>
inline constexpr bool is_a = false;

template <template <class...> class Template, class... T>
inline constexpr bool is_a<Template<T...>, Template> = true;

/// Calls `visit` with each layer or function that `element` stands for.
template <class Element, std::copy_constructible Visit>
void for_each_layer(const Element& element, const Visit& visit) {
  if constexpr (is_a<Element, std::tuple>) {
    std::apply([&](const auto&... each) { (detail::for_each_layer(each, visit), ...); }, element);
  } else if constexpr (is_a<Element, std::vector>) {
    for (const auto& each : element) {
      detail::for_each_layer(each, visit);
    }
  } else if constexpr (is_a<Element, std::variant>) {
    std::visit([&](const auto& held) { detail::for_each_layer(held, visit); }, element);
  } else if constexpr (is_a<Element, std::optional> || is_a<Element, std::shared_ptr> ||
                       is_a<Element, std::unique_ptr>) {
    if (element) {
      detail::for_each_layer(*element, visit);
    }
  } else {
    visit(element);
  }
}

/// Which function or layer a Sequential applies. What a layer holds is watched when it is used.
struct LayerIdentity {
  template <std::destructible Layer>
  explicit LayerIdentity(const Layer& layer)
      : type(&typeid(Layer)), address(reinterpret_cast<std::uintptr_t>(std::addressof(layer))) {
    if constexpr (std::is_pointer_v<Layer>) {
      address = reinterpret_cast<std::uintptr_t>(layer);
    } else if constexpr (is_a<Layer, std::function>) {
      type = &layer.target_type();
      if (const auto* function = layer.template target<Activation>()) {
        address = reinterpret_cast<std::uintptr_t>(*function);
      }
    }
  }

  bool operator==(const LayerIdentity&) const = default;

  const std::type_info* type;
  std::uintptr_t address;
};

// Inside the class template, it would crash g++ 16.2.
inline constexpr io::detail::LayerMember kSequentialMembers[] = {
    {"layers", io::detail::Role::kSequence}};

}  // namespace detail

/// Applies layers and functions in turn. A vector stands for its elements, a variant for what it
/// holds, and an optional or a pointer for its value if it has one. Construct it with braces, which
/// alone fix the order in which the layers draw their keys.
template <class... Layers>
struct Sequential : tendril::detail::settings::Watched<Sequential<Layers...>> {
  explicit Sequential(Layers... each) : layers(std::move(each)...) {}

  Tensor operator()(Tensor x) const {
    this->watch_settings();
    detail::for_each_layer(layers, [&]<class Layer>(const Layer& layer) {
      static_assert(std::is_invocable_r_v<Tensor, const Layer&, Tensor>,
                    "Sequential: a layer must take one Tensor and return one, and be const");
      x = layer(std::move(x));
    });
    return x;
  }

  std::tuple<Layers...> layers;

  static constexpr const auto& tendril_members = detail::kSequentialMembers;
  TENDRIL_FIELDS(layers)

 private:
  friend tendril::detail::settings::Watched<Sequential>;
  friend tree::detail::ListedNode<Sequential>;

  void list_settings() const {
    std::vector<detail::LayerIdentity> recorded;
    detail::for_each_layer(layers, [&](const auto& layer) { recorded.emplace_back(layer); });
    tendril::detail::settings::require_while_alive(&lifetime_, [this,
                                                                recorded = std::move(recorded)] {
      std::size_t count = 0;
      bool same = true;
      detail::for_each_layer(layers, [&](const auto& layer) {
        same = same && count < recorded.size() && recorded[count] == detail::LayerIdentity(layer);
        ++count;
      });
      return same && count == recorded.size();
    });
  }

  [[no_unique_address]] tendril::detail::settings::Lifetime<Sequential> lifetime_;
};

}  // namespace tendril::nn

/// It is rebuilt from its elements and not as a copy, since they may be `unique_ptr`s.
template <class... Layers>
struct tendril::tree::detail::ListedNode<tendril::nn::Sequential<Layers...>>
    : ListedFields<nn::Sequential<Layers...>> {
  static std::monostate data(const nn::Sequential<Layers...>& node) {
    node.watch_settings();
    return {};
  }

  static nn::Sequential<Layers...> rebuild(std::monostate /*data*/, std::tuple<Layers...> layers) {
    return std::make_from_tuple<nn::Sequential<Layers...>>(std::move(layers));
  }
};
