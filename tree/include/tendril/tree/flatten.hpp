#pragma once

// Taking a tree apart into leaves and a definition, and putting it together again.

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include <tendril/tree/descriptor.hpp>
#include <tendril/tree/outline.hpp>
#include <tendril/tree/rebind.hpp>

namespace tendril::tree {

/// The `Structure` of a `T`. With as many leaves as it has room for, it gives a `T` again.
template <class T, LeafPolicy Policy = DeclaredLeaves>
class Definition : public Structure {};

/// What `flatten` returns.
template <class Leaf, class T, LeafPolicy Policy = DeclaredLeaves>
struct Flattened {
  std::vector<Leaf> leaves;
  Definition<T, Policy> definition;
};

namespace detail {

template <class Leaves>
struct WriteEncoding : CollectLeaves<Leaves> {
  Encoding& encoding;

  void word(std::size_t word) { write_word(encoding, word); }

  template <class T, class Value>
  bool value(Value&& value) {
    detail::write_value<T>(encoding, std::forward<Value>(value));
    return true;
  }
};

inline constexpr std::string_view kUnflatten = "tree::unflatten";

/// Builds a tree from an encoding, and from leaves that `Iterator` gives, cast to `Reference`.
template <class Policy, class Iterator, class Reference, class Built>
struct Unflattener {
  const Encoding& encoding;
  const std::uint64_t* next_word;
  Iterator next_leaf;
  DepthLimit depth = {};
  /// The nodes with an identity, in order of arrival.
  [[no_unique_address]] Built built = {};

  template <class T>
  T make() {
    if constexpr (Shared<T, Policy>) {
      const std::size_t visit = *next_word++;
      if (visit == kNoIdentity) {
        return open<T>();
      }
      const std::size_t number = visit == kFirstVisit ? built.size() : visit - kRepeat;
      if (visit == kFirstVisit) {
        built.emplace_back();
        auto node = std::make_shared<T>(open<T>());
        built[number] = std::move(node);
      }
      return *static_cast<const T*>(built[number].get());
    } else {
      return open<T>();
    }
  }

  template <class T>
  [[gnu::always_inline]] T open() {
    constexpr Kind kind = kind_of<T, Policy>;
    if constexpr (kind == Kind::kLeaf) {
      static_assert(std::is_convertible_v<Reference, T>,
                    "tree::unflatten: the leaves do not convert to the tree's leaf type. To change "
                    "that type, use tree::map");
      return static_cast<Reference>(*next_leaf++);
    } else if constexpr (kind == Kind::kStatic) {
      return read_value<T>(encoding, next_word);
    } else if constexpr (kind == Kind::kRecord) {
      using Children = ChildTypes<T, Policy>;
      return make_record<T>(Children());
    } else if constexpr (kind == Kind::kChoice) {
      return make_choice<T>();
    } else if constexpr (HasData<T>) {
      return make_range<T>(read_value<DataOf<T>>(encoding, next_word));
    } else {
      return make_range<T>();
    }
  }

  template <class T, class... Child>
  T make_record(List<Child...> /*types*/) {
    require_replaceable_leaves<T, Policy>();
    if constexpr (RebuiltInBraces<T>) {
      return T{make<Child>()...};
    } else {
      MadeChildren<std::index_sequence_for<Child...>, Child...> made{{make<Child>()}...};
      if constexpr (HasData<T>) {
        return made.template rebuild<T>(read_value<DataOf<T>>(encoding, next_word));
      } else {
        return made.template rebuild<T>();
      }
    }
  }

  template <class T, class... Data>
  T make_range(const Data&... data) {
    using Child = TypeAt<0, ChildTypes<T, Policy>>;
    const std::size_t count = *next_word++;
    std::size_t made = 0;
    depth.enter(kUnflatten);
    // A child too many or too few would put the rest of the encoding out of step.
    T result = Node<T>::rebuild(data..., count, [&]() -> MadeElement<T, Child> {
      if (made++ == count) {
        fail_on_rebuild(kUnflatten, name_of<T>);
      }
      if constexpr (Keyed<T>) {
        typename Node<T>::Key key = read_value<typename Node<T>::Key>(encoding, next_word);
        return {std::move(key), this->template make<Child>()};
      } else {
        return this->template make<Child>();
      }
    });
    if (made != count) {
      fail_on_rebuild(kUnflatten, name_of<T>);
    }
    depth.leave();
    return result;
  }

