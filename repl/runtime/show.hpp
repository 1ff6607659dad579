#pragma once

// Prints a value of any type. The tree traversals refuse a type that they cannot look into, whereas
// this must show the rest of it, so it walks the nodes itself.

#include <concepts>
#include <cstddef>
#include <ios>
#include <ranges>
#include <sstream>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <tendril/state.hpp>
#include <tendril/tree.hpp>

#include "outline.hpp"
#include "type_name.hpp"

namespace tendril::detail::repl {

namespace nodes = tree::detail;

template <class T>
void add(Outline& outline, const T& value);

/// Has a `<<` of its own. The members of `ostream` would take whatever converts to `bool`.
template <class T>
concept Streamable = requires(std::ostream& stream, const T& value) {
  { operator<<(stream, value) } -> std::same_as<std::ostream&>;
};

template <class T>
concept Iterable = std::ranges::forward_range<const T>;

template <class T>
concept Number = std::is_arithmetic_v<T> && !std::is_same_v<T, char>;

template <class T>
std::string streamed(const T& value) {
  std::ostringstream stream;
  stream << value;
  return stream.str();
}

template <class T>
void add_child(Outline& outline, std::string_view label, const T& child) {
  if (outline.enter(label)) {
    repl::add(outline, child);
    outline.leave();
  }
}

template <class Iterator>
void add_numbers(Outline& outline, Iterator position, std::size_t count) {
  std::string text = "[";
  for (std::size_t i = 0; i < count; ++i, ++position) {
    if (!is_abridged(i, count)) {
      text += i == 0 ? "" : is_abridged(i - 1, count) ? ", ..., " : ", ";
      nodes::append_value(text, *position, "");
    }
  }
  outline.write(text + "]");
}

template <class T, class Iterator>
void add_elements(Outline& outline, Iterator position, std::size_t count) {
  outline.write(std::string(nodes::name_of<T>) + " of " + std::to_string(count));
  if constexpr (Number<std::remove_cvref_t<decltype(*position)>>) {
    outline.write("=");
    repl::add_numbers(outline, position, count);
  } else {
    for (std::size_t i = 0; i < count; ++i, ++position) {
      if (outline.omits(i, count)) {
        continue;
      }
      const auto& element = *position;
      if constexpr (nodes::Keyed<T>) {
        std::string key;
        const bool has_text = nodes::append_value(key, element.first, "");
        repl::add_child(outline, has_text ? key : std::to_string(i), element.second);
      } else {
        repl::add_child(outline, std::to_string(i), element);
      }
    }
  }
}

template <class T>
void add_range(Outline& outline, const T& node) {
  const auto& children = tree::Node<T>::children(node);
  if constexpr (nodes::OptionalLike<T>) {
    if constexpr (is_variable<T>) {
      outline.write(nodes::name_of<T>);
    }
    if (children.size() == 0) {
      outline.write("none");
    } else {
      repl::add(outline, *children.begin());
    }
  } else {
    repl::add_elements<T>(outline, children.begin(), children.size());
  }
}

template <class T, std::size_t... I>
void add_record(Outline& outline, const T& node, std::index_sequence<I...> /*fields*/) {
  outline.write(nodes::name_of<T>);
  [[maybe_unused]] const auto& children = nodes::NodeOf<T>::children(node);
  [[maybe_unused]] const auto add_field = [&](std::size_t index, const auto& child) {
    const std::string_view* const names = nodes::names_of<T>();
    if (sizeof...(I) == 1 && names != nullptr && names[0].empty()) {
      repl::add(outline, child);
    } else if (names == nullptr || names[index].empty()) {
      repl::add_child(outline, std::to_string(index), child);
    } else {
      repl::add_child(outline, names[index], child);
    }
  };
  (add_field(I, nodes::child_at<I>(children)), ...);
}

template <class T>
void add_choice(Outline& outline, const T& node) {
  using Node = tree::Node<T>;
  if (Node::index(node) >= Node::alternatives) {
    outline.write("none");
    return;
  }
  nodes::with_index<void, Node::alternatives>(
      Node::index(node), [&]<std::size_t I>(nodes::Index<I>) {
        repl::add(outline, Node::template alternative<I>(node));
      });
}

template <class T>
void add_class(Outline& outline, const T& value) {
  constexpr nodes::Kind kind = nodes::classify<T>();
  if constexpr (nodes::HasIdentity<T>) {
    const nodes::Identity identity = nodes::identity_of(value);
    if (outline.repeats(identity.address, identity.type)) {
      return;
    }
  }
  if constexpr (kind == nodes::Kind::kRange) {
    repl::add_range(outline, value);
  } else if constexpr (kind == nodes::Kind::kChoice) {
    repl::add_choice(outline, value);
  } else if constexpr (Streamable<T>) {
    outline.write(repl::streamed(value));
  } else if constexpr (kind == nodes::Kind::kRecord) {
    repl::add_record(outline, value,
                     std::make_index_sequence<nodes::ChildTypes<T, tree::DeclaredLeaves>::size>());
  } else if constexpr (Iterable<T>) {
    repl::add_elements<T>(outline, std::ranges::begin(value), std::ranges::distance(value));
  } else if constexpr (requires { tree::Node<T>::name; }) {
    outline.write("<" + std::string(nodes::name_of<T>) + ">");
  } else {
    outline.write("<" + type_name(typeid(T)) + ">");
  }
}

template <class T>
void add(Outline& outline, const T& value) {
  if constexpr (std::is_same_v<T, Tensor>) {
    outline.write_tensor(value);
  } else if constexpr (nodes::is_static_wrapper<T>) {
    repl::add(outline, value.value());
  } else if constexpr (std::derived_from<T, Flag>) {
    repl::add(outline, static_cast<bool>(value));
  } else if constexpr (std::is_same_v<T, char>) {
    outline.write_quoted({&value, 1}, '\'');
  } else if constexpr (std::is_null_pointer_v<T>) {
    outline.write("nullptr");
  } else if constexpr (std::is_function_v<T>) {
    outline.write("<function>");
  } else if constexpr (std::is_pointer_v<T>) {
    if (value == nullptr) {
      outline.write("nullptr");
    } else if constexpr (std::is_function_v<std::remove_pointer_t<T>>) {
      outline.write("<function>");
    } else if constexpr (std::is_convertible_v<T, const char*>) {
      outline.write_quoted(value, '"');
    } else {
      outline.write(repl::streamed(const_cast<void*>(static_cast<const volatile void*>(value))));
    }
  } else if constexpr (std::is_same_v<std::remove_extent_t<T>, char>) {
    const std::string_view whole(value, std::extent_v<T>);
    outline.write_quoted(whole.substr(0, whole.find('\0')), '"');
  } else if constexpr (nodes::Text<T>) {
    outline.write_quoted(value, '"');
  } else if constexpr (Number<T> || (std::is_enum_v<T> && !Streamable<T>)) {
    std::string text;
    nodes::append_value(text, value, "");
    outline.write(text);
  } else {
    repl::add_class(outline, value);
  }
}

/// `(expression), Show()` prints the value, and is the built-in comma if there is none.
struct Show {};

template <class T>
void operator,(const T& value, Show /*tag*/) {
  if constexpr (!std::derived_from<T, std::ios_base>) {
    Outline outline;
    repl::add(outline, value);
    outline.print();
  }
}

}  // namespace tendril::detail::repl
