#pragma once

#include <memory>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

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

template <class Layer>
void apply_layer(const Layer& layer, Tensor& x) {
  if constexpr (is_a<Layer, std::vector>) {
    for (const auto& each : layer) {
      detail::apply_layer(each, x);
    }
  } else if constexpr (is_a<Layer, std::variant>) {
    std::visit([&](const auto& held) { detail::apply_layer(held, x); }, layer);
  } else if constexpr (is_a<Layer, std::optional> || is_a<Layer, std::shared_ptr> ||
                       is_a<Layer, std::unique_ptr>) {
    if (layer) {
      detail::apply_layer(*layer, x);
    }
  } else {
    static_assert(std::is_invocable_r_v<Tensor, const Layer&, Tensor>,
                  "Sequential: a layer must take one Tensor and return one, and be const");
    x = layer(std::move(x));
  }
}

// Inside the class template, it would crash g++ 16.2.
inline constexpr io::detail::LayerMember kSequentialMembers[] = {
    {"layers", io::detail::Role::kSequence}};

}  // namespace detail

/// Applies layers and functions in turn. A vector stands for its elements, a variant for what it
/// holds, and an optional or a pointer for its value if it has one. Construct it with braces, which
/// alone fix the order in which the layers draw their keys.
template <class... Layers>
struct Sequential {
  explicit Sequential(Layers... each) : layers(std::move(each)...) {}

  Tensor operator()(Tensor x) const {
    std::apply([&](const auto&... each) { (detail::apply_layer(each, x), ...); }, layers);
    return x;
  }

  std::tuple<Layers...> layers;

  static constexpr const auto& tendril_members = detail::kSequentialMembers;
  TENDRIL_FIELDS(layers)
};

}  // namespace tendril::nn
