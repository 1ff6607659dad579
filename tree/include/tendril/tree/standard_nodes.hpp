#pragma once

// How the standard library's types take part in trees.

#include <algorithm>
#include <array>
#include <cstddef>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <unordered_map>
#include <utility>
#include <variant>
#include <vector>

#include <tendril/tree/node.hpp>
#include <tendril/tree/static.hpp>

namespace tendril::tree {

namespace detail {

/// Static data that rebuilding needs, but that takes no part in comparisons.
template <class T>
struct Uncompared {
  T value;
};

/// A counted range whose elements are cast to `Reference`. It is its own iterator.
template <class Reference, class Iterator>
struct Elements {
  Iterator position;
  std::size_t count;

  Elements begin() const { return *this; }
  std::size_t size() const { return count; }
  Reference operator*() const { return static_cast<Reference>(*position); }
  void operator++() { ++position; }
};

template <class Reference, class Iterator>
Elements<Reference, Iterator> elements(const Iterator& first, std::size_t count) {
  return {first, count};
}

template <class Container>
struct ContainerChildren {
  using Element = typename Container::value_type;

  static const Container& children(const Container& node) { return node; }

  // Scalars gain nothing from a move, and those of a `vector<bool>` cannot be referred to.
  static auto children(Container&& node)
    requires(!std::is_scalar_v<Element>)
  {
    return detail::elements<Element&&>(node.begin(), node.size());
  }
};

template <class Sequence>
struct SequenceNode : ContainerChildren<Sequence> {
  template <class Next>
  static Sequence rebuild(std::size_t count, Next next) {
    Sequence result;
    if constexpr (requires { result.reserve(count); }) {
      result.reserve(count);
    }
    for (std::size_t i = 0; i < count; ++i) {
      result.push_back(next());
    }
    return result;
  }
};

template <class Allocator, class Element>
using AllocatorFor = typename std::allocator_traits<Allocator>::template rebind_alloc<Element>;

/// The entries of an unordered map, in key order.
template <class Reference>
class SortedEntries {
 public:
  using Entry = std::remove_reference_t<Reference>;

  struct Iterator {
    Entry* const* position;

    Reference operator*() const { return static_cast<Reference>(**position); }
    void operator++() { ++position; }
  };

  template <class Map>
  explicit SortedEntries(Map& map) {
    static_assert(
        requires(Entry& entry) { entry.first < entry.first; },
        "tree: an unordered_map is walked in key order, so its keys need operator<");
    entries_.reserve(map.size());
    for (Entry& entry : map) {
      entries_.push_back(&entry);
    }
    // Unlike std::sort, this stays in bounds when the order is not strict, as with NaN keys.
    std::make_heap(entries_.begin(), entries_.end(), precedes);
    std::sort_heap(entries_.begin(), entries_.end(), precedes);
  }

  Iterator begin() const { return {entries_.data()}; }
  std::size_t size() const { return entries_.size(); }

 private:
  static bool precedes(Entry* a, Entry* b) { return a->first < b->first; }

  std::vector<Entry*> entries_;
};

template <class Tuple, class... Element>
struct TupleNode {
  /// A tuple of references, as from `std::tie`, is rebuilt as a tuple of values.
  static constexpr bool borrows = (std::is_reference_v<Element> || ...);

  static const Tuple& children(const Tuple& node) { return node; }
  static Tuple&& children(Tuple&& node) { return std::move(node); }

