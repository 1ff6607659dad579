#pragma once

#include <string_view>
#include <type_traits>
#include <utility>

#include <tendril/io/restore.hpp>
#include <tendril/state/flag.hpp>
#include <tendril/tree/traverse.hpp>

namespace tendril {

namespace nn {

/// The Flag that `train` and `eval` set, which is true at first. Give one to a layer of your own.
class Training : public Flag {
 public:
  Training() : Flag(true) {}

  template <std::same_as<bool> Bool>
  Training(Bool value) : Flag(value) {}
};

}  // namespace nn

template <>
struct tree::Node<nn::Training> : tree::Node<Flag> {};

namespace nn {

namespace detail {

template <class... Part>
struct Only {
  template <class T>
  static constexpr bool is_leaf = (std::is_same_v<T, Part> || ...);
};

/// A model that is not const, or several in a `std::tie`.
template <class T>
concept Changeable =
    (std::is_lvalue_reference_v<T> && !std::is_const_v<std::remove_reference_t<T>>) ||
    io::detail::kIsTie<std::remove_cvref_t<T>>;

template <class Function>
struct ChangeParts {
  const Function& change;

  template <class Part>
  bool leaf(const tree::detail::Path& /*path*/, Part&& part) {
    static_assert(std::is_lvalue_reference_v<Part>,
                  "nn: a tree::Node gives its children by value, so a mode would be set on a copy. "
                  "Make its children references, as with std::tie");
    change(const_cast<std::remove_cvref_t<Part>&>(part));
    return true;
  }
};

/// Calls `change` on each object of a `Part` type in the model, in place.
template <class... Part, class T, class Function>
void change_parts(std::string_view op, const T& model, const Function& change) {
  tree::detail::read<Only<Part...>, tree::detail::Reading::kLeaves>(
      op, ChangeParts<Function>{change}, model);
}

}  // namespace detail

/// Sets every `Training` in a model, so that Dropout drops and BatchNorm uses each batch's own
/// statistics. Layers start in this mode.
template <detail::Changeable T>
void train(T&& model, bool training = true) {
  detail::change_parts<Training>("train", model, [=](Training& flag) { flag = training; });
}

/// `train(model, false)`.
template <detail::Changeable T>
void eval(T&& model) {
  nn::train(model, false);
}

}  // namespace nn
}  // namespace tendril
