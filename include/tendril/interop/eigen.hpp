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
concept EigenScalar =
    ElementType<T> || std::same_as<T, Eigen::half> || std::same_as<T, Eigen::bfloat16>;

template <class T>
concept EigenDense = std::is_class_v<T> && EigenScalar<typename EigenDerived<T>::Scalar>;

/// An indexed view of Eigen 3.4 can have the flag without the member.
template <class T>
concept EigenStrided =
    (T::Flags & Eigen::DirectAccessBit) != 0 && requires(const T& array) { array.data(); };

/// Where the elements of a strided Eigen expression lie.
template <class Scalar>
struct EigenLayout {
  const Scalar* data;
  Eigen::Index row_stride;
  Eigen::Index column_stride;

  EigenLayout from(Eigen::Index row, Eigen::Index column) const {
    return {data + row * row_stride + column * column_stride, row_stride, column_stride};
  }
};

template <class T>
using EigenNested = std::remove_cvref_t<decltype(std::declval<const T&>().nestedExpression())>;

template <class T>
inline constexpr bool is_eigen_reshaped = false;

#if EIGEN_VERSION_AT_LEAST(3, 4, 0)
template <class Nested, int kRows, int kColumns, int kOrder>
inline constexpr bool is_eigen_reshaped<Eigen::Reshaped<Nested, kRows, kColumns, kOrder>> = true;
#endif

template <class T>
constexpr bool views_eigen_reshaped() {
  if constexpr (is_eigen_reshaped<T>) {
    return true;
  } else if constexpr (requires { typename EigenNested<T>; }) {
    return views_eigen_reshaped<EigenNested<T>>();
  } else {
    return false;
  }
}

/// Eigen 3.4 reports the strides of a reshaped view as if the elements that it views had no gaps,
/// and the views of that view inherit the fault. So theirs are worked out from what they view.
template <class T>
EigenLayout<typename T::Scalar> eigen_layout(const T& array) {
  if constexpr (!views_eigen_reshaped<T>()) {
    return {array.data(), array.rowStride(), array.colStride()};
  } else {
    using Nested = EigenNested<T>;
    const auto nested = detail::eigen_layout<Nested>(array.nestedExpression());
    if constexpr (is_eigen_reshaped<T>) {
      // It is strided only if it takes the elements in the order of their memory.
      if constexpr (Nested::IsRowMajor) {
        return {nested.data, nested.column_stride * array.cols(), nested.column_stride};
      } else {
        return {nested.data, nested.row_stride, nested.row_stride * array.rows()};
      }
    } else if constexpr (requires { array.startRow(); }) {
      return nested.from(array.startRow(), array.startCol());
    } else if constexpr (requires { array.index(); }) {
      const Eigen::Index diagonal = array.index();
      return {(diagonal < 0 ? nested.from(-diagonal, 0) : nested.from(0, diagonal)).data,
              nested.row_stride + nested.column_stride, 0};
    } else if constexpr (std::same_as<T, Eigen::Transpose<Nested>> ||
                         std::same_as<T, Eigen::Transpose<const Nested>>) {
      return {nested.data, nested.column_stride, nested.row_stride};
    } else if constexpr (requires { array.rowIndices(); }) {
      return {array.data(), array.rowStride(), array.colStride()};
    } else {
      return nested;  // It makes a matrix an array, or the reverse.
    }
  }
}

template <class T>
constexpr DType eigen_dtype() {
  if constexpr (ElementType<T>) {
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
    } else {
      const auto [data, row_stride, column_stride] = detail::eigen_layout(array);
      if constexpr (Derived::IsVectorAtCompileTime) {
        return {.data = data,
                .shape = {array.size()},
                .strides = {is_row ? column_stride : row_stride}};
      } else {
        return {.data = data,
                .shape = {array.rows(), array.cols()},
                .strides = {row_stride, column_stride}};
      }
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
