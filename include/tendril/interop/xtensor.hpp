#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>

#include <tendril/detail/xtensor_versions.hpp>
#include <tendril/interop/as_tensors.hpp>

// xtensor's arrays, views and expressions as raw arrays, and as leaves of trees.

namespace tendril {

namespace detail {

template <class T>
concept XtensorExpression = xt::is_xexpression<T>::value && ElementType<typename T::value_type>;

template <class T>
inline constexpr bool is_xtensor_container = false;

template <class Storage, xt::layout_type kLayout, class Sizes, class Tag>
inline constexpr bool is_xtensor_container<xt::xarray_container<Storage, kLayout, Sizes, Tag>> =
    true;

template <class Storage, std::size_t kRank, xt::layout_type kLayout, class Tag>
inline constexpr bool is_xtensor_container<xt::xtensor_container<Storage, kRank, kLayout, Tag>> =
    true;

template <class T, class Sizes, xt::layout_type kLayout, bool kSharable, class Tag>
inline constexpr bool
    is_xtensor_container<xt::xfixed_container<T, Sizes, kLayout, kSharable, Tag>> = true;

/// Whether `data`, `data_offset` and `strides` lead to the elements. Other expressions have those
/// members too: the strides of `xt::real`, for one, count complex numbers.
template <class T>
inline constexpr bool is_xtensor_strided = requires(const T& array) {
  requires std::derived_from<T, xt::xcontainer<T>>;
  { array.storage().data() } -> std::convertible_to<const typename T::value_type*>;
};

template <class View, class Viewed>
concept StridedXtensorView = is_xtensor_strided<std::remove_cvref_t<Viewed>> &&
                             xt::has_data_interface<View>::value && xt::has_strides<View>::value;

template <class Viewed, class... Slices>
inline constexpr bool is_xtensor_strided<xt::xview<Viewed, Slices...>> =
    StridedXtensorView<xt::xview<Viewed, Slices...>, Viewed>;

template <class Viewed, class Sizes, xt::layout_type kLayout, class Flat>
inline constexpr bool is_xtensor_strided<xt::xstrided_view<Viewed, Sizes, kLayout, Flat>> =
    StridedXtensorView<xt::xstrided_view<Viewed, Sizes, kLayout, Flat>, Viewed>;

/// Some of xtensor's sequences convert to any type, which makes Shape's constructor ambiguous.
template <class Sizes>
Shape from_xtensor_sizes(const Sizes& sizes) {
  Shape shape;
  shape.append(sizes);
  return shape;
}

}  // namespace detail

template <detail::XtensorExpression T>
struct RawArray<T> {
  using Dynamic = xt::xarray<std::remove_cv_t<typename T::value_type>>;

  static constexpr DType dtype = dtype_of<typename T::value_type>;
  static constexpr bool owns_elements = detail::is_xtensor_container<T>;

  static RawView view(const T& array) {
    if constexpr (detail::is_xtensor_strided<T>) {
      return {.data = array.data() + array.data_offset(),
              .shape = detail::from_xtensor_sizes(array.shape()),
              .strides = detail::from_xtensor_sizes(array.strides())};
    } else {
      auto evaluated = std::make_shared<const Dynamic>(array);
      RawView result = RawArray<Dynamic>::view(*evaluated);
      result.owner = std::move(evaluated);
      return result;
    }
  }

  /// Where the rank is fixed the tensor must have it, or be 0-d.
  static T make(const Tensor& tensor)
    requires owns_elements
  {
    const Shape shape = tensor.shape();
    T array;
    if constexpr (xt::detail::is_fixed<typename T::shape_type>::value) {
      if (shape.empty() ? array.size() != 1 : shape != detail::from_xtensor_sizes(array.shape())) {
        detail::throw_shape_does_not_fit(
            tensor, "an xtensor_fixed of shape " +
                        tendril::to_string(detail::from_xtensor_sizes(array.shape())));
      }
    } else {
      typename T::shape_type sizes{};
      if (!xt::resize_container(sizes, shape.size()) && !shape.empty()) {
        detail::throw_shape_does_not_fit(tensor,
                                         "an xtensor of rank " + std::to_string(sizes.size()));
      }
      std::fill(sizes.begin(), sizes.end(), 1);
      std::copy(shape.begin(), shape.end(), sizes.begin());
      // Without force, a 0-d shape would count as unchanged.
      array.resize(sizes, /*force=*/true);
    }
    detail::write_elements(tensor, array.data(),
                           shape.empty() ? Shape() : detail::from_xtensor_sizes(array.strides()));
    return array;
  }

  static Dynamic make_result(const Tensor& tensor) { return RawArray<Dynamic>::make(tensor); }
};

template <detail::XtensorExpression T>
struct tree::Node<T> {
  static constexpr bool is_leaf = true;
  static constexpr std::string_view name = "xtensor array";
};

}  // namespace tendril
