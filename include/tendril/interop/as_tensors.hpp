#pragma once

#include <concepts>
#include <tuple>
#include <type_traits>
#include <utility>

#include <tendril/detail/raw_trees.hpp>

// Conversions between raw arrays and tensors. No result refers to an array that the caller still
// has: an rvalue that owns its elements is taken over, and anything else is copied.

namespace tendril {

/// A raw array as a tensor of its shape and dtype, or a tensor as it is.
template <class T>
Tensor astensor(T&& array) {
  if constexpr (Raw<T>) {
    return detail::take_raw("astensor", std::forward<T>(array));
  } else {
    static_assert(std::same_as<std::remove_cvref_t<T>, Tensor>,
                  "astensor: this is neither a Tensor nor a raw array. Include its header from "
                  "<tendril/interop/> or specialise RawArray; for a tree, use as_tensors");
    return std::forward<T>(array);
  }
}

/// The tree with a tensor in place of each raw array, in standard containers and class templates.
template <class T, class Found = detail::RawTypes<T>>
[[nodiscard]] auto as_tensors(T&& arrays) {
  const auto wrap = []<class Array>(Array&& raw) {
    return detail::take_raw("as_tensors", std::forward<Array>(raw));
  };
  return detail::wrap_tree<Found, detail::Opaque::refused>("as_tensors", wrap,
                                                           std::forward<T>(arrays));
}

/// The tree with an `R`, a raw array or a number, in place of each tensor. Throws DTypeError from
/// floating point to an integer, ValueError for an integer that `R` cannot hold exactly or a
/// number that would become infinite, and ShapeError for a shape that it cannot have.
template <class R, class T>
[[nodiscard]] auto as_raw_tensors(T&& tensors) {
  return detail::unwrap_tree<detail::Opaque::refused>("as_raw_tensors", detail::NamedTarget<R>(),
                                                      std::forward<T>(tensors));
}

namespace detail {

/// Gives trees of tensors back in the form of an `Input`.
template <class Input>
class Restore {
 public:
  explicit Restore(DType dtype) : dtype_(dtype) {}

  template <class T>
  [[nodiscard]] auto operator()(T&& tensors) const {
    if constexpr (Raw<Input>) {
      return unwrap_tree<Opaque::refused>("restore", FamilyTarget<Input>(dtype_),
                                          std::forward<T>(tensors));
    } else {
      return std::forward<T>(tensors);
    }
  }

  template <class... T>
    requires(sizeof...(T) > 1)
  [[nodiscard]] auto operator()(T&&... tensors) const {
    return std::tuple{(*this)(std::forward<T>(tensors))...};
  }

 private:
  DType dtype_;
};

}  // namespace detail

/// The pair of `astensor(array)` and a restore function. If `array` was raw, that function turns
/// the tensors of a tree into its family and element type, and throws as `as_raw_tensors` does;
/// otherwise it returns the tree. Given several trees, it returns a tuple.
template <class T>
[[nodiscard]] auto astensor_(T&& array) {
  Tensor tensor = tendril::astensor(std::forward<T>(array));
  const detail::Restore<std::remove_cvref_t<T>> restore(tensor.dtype());
  return std::pair(std::move(tensor), restore);
}

/// The pair of a tuple with `astensor` of each array, and the restore function of the first. If
/// that is a floating raw array and another raw array is wider, it is the restore function of the
/// widest.
template <class First, class... Others>
[[nodiscard]] auto astensors_(First&& first, Others&&... others) {
  std::tuple tensors{tendril::astensor(std::forward<First>(first)),
                     tendril::astensor(std::forward<Others>(others))...};
  using Input = std::remove_cvref_t<First>;
  DType dtype = std::get<0>(tensors).dtype();
  if constexpr (Raw<Input> && is_floating(detail::constant_dtype<Input>().value_or(float32))) {
    std::apply(
        [&](const Tensor& /*first*/, const auto&... each) {
          ((dtype = Raw<Others> ? detail::leading_dtype(dtype, each.dtype()) : dtype), ...);
        },
        tensors);
    using Arrays =
        decltype(detail::select_raw(detail::List<Input, std::remove_cvref_t<Others>...>()));
    return std::pair(std::move(tensors), detail::Restore<detail::LeadingType<Arrays>>(dtype));
  } else {
    return std::pair(std::move(tensors), detail::Restore<Input>(dtype));
  }
}

}  // namespace tendril