  template <class... Child>
  static Tuple rebuild(Child&&... children) {
    static_assert(!borrows, "tree: a struct that holds a tuple of references cannot be rebuilt");
    return Tuple(std::forward<Child>(children)...);
  }
};

/// Through a pointer to a base, the leaves of the derived class would be missed.
template <class T>
concept ExactPointee =
    !std::is_void_v<T> && !std::is_array_v<T> && (!std::is_polymorphic_v<T> || std::is_final_v<T>);

template <class Like, class T>
using WithConstOf = std::conditional_t<std::is_const_v<Like>, const T, T>;

}  // namespace detail

template <class T>
struct Node<Static<T>> {
  static constexpr bool is_static = true;
};

template <class Character, class Traits, class Allocator>
struct Node<std::basic_string<Character, Traits, Allocator>> {
  static constexpr bool is_static = true;
};

template <class Character, class Traits>
struct Node<std::basic_string_view<Character, Traits>> {
  static constexpr bool is_static = true;
};

template <class T, class Allocator>
struct Node<std::vector<T, Allocator>> : detail::SequenceNode<std::vector<T, Allocator>> {
  template <template <class> class Map>
  using Rebind = std::vector<Map<T>, detail::AllocatorFor<Allocator, Map<T>>>;
};

template <class T, class Allocator>
struct Node<std::deque<T, Allocator>> : detail::SequenceNode<std::deque<T, Allocator>> {
  template <template <class> class Map>
  using Rebind = std::deque<Map<T>, detail::AllocatorFor<Allocator, Map<T>>>;
};

template <class T, class Allocator>
struct Node<std::list<T, Allocator>> : detail::SequenceNode<std::list<T, Allocator>> {
  template <template <class> class Map>
  using Rebind = std::list<Map<T>, detail::AllocatorFor<Allocator, Map<T>>>;
};

template <class T, std::size_t N>
struct Node<std::array<T, N>> : detail::ContainerChildren<std::array<T, N>> {
  template <template <class> class Map>
  using Rebind = std::array<Map<T>, N>;

  template <class Next>
  static std::array<T, N> rebuild(std::size_t /*count*/, [[maybe_unused]] Next next) {
    // A loop compiles faster than a long list of initialisers, but needs more of the element.
    if constexpr (N > 8 && std::is_default_constructible_v<T> && std::is_move_assignable_v<T>) {
      std::array<T, N> result;
      for (T& element : result) {
        element = next();
      }
      return result;
    } else {
      return [&]<std::size_t... I>(std::index_sequence<I...>) {
        return std::array<T, N>{{(static_cast<void>(I), next())...}};
      }(std::make_index_sequence<N>());
    }
  }
};

/// A C array is rebuilt as a `std::array`.
template <class T, std::size_t N>
struct Node<T[N]> {
  static constexpr std::string_view name = "array";

  static auto children(const T (&node)[N]) { return detail::elements<const T&>(&node[0], N); }
};

template <class First, class Second>
struct Node<std::pair<First, Second>> : detail::TupleNode<std::pair<First, Second>, First, Second> {
  template <template <class> class Map>
  using Rebind = std::pair<Map<First>, Map<Second>>;
};

template <class... T>
struct Node<std::tuple<T...>> : detail::TupleNode<std::tuple<T...>, T...> {
  template <template <class> class Map>
  using Rebind = std::tuple<Map<T>...>;
};

template <class K, class T, class Compare, class Allocator>
struct Node<std::map<K, T, Compare, Allocator>>
    : detail::ContainerChildren<std::map<K, T, Compare, Allocator>> {
  using Key = K;
  using Type = std::map<K, T, Compare, Allocator>;

  template <template <class> class Map>
  using Rebind =
      std::map<K, Map<T>, Compare, detail::AllocatorFor<Allocator, std::pair<const K, Map<T>>>>;

  static auto data(const Type& node) {
    if constexpr (std::is_empty_v<Compare>) {
      return node.key_comp();
    } else {
      return detail::Uncompared<Compare>{node.key_comp()};
    }
  }

  template <class Next>
  static Type rebuild(const detail::Uncompared<Compare>& compare, std::size_t count, Next next) {
    return rebuild(compare.value, count, next);
  }

  template <class Next>
  static Type rebuild(const Compare& compare, std::size_t count, Next next) {
    Type result(compare);
    for (std::size_t i = 0; i < count; ++i) {
      result.emplace_hint(result.end(), next());
    }
    return result;
  }
};

template <class K, class T, class Hash, class Equal, class Allocator>
struct Node<std::unordered_map<K, T, Hash, Equal, Allocator>> {
  using Key = K;
  using Type = std::unordered_map<K, T, Hash, Equal, Allocator>;
  using Functions = detail::Uncompared<std::pair<Hash, Equal>>;

