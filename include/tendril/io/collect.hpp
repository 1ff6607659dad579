#pragma once

// Taking the inventory of a tree.

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include <tendril/io/parts.hpp>

namespace tendril::io::detail {

enum class Purpose { kSaving, kLoading };

/// A tuple of references, as from `std::tie`, which can be written through even if it is const.
template <class T>
inline constexpr bool kIsTie = false;

template <class... T>
inline constexpr bool kIsTie<std::tuple<T...>> =
    ((std::is_lvalue_reference_v<T> || kIsTie<T>) && ...);

template <class T>
concept ReadOnly = std::is_const_v<std::remove_reference_t<T>> && !kIsTie<std::remove_cvref_t<T>>;

/// Whether child `I` of a record is declared const.
template <class T, std::size_t I>
constexpr bool is_const_field() {
  using tree::detail::ChildrenOf;
  if constexpr (!tree::detail::Specialised<T>) {
    return ReadOnly<decltype(tree::detail::get<I>(std::declval<ChildrenOf<T>>()))>;
  } else if constexpr (std::is_same_v<ChildrenOf<T>, const T&>) {
    return ReadOnly<decltype(std::get<I>(std::declval<T&>()))>;
  } else {
    return false;
  }
}

template <class... Leaf>
constexpr bool any_is_optional_in_files(tree::detail::List<Leaf...> /*leaves*/) {
  return ((Field<Leaf> || is_saved_static<Leaf>()) || ...);
}

/// Whether a file may lack something in a `T`, so that the names alone do not show its extent.
template <class T, class Policy>
concept HoldsOptionalParts = std::is_same_v<Policy, InStatic> ||
                             detail::any_is_optional_in_files(tree::detail::LeafTypes<T, Policy>());

[[noreturn]] void fail_on_unlisted_values(const tree::detail::Path& path, std::string_view name);

/// Whether the members that a class does not list are as a new object has them, so that a file
/// loses nothing without them. With no new object to compare, that is known only of blank ones in a
/// class that cannot be copied, such as a mutex.
template <class T>
bool has_unlisted_defaults(const T& node) {
  using tree::detail::Access;
  using Unlisted = tree::detail::Unlisted<T>;
  const std::string bytes = Unlisted::bytes(node);
  if constexpr (std::is_destructible_v<T> && requires { Access::construct<T>(); }) {
    return bytes == Unlisted::bytes(Access::construct<T>());
  } else {
    return !std::is_copy_constructible_v<T> && bytes == std::string(bytes.size(), 0);
  }
}

/// Walks a tree in the order of the other traversals. It is one of its own because what a part is
/// to a file depends on the nodes above it.
template <Purpose kPurpose, class Sharing = tree::detail::Sharing<>>
class Collector {
 public:
  using Path = tree::detail::Path;

  Collector(std::string_view op, Inventory& inventory) : walk_(op), inventory_(inventory) {}

  template <class Policy, class T>
  void visit(const Path& path, const T& node, const Treatment& treatment) {
    using tree::detail::Kind;
    constexpr Kind kKind = tree::detail::kind_of<T, Policy>;
    if constexpr (kKind == Kind::kLeaf) {
      add_leaf<Policy>(path, node, treatment);
    } else if constexpr (kKind == Kind::kStatic ||
                         (!tree::detail::Holds<T, Policy>::leaf && !tree::detail::Listed<T>)) {
      return;
    } else if constexpr (tree::detail::HasIdentity<T> && !std::is_same_v<Policy, InStatic>) {
      visit_shared<Policy>(path, node, treatment);
    } else {
      open<Policy>(path, node, treatment);
    }
  }

 private:
  template <class Policy, class T>
  void add_leaf(const Path& path, const T& leaf, Treatment treatment) {
    if constexpr (kIsLink<T>) {
      return;
    } else if constexpr (std::is_same_v<T, Tensor>) {
      inventory_.add_tensor(path, treatment, leaf);
    } else if constexpr (tendril::detail::Settable<T>) {
      add_handle(path, leaf, treatment);
    } else if constexpr (Field<T>) {
      treatment.is_fixed = treatment.is_fixed || !RestorableField<T>;
      inventory_.add_field(path, treatment, field_type<T>(), detail::field_text(leaf));
    } else if constexpr (is_saved_static<T>()) {
      treatment.is_static = true;
      treatment.is_fixed = treatment.is_fixed || !RestorableStatic<T>;
      visit<InStatic>(path, leaf.value(), treatment);
    } else {
      static_assert(std::is_same_v<Policy, InStatic>,
                    "io: the leaves of a tree in a file must be Tensors. Convert the others first, "
                    "as with as_tensors");
    }
  }

  template <class T>
  void add_handle(const Path& path, const T& node, Treatment treatment) {
    using Node = tree::Node<T>;
    Handle handle{std::make_shared<const T>(node),
                  [](const void* copy, const Tensor& value) {
                    Node::set(*static_cast<const T*>(copy), value);
                  },
                  tree::detail::identity_of(node).address};
    if constexpr (requires { Node::was_popped(node); }) {
      handle.was_popped = Node::was_popped(node);
    }
    handle.may_be_missing = requires { requires T::Kind::may_be_missing; };
    const auto& content = Node::children(node);
    treatment.is_fixed = false;
    inventory_.add_tensor(path, treatment,
                          content.size() == 0 ? Tensor() : Tensor(*content.begin()),
                          std::move(handle));
  }

