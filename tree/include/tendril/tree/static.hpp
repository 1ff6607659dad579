#pragma once

#include <concepts>
#include <memory>
#include <type_traits>
#include <utility>

#include <tendril/tree/observer.hpp>

namespace tendril {

namespace tree::detail {

template <class T>
constexpr bool has_equality();

template <class T>
inline constexpr bool elements_have_equality = true;

template <template <class...> class Holder, class... Elements>
  requires requires { std::tuple_size<Holder<Elements...>>::value; } ||
               requires(Holder<Elements...>& holder) { holder.valueless_by_exception(); }
inline constexpr bool elements_have_equality<Holder<Elements...>> =
    std::conjunction_v<std::bool_constant<has_equality<std::remove_cvref_t<Elements>>()>...>;

/// Whether `a == b` compiles and gives a `bool`. Standard containers declare `==` whatever they
/// hold, so their elements are asked too.
template <class T>
constexpr bool has_equality() {
  if constexpr (!requires(const T& a, const T& b) {
                  { a == b } -> std::same_as<bool>;
                }) {
    return false;
  } else if constexpr (requires { requires !std::same_as<typename T::value_type, T>; }) {
    return has_equality<std::remove_cv_t<typename T::value_type>>();
  } else {
    return elements_have_equality<T>;
  }
}

template <class T>
class InlineValue {
 public:
  template <class... Arguments>
  constexpr explicit InlineValue(std::in_place_t /*tag*/, Arguments&&... arguments)
      : value_(static_cast<T>(std::forward<Arguments>(arguments))...) {}

  constexpr const T& get() const noexcept { return value_; }

 private:
  T value_;
};

/// Copies share one object, whose address is their identity. A move copies, so it is never null.
template <class T>
class SharedValue {
 public:
  template <class... Arguments>
  explicit SharedValue(std::in_place_t /*tag*/, Arguments&&... arguments)
      : value_(new T(static_cast<T>(std::forward<Arguments>(arguments))...)) {}
  SharedValue(const SharedValue&) = default;
  SharedValue& operator=(const SharedValue&) = default;

  const T& get() const noexcept { return *value_; }

 private:
  std::shared_ptr<const T> value_;
};

}  // namespace tree::detail

/// A value that trees carry along unchanged and never look into: a `double` that is not to be
/// differentiated, a `std::function`, a frozen tensor. It converts to and from its `T`, and is
/// compared by value where it can be, else by identity, which copies of a `Static` share.
template <class T>
class Static {
 public:
  constexpr Static()
    requires std::default_initializable<T>
      : storage_(std::in_place) {}

  template <class From = T>
    requires(!std::same_as<std::remove_cvref_t<From>, Static> && std::is_convertible_v<From, T>)
  // NOLINTNEXTLINE(bugprone-forwarding-reference-overload): the constraint excludes Static.
  constexpr Static(From&& value) : storage_(std::in_place, std::forward<From>(value)) {}

  /// The value held. To change it, assign to the `Static`.
  constexpr const T& value() const noexcept {
    observed_.note_read();
    return storage_.get();
  }
  constexpr operator const T&() const noexcept { return value(); }
  constexpr const T* operator->() const noexcept { return std::addressof(value()); }

  /// Calls the value held.
  template <class... Arguments>
    requires std::invocable<const T&, Arguments...>
  constexpr decltype(auto) operator()(Arguments&&... arguments) const {
    return value()(std::forward<Arguments>(arguments)...);
  }

  // A template, so that `step == 0.5` converts `step` and is not ambiguous.
  template <std::same_as<Static> Other>
    requires(tree::detail::has_equality<T>())
  constexpr bool operator==(const Other& other) const {
    return value() == other.value();
  }

 private:
  std::conditional_t<tree::detail::has_equality<T>() && std::is_copy_constructible_v<T>,
                     tree::detail::InlineValue<T>, tree::detail::SharedValue<T>>
      storage_;
  [[no_unique_address]] tree::detail::Observed observed_;
};

template <class T>
Static(T) -> Static<T>;

}  // namespace tendril