  template <template <class> class Map>
  using Rebind = std::unordered_map<K, Map<T>, Hash, Equal,
                                    detail::AllocatorFor<Allocator, std::pair<const K, Map<T>>>>;

  static auto children(const Type& node) {
    return detail::SortedEntries<const std::pair<const K, T>&>(node);
  }
  static auto children(Type&& node) { return detail::SortedEntries<std::pair<const K, T>&&>(node); }
  static Functions data(const Type& node) { return {{node.hash_function(), node.key_eq()}}; }

  template <class Next>
  static Type rebuild(const Functions& functions, std::size_t count, Next next) {
    Type result(count, functions.value.first, functions.value.second);
    for (std::size_t i = 0; i < count; ++i) {
      result.emplace(next());
    }
    return result;
  }
};

template <class T>
struct Node<std::optional<T>> {
  static constexpr bool is_optional = true;

  template <template <class> class Map>
  using Rebind = std::optional<Map<T>>;

  static auto children(const std::optional<T>& node) {
    return detail::elements<const T&>(node ? std::addressof(*node) : nullptr, node ? 1 : 0);
  }
  static auto children(std::optional<T>&& node) {
    return detail::elements<T&&>(node ? std::addressof(*node) : nullptr, node ? 1 : 0);
  }

  template <class Next>
  static std::optional<T> rebuild(std::size_t count, Next next) {
    return count == 0 ? std::optional<T>() : std::optional<T>(std::in_place, next());
  }
};

template <detail::ExactPointee T>
struct Node<std::unique_ptr<T>> {
  static constexpr std::string_view name = "pointer";
  static constexpr bool is_optional = true;

  template <template <class> class Map>
  using Rebind = std::unique_ptr<detail::WithConstOf<T, Map<T>>>;

  static auto children(const std::unique_ptr<T>& node) {
    return detail::elements<const T&>(node.get(), node ? 1 : 0);
  }
  static auto children(std::unique_ptr<T>&& node) {
    return detail::elements<T&&>(node.get(), node ? 1 : 0);
  }

  template <class Next>
  static std::unique_ptr<T> rebuild(std::size_t count, Next next) {
    return count == 0 ? nullptr : std::make_unique<T>(next());
  }
};

template <detail::ExactPointee T>
struct Node<std::shared_ptr<T>> {
  static constexpr std::string_view name = "pointer";
  static constexpr bool is_optional = true;

  template <template <class> class Map>
  using Rebind = std::shared_ptr<detail::WithConstOf<T, Map<T>>>;

  static const void* identity(const std::shared_ptr<T>& node) { return node.get(); }
  static auto children(const std::shared_ptr<T>& node) {
    return detail::elements<const T&>(node.get(), node ? 1 : 0);
  }

  template <class Next>
  static std::shared_ptr<T> rebuild(std::size_t count, Next next) {
    return count == 0 ? nullptr : std::make_shared<std::remove_const_t<T>>(next());
  }
};

template <class... T>
struct Node<std::variant<T...>> {
  using Type = std::variant<T...>;

  static constexpr std::size_t alternatives = sizeof...(T);

  template <template <class> class Map>
  using Rebind = std::variant<Map<T>...>;

  static std::size_t index(const Type& node) { return node.index(); }

  template <std::size_t I, class Variant>
  static auto&& alternative(Variant&& node) {
    return std::get<I>(std::forward<Variant>(node));
  }

  template <std::size_t I, class Child>
  static Type rebuild(Child&& child) {
    return Type(std::in_place_index<I>, std::forward<Child>(child));
  }
};

}  // namespace tendril::tree