  template <class Policy, class T>
  void visit_shared(const Path& path, const T& node, const Treatment& treatment) {
    if (tree::Node<T>::identity(node) == nullptr) {
      return open<Policy>(path, node, treatment);
    }
    const auto arrival = walk_.sharing.arrive(walk_.op, path, {tree::detail::identity_of(node)});
    if (arrival.repeats) {
      inventory_.add_repeat(path,
                            *static_cast<const std::string*>(walk_.sharing.result(arrival.number)));
    } else {
      open<Policy>(path, node, treatment);
      walk_.sharing.leave(arrival.number, std::make_shared<std::string>(to_string(path)));
    }
  }

  template <class Policy, class T>
  void open(const Path& path, const T& node, const Treatment& treatment) {
    using tree::detail::Kind;
    constexpr Kind kKind = tree::detail::kind_of<T, Policy>;
    if constexpr (tree::detail::Specialised<T> &&
                  requires { requires Field<tree::detail::DataOf<T>>; }) {
      inventory_.add_fact(path, Inventory::Fact::kData,
                          detail::field_text<tree::detail::DataOf<T>>(tree::Node<T>::data(node)));
    }
    if constexpr (kKind == Kind::kRecord) {
      require_listed(path, node);
      if constexpr (requires { T::tendril_members; }) {
        inventory_.add_layer(path, T::tendril_members);
      }
      visit_fields<Policy, T>(
          path, tree::detail::NodeOf<T>::children(node), treatment,
          std::make_index_sequence<tree::detail::ChildTypes<T, Policy>::size>());
    } else {
      walk_.depth.enter(walk_.op);
      if constexpr (kKind == Kind::kRange) {
        visit_elements<Policy>(path, node, treatment);
      } else {
        visit_choice<Policy>(path, node, treatment);
      }
      walk_.depth.leave();
    }
  }

  template <class T>
  void require_listed(const Path& path, const T& node) const {
    tree::detail::require_listed_leaves(walk_.op, path, node);
    if constexpr (kPurpose == Purpose::kSaving && tree::detail::MayOmitMembers<T>) {
      if (tree::detail::Unlisted<T>::exist(node) && !detail::has_unlisted_defaults(node)) {
        fail_on_unlisted_values(path, tree::detail::name_of<T>);
      }
    }
  }

  template <class Policy, class T, class Children, std::size_t... I>
  void visit_fields([[maybe_unused]] const Path& path, [[maybe_unused]] const Children& children,
                    [[maybe_unused]] const Treatment& treatment,
                    std::index_sequence<I...> /*fields*/) {
    (visit<Policy>(tree::detail::field_path<T, I>(path), tree::detail::child_at<I>(children),
                   treatment_of<T, I>(treatment)),
     ...);
  }

  template <class T, std::size_t I>
  static Treatment treatment_of(Treatment treatment) {
    treatment.is_fixed = treatment.is_fixed || is_const_field<T, I>();
    if constexpr (tree::detail::Named<T> && requires { T::tendril_members; }) {
      return treatment.of_member(T::tendril_members, tree::detail::names_of<T>()[I]);
    } else {
      return treatment;
    }
  }

  template <class Policy, class T>
  void visit_elements(const Path& path, const T& node, const Treatment& treatment) {
    const auto& range = tree::Node<T>::children(node);
    std::vector<std::size_t> bounds{inventory_.parts.size()};
    auto position = range.begin();
    for (std::size_t i = 0; i < range.size(); ++i, ++position) {
      const auto& element = *position;
      visit<Policy>(tree::detail::element_path<T>(path, element, i),
                    tree::detail::child_in<T>(element), treatment);
      bounds.push_back(inventory_.parts.size());
    }
    if constexpr (HoldsOptionalParts<T, Policy>) {
      inventory_.add_container(path, std::move(bounds));
    }
  }

  template <class Policy, class T>
  void visit_choice(const Path& path, const T& node, const Treatment& treatment) {
    const std::size_t index = tree::detail::checked_index(walk_.op, path, node);
    if constexpr (HoldsOptionalParts<T, Policy>) {
      inventory_.add_fact(path, Inventory::Fact::kAlternative, detail::field_text(index));
    }
    tree::detail::with_index<void, tree::Node<T>::alternatives>(index, [&]<std::size_t I>(
                                                                           tree::detail::Index<I>) {
      this->template visit<Policy>(path, tree::Node<T>::template alternative<I>(node), treatment);
    });
  }

  tree::detail::Walk<Sharing> walk_;
  Inventory& inventory_;
};

template <Purpose kPurpose, class T>
Inventory inventory_of(std::string_view op, T& tensors) {
  Inventory inventory;
  if constexpr (tree::detail::require_trees<Restored, T>()) {
    Collector<kPurpose>(op, inventory)
        .template visit<Restored>({}, tensors, {.is_fixed = ReadOnly<T>});
  }
  return inventory;
}

}  // namespace tendril::io::detail
