#pragma once

#include <atomic>
#include <cstddef>
#include <string_view>
#include <type_traits>

#include <tendril/tree.hpp>

// Whether all the static data of a tree can be kept and compared later, as the cache of jit must.

namespace tendril::detail {

template <class T>
inline constexpr bool borrows_text = std::is_same_v<T, const char*>;

template <class Character, class Traits>
inline constexpr bool borrows_text<std::basic_string_view<Character, Traits>> = true;

template <class T>
inline constexpr bool borrows_text<Static<T>> = borrows_text<T>;

template <class T>
  requires requires { typename T::value_type; }
inline constexpr bool borrows_text<Static<T>> =
    borrows_text<T> || borrows_text<typename T::value_type>;

/// Whether a node itself, its keys or its data refer to text that they do not own.
template <class T>
constexpr bool keeps_borrowed_text() {
  using namespace tree::detail;
  bool found = borrows_text<T>;
  if constexpr (Keyed<T>) {
    found = found || borrows_text<typename tree::Node<T>::Key>;
  }
  if constexpr (Specialised<T> && HasData<T>) {
    found = found || borrows_text<DataOf<T>>;
  }
  return found;
}

/// True only if the listed members, however they are padded, cannot fill the class.
template <class T, class... Member>
constexpr bool has_unlisted_members(tree::detail::List<Member...> /*members*/) {
  const auto padded = [](std::size_t size) { return (size + alignof(T) - 1) / alignof(T); };
  // A reference takes the room of a pointer, as does a table of virtual functions.
  return padded(sizeof(T)) > (padded(sizeof(Member)) + ... + (std::is_polymorphic_v<T> ? 1 : 0));
}

template <class T>
constexpr bool require_comparable_part() {
  using namespace tree::detail;
  constexpr auto kKind = kind_of<T, tree::DeclaredLeaves>;
  static_assert(!keeps_borrowed_text<T>(),
                "jit: it keeps its arguments' static data, so text in them must be a std::string");
  if constexpr (Keyed<T>) {
    require_comparable_keys<T>();
  }
  if constexpr (kKind == tree::detail::Kind::kStatic) {
    static_assert(is_comparable_data<T>(),
                  "jit: this static argument cannot be compared, so a change to it would go "
                  "unnoticed. Give it an operator==, or wrap it in Static");
  } else if constexpr (Listed<T> && !Specialised<T>) {
    static_assert(!has_unlisted_members<T>(ChildTypes<T, tree::DeclaredLeaves>()),
                  "jit: this class has members that TENDRIL_FIELDS does not list, so a change to "
                  "them would go unnoticed. List them all");
  } else if constexpr (HasData<T>) {
    static_assert(is_comparable_data<DataOf<T>>(),
                  "jit: the data of this Node cannot be compared, so a change to it would go "
                  "unnoticed. Give it an operator==");
  }
  return true;
}

template <class... T>
constexpr bool require_comparable(tree::detail::List<T...> /*types*/) {
  return (require_comparable_part<T>() && ...);
}

/// Catches a member that is too small for `has_unlisted_members`. The trees must have been walked.
template <class... T>
void require_all_listed(tree::detail::List<T...> /*types*/) {
  using namespace tree::detail;
  const auto require = []<class Class>() {
    if constexpr (MayOmitMembers<Class>) {
      if (is_known_to_omit<Class>.load(std::memory_order_relaxed)) {
        tree::detail::fail(
            {"jit: ", name_of<Class>,
             " has members that TENDRIL_FIELDS does not list, so a change to them would go "
             "unnoticed; list them all"});
      }
    }
  };
  (require.template operator()<T>(), ...);
}

}  // namespace tendril::detail
