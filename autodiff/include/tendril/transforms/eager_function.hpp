#pragma once

#include <concepts>
#include <optional>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include <tendril/interop/as_tensors.hpp>

namespace tendril {

namespace detail {

inline constexpr std::string_view kEagerFunction = "eager_function";

/// `std::invoke`, with fewer levels in a compiler's message.
template <class F, class... Arguments>
decltype(auto) invoke(F& function, Arguments&&... arguments) {
  if constexpr (std::is_member_pointer_v<F>) {
    return std::apply(function, std::forward_as_tuple(std::forward<Arguments>(arguments)...));
  } else {
    return function(std::forward<Arguments>(arguments)...);
  }
}

/// The raw arrays of one call.
class RawInputs {
 public:
  /// The argument with tensors in place of its raw arrays, or the argument itself if it has none.
  template <class T, class Found = RawTypes<T>>
  decltype(auto) wrap(T&& argument) {
    if constexpr (Found::size == 0) {
      return std::forward<T>(argument);
    } else {
      const auto wrap_leaf = [this]<class Array>(Array&& raw) {
        // An rvalue in a const tree was made by a Node, and will not last through the call.
        if constexpr (std::is_lvalue_reference_v<Array>) {
          return noted(scope_.borrow(kEagerFunction, source_of(raw)));
        } else {
          return noted(take_raw(kEagerFunction, std::forward<Array>(raw)));
        }
      };
      return wrap_tree<Found, Opaque::carried>(kEagerFunction, wrap_leaf, std::as_const(argument));
    }
  }

  /// The dtype that holds all the floating arrays, or else that of the first array.
  std::optional<DType> leading_dtype() const { return dtype_; }

  void end_borrows() { scope_.end(); }

 private:
  Tensor noted(Tensor tensor) {
    dtype_ = dtype_ ? detail::leading_dtype(*dtype_, tensor.dtype()) : tensor.dtype();
    return tensor;
  }

  BorrowScope scope_;
  std::optional<DType> dtype_;
};

template <class Argument>
using Wrapped = decltype(std::declval<RawInputs&>().wrap(std::declval<Argument>()));

/// How the function sees an argument. A wrapped one is const, since a write to it would be lost.
template <class T>
using EagerArgument = std::conditional_t<std::is_reference_v<T>, T, const T&>;

/// Everything that this makes but the result is gone when it returns, so a borrowed array that is
/// in use afterwards has really outlived the call.
template <class R, bool kHasTensor, class Found, class F, class... Arguments>
auto call_on_tensors(RawInputs& inputs, F& function, Arguments&&... arguments) {
  std::tuple<Wrapped<Arguments>...> wrapped{inputs.wrap(std::forward<Arguments>(arguments))...};
  const auto call = [&]() -> decltype(auto) {
    return std::apply(
        [&](auto&... each) -> decltype(auto) {
          return detail::invoke(function, static_cast<EagerArgument<Wrapped<Arguments>>>(each)...);
        },
        wrapped);
  };
  using Result = decltype(call());
  if constexpr (!HoldsTensor<Result> || (std::is_void_v<R> && kHasTensor)) {
    return call();
  } else if constexpr (std::is_void_v<R>) {
    using Input = LeadingType<Found>;
    return unwrap_tree<Opaque::carried>(kEagerFunction, FamilyTarget<Input>(inputs.leading_dtype()),
                                        call());
  } else {
    return unwrap_tree<Opaque::carried>(kEagerFunction, NamedTarget<R>(), call());
  }
}

template <class R, bool kHasTensor, class F, class... Arguments,
          class Found = RawTypes<Arguments...>>
decltype(auto) call_eagerly(F& function, Arguments&&... arguments) {
  if constexpr (Found::size == 0 && std::is_void_v<R>) {
    return detail::invoke(function, std::forward<Arguments>(arguments)...);
  } else {
    RawInputs inputs;
    const auto call = [&] {
      return call_on_tensors<R, kHasTensor, Found>(inputs, function,
                                                   std::forward<Arguments>(arguments)...);
    };
    if constexpr (std::is_void_v<decltype(call())>) {
      call();
      inputs.end_borrows();
    } else {
      auto result = call();
      inputs.end_borrows();
      return result;
    }
  }
}

template <class F, class... Arguments>
inline constexpr bool starts_with_own_object = false;

template <class Member, class Class, class Object, class... Arguments>
inline constexpr bool starts_with_own_object<Member Class::*, Object, Arguments...> =
    std::is_base_of_v<Class, std::remove_cvref_t<Object>>;

template <class R, class F>
class EagerFunction {
 public:
  explicit EagerFunction(F function) : function_(std::move(function)) {}

  template <class... Arguments, class Found = RawTypes<Arguments...>>
  decltype(auto) operator()(Arguments&&... arguments) const {
    constexpr bool kHasTensor = (HoldsTensor<Arguments> || ...);
    if constexpr (starts_with_own_object<F, Arguments...>) {
      return call_member<kHasTensor, Found>(std::forward<Arguments>(arguments)...);
    } else {
      return call_eagerly<R, kHasTensor>(function_, std::forward<Arguments>(arguments)...);
    }
  }

 private:
  /// The object has the type that the member needs, so its raw arrays stay as they are.
  template <bool kHasTensor, class Found, class Object, class... Arguments>
  decltype(auto) call_member(Object&& object, Arguments&&... arguments) const {
    const auto bound = [&]<class... Seen>(Seen&&... seen) -> decltype(auto) {
      return (std::forward<Object>(object).*function_)(std::forward<Seen>(seen)...);
    };
    return call_eagerly<R, kHasTensor>(bound, std::forward<Arguments>(arguments)...);
  }

  mutable F function_;
};

}  // namespace detail

/// The function that calls `function` with tensors in place of the raw arrays in its arguments,
/// which it borrows and never writes to. If the arguments hold raw arrays and no Tensor, the
/// result's tensors come back in the family and element type of the widest floating raw array, or
/// else of the first. Given `R`, they always come back as that type. Converting them throws as
/// `as_raw_tensors` does.
template <class R = void, class F>
  requires std::constructible_from<std::decay_t<F>, F>
[[nodiscard]] auto eager_function(F&& function) {
  return detail::EagerFunction<R, std::decay_t<F>>(std::forward<F>(function));
}

}  // namespace tendril