  template <class T>
  T make_choice() {
    return detail::with_index<T, Node<T>::alternatives>(
        *next_word++, [this]<std::size_t I>(Index<I>) -> T {
          depth.enter(kUnflatten);
          auto child = this->template make<TypeAt<I, ChildTypes<T, Policy>>>();
          depth.leave();
          return Node<T>::template rebuild<I>(std::move(child));
        });
  }
};

[[noreturn, gnu::cold, gnu::noinline]] inline void fail_on_leaf_count(std::size_t expected,
                                                                      std::size_t given) {
  std::string counts;
  append_number(counts, expected);
  append_text(counts, expected == 1 ? " leaf, but got " : " leaves, but got ");
  append_number(counts, given);
  fail({kUnflatten, ": the definition takes ", counts});
}

template <class Result, class Policy, class Reference, class Iterator>
Result build(const Structure& structure, Iterator leaves, std::size_t count) {
  StructureAccess::root(kUnflatten, structure);
  if (count != structure.size()) {
    fail_on_leaf_count(structure.size(), count);
  }
  using Built = std::conditional_t<Holds<Result, Policy>::shared,
                                   std::vector<std::shared_ptr<const void>>, std::monostate>;
  const Encoding& encoding = StructureAccess::encoding(structure);
  return Unflattener<Policy, Iterator, Reference, Built>{encoding, encoding.words.data(), leaves}
      .template make<Result>();
}

/// A container that is an rvalue. The elements of a view are not const when the view is.
template <class Range>
concept Expiring = !std::is_reference_v<Range> && requires(Range& range, const Range& fixed) {
  requires std::is_lvalue_reference_v<decltype(*std::begin(range))>;
  requires !std::is_same_v<decltype(*std::begin(range)), decltype(*std::begin(fixed))>;
};

}  // namespace detail

/// The leaves of `tree` in order, and its `Definition`. The leaves are moved out of an rvalue.
/// `Leaves` names the leaf type, which a tree with no leaf needs, or is a `LeafPolicy`.
/// Throws `TreeError` on a cycle or on too deep a tree.
template <class Leaves = DeclaredLeaves, class T>
[[nodiscard]] Flattened<detail::LeafOf<Leaves, T>, detail::Owned<T>, detail::PolicyOf<Leaves>>
flatten(T&& tree) {
  using Leaf = detail::LeafOf<Leaves, T>;
  using Policy = detail::PolicyOf<Leaves>;
  Flattened<Leaf, detail::Owned<T>, Policy> result{detail::room_for_leaves<Leaf, Policy, T>(), {}};
  detail::read<Policy, detail::Reading::kRecord>(
      "tree::flatten",
      detail::WriteEncoding<std::vector<Leaf>>{
          {result.leaves}, detail::StructureAccess::encoding(result.definition)},
      std::forward<T>(tree));
  detail::StructureAccess::finish(
      result.definition, detail::Descriptor<detail::Owned<T>, Policy>::type, result.leaves.size());
  return result;
}

/// The tree that `definition` describes, with `leaves` in order. They are moved out of a container
/// that is an rvalue. A tuple of references comes back as a tuple of values. Throws `TreeError`
/// unless there are `definition.size()` leaves.
template <class T, class Policy, class Range>
  requires requires(Range& range) {
    std::begin(range);
    std::size(range);
  }
[[nodiscard]] detail::Rebound<T, Policy> unflatten(const Definition<T, Policy>& definition,
                                                   Range&& leaves) {
  using Result = detail::Rebound<T, Policy>;
  using Element = decltype(*std::begin(leaves));
  using Leaf = std::remove_cvref_t<Element>;
  const auto count = static_cast<std::size_t>(std::size(leaves));
  // Pointers, so that all contiguous ranges share one instantiation.
  if constexpr (!requires { std::data(leaves); }) {
    using Reference =
        std::conditional_t<detail::Expiring<Range>, std::remove_reference_t<Element>&&, Element>;
    return detail::build<Result, Policy, Reference>(definition, std::begin(leaves), count);
  } else if constexpr (detail::Expiring<Range>) {
    return detail::build<Result, Policy, Leaf&&, Leaf*>(definition, std::data(leaves), count);
  } else {
    return detail::build<Result, Policy, const Leaf&, const Leaf*>(definition, std::data(leaves),
                                                                   count);
  }
}

template <class T, class Policy, class Leaf>
[[nodiscard]] detail::Rebound<T, Policy> unflatten(const Definition<T, Policy>& definition,
                                                   std::initializer_list<Leaf> leaves) {
  return detail::build<detail::Rebound<T, Policy>, Policy, const Leaf&>(definition, leaves.begin(),
                                                                        leaves.size());
}

}  // namespace tendril::tree

template <class T, class Policy>
struct std::hash<tendril::tree::Definition<T, Policy>> : std::hash<tendril::tree::Structure> {};
