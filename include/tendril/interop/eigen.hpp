#pragma once

#include <concepts>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>

#include <Eigen/Core>

#include <tendril/interop/as_tensors.hpp>

// Eigen's dense matrices, arrays, maps, blocks and expressions as raw arrays, and as leaves of
// trees. A type that is a vector at compile time has rank 1, and any other has rank 2.

namespace tendril {

namespace detail {

template <class Derived>
Derived* eigen_derived(const Eigen::DenseBase<Derived>*);

/// The type that Eigen knows, of which `T` may be a subclass.
template <class T>
using EigenDerived = std::remove_pointer_t<decltype(detail::eigen_derived(std::declval<T*>()))>;

template <class T>
concept EigenScalar = Number<T> || std::same_as<T, Eigen::half> || std::same_as<T, Eigen::bfloat16>;

template <class T>
concept EigenDense = std::is_class_v<T> && EigenScalar<typename EigenDerived<T>::Scalar>;

/// An indexed view of Eigen 3.4 can have the flag without the member.
template <class T>
concept EigenStrided =
    (T::Flags & Eigen::DirectAccessBit) != 0 && requires(const T& array) { array.data(); };

template <class T>
constexpr DType eigen_dtype() {
  if constexpr (Number<T>) {
    return dtype_of<T>;
  } else {
    return std::same_as<T, Eigen::half> ? float16 : bfloat16;
  }
}

/// A `Plain` matrix or array with a tensor's elements. Rank 1 gives a row if `as_row`, or else a
/// column.
template <class Plain>
Plain make_eigen(const Tensor& tensor, bool as_row) {
  const Shape shape = tensor.shape();
  if (shape.size() > (Plain::IsVectorAtCompileTime ? 1 : 2)) {
    throw_shape_does_not_fit(tensor, Plain::IsVectorAtCompileTime
                                         ? "an Eigen vector, which has one axis"
                                         : "an Eigen matrix, which has two axes");
  }
  const bool is_matrix = shape.size() == 2;
  const Eigen::Index rows = is_matrix ? shape[0] : as_row ? 1 : tensor.size();
  const Eigen::Index columns = is_matrix ? shape[1] : as_row ? tensor.size() : 1;

  const auto check = [&](Eigen::Index size, int fixed, int most, const char* unit) {
    if (fixed != Eigen::Dynamic ? size != fixed : most != Eigen::Dynamic && size > most) {
      throw_shape_does_not_fit(tensor, (fixed != Eigen::Dynamic ? "an Eigen type with "
                                                                : "an Eigen type with at most ") +
                                           std::to_string(most) + unit);
    }
  };
  check(rows, Plain::RowsAtCompileTime, Plain::MaxRowsAtCompileTime, " rows");
  check(columns, Plain::ColsAtCompileTime, Plain::MaxColsAtCompileTime, " columns");

  Plain plain;
  plain.resize(rows, columns);
  write_elements(tensor, plain.data(),
                 is_matrix ? Shape{plain.rowStride(), plain.colStride()} : Shape());
  return plain;
}

}  // namespace detail

template <detail::EigenDense T>
struct RawArray<T> {
  using Derived = detail::EigenDerived<T>;
  using Scalar = typename Derived::Scalar;
  using Dynamic = std::conditional_t<std::derived_from<T, Eigen::ArrayBase<Derived>>,
                                     Eigen::Array<Scalar, Eigen::Dynamic, Eigen::Dynamic>,
                                     Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic>>;

  static constexpr DType dtype = detail::eigen_dtype<Scalar>();
  static constexpr bool owns_elements = std::derived_from<T, Eigen::PlainObjectBase<Derived>>;
  static constexpr bool is_row = Derived::RowsAtCompileTime == 1;

  static RawView view(const Derived& array) {
    if constexpr (!detail::EigenStrided<Derived>) {
      using Plain = typename Derived::PlainObject;
      auto evaluated = std::make_shared<const Plain>(array);
      RawView result = RawArray<Plain>::view(*evaluated);
      result.owner = std::move(evaluated);
      return result;
    } else if constexpr (Derived::IsVectorAtCompileTime) {
      return {.data = array.data(), .shape = {array.size()}, .strides = {array.innerStride()}};
    } else {
      return {.data = array.data(),
              .shape = {array.rows(), array.cols()},
              .strides = {array.rowStride(), array.colStride()}};
    }
  }

  static T make(const Tensor& tensor)
    requires owns_elements
  {
    return detail::make_eigen<T>(tensor, is_row);
  }

  static Dynamic make_result(const Tensor& tensor) {
    return detail::make_eigen<Dynamic>(tensor, is_row);
  }
};

template <detail::EigenDense T>
struct tree::Node<T> {
  static constexpr bool is_leaf = true;
  static constexpr std::string_view name = "Eigen matrix";

  static bool equal(const T& a, const T& b) {
    return a.rows() == b.rows() && a.cols() == b.cols() && (a.array() == b.array()).all();
  }
};

}  // namespace tendril
