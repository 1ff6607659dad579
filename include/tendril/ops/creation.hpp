#pragma once

#include <cstddef>
#include <initializer_list>
#include <iterator>
#include <optional>
#include <vector>

#include <tendril/tensor.hpp>

namespace tendril {

namespace detail {

/// One entry of a braced list: a number, a tensor or another list. It refers to its source.
struct Literal {
  Literal() = default;
  Literal(std::initializer_list<Literal> list) : first(std::data(list)), count(list.size()) {}
  Literal(const Tensor& value) : leaf(value) {}

  template <Number T>
  Literal(T value) : leaf(value), dtype(dtype_of<T>) {}

  template <ComplexNumber T>
  Literal(const T& value) : leaf(value.real()), imaginary(value.imag()), dtype(dtype_of<T>) {}

  template <Number T>
  Literal(const Static<T>& fixed) : Literal(fixed.value()) {}

  const Literal* first = nullptr;
  std::size_t count = 0;
  std::optional<Operand> leaf;
  double imaginary = 0;
  DType dtype = bool_;
};

template <class Range>
using ElementOf = std::iter_value_t<decltype(std::ranges::begin(std::declval<Range&>()))>;

template <class Range>
concept NumberRange = ElementType<ElementOf<Range>>;

Tensor from_literal(const Literal& literal, std::optional<DType> dtype);

/// Copies numbers of dtype `from`. `count`, where it is known, must fit `shape`.
Tensor from_memory(const void* data, DType from, std::optional<std::size_t> count,
                   const Shape* shape, std::optional<DType> dtype);

template <NumberRange Range>
Tensor from_range(Range& range, const Shape* shape, std::optional<DType> dtype) {
  using Element = ElementOf<Range>;
  if constexpr (requires { std::span(range); }) {
    const std::span values(range);
    return from_memory(values.data(), dtype_of<Element>, values.size(), shape, dtype);
  } else {
    std::vector<std::conditional_t<std::same_as<Element, bool>, std::uint8_t, Element>> values;
    for (const Element value : range) {
      values.push_back(value);  // NOLINT(performance-inefficient-vector-operation): size unknown
    }
    return from_range(values, shape, dtype.value_or(dtype_of<Element>));
  }
}

}  // namespace detail

// Data keeps its C++ type unless a dtype is given. A number that an integer dtype cannot hold is a
// ValueError.

/// A 0-d tensor.
template <ElementType T>
Tensor tensor(T value, std::optional<DType> dtype = {}) {
  return detail::from_literal(value, dtype);
}

/// Nested lists of numbers and tensors; among tensors, numbers are weak. Throws ShapeError if the
/// lists are ragged.
inline Tensor tensor(std::initializer_list<detail::Literal> values,
                     std::optional<DType> dtype = {}) {
  return detail::from_literal(values, dtype);
}

/// The list's elements, in row-major order, under `shape`.
Tensor tensor(std::initializer_list<detail::Literal> values, const Shape& shape,
              std::optional<DType> dtype = {});

/// A 1-D copy of a range of numbers.
template <detail::NumberRange Range>
Tensor tensor(Range&& values, std::optional<DType> dtype = {}) {
  return detail::from_range(values, nullptr, dtype);
}

/// A copy of a range in row-major order. One size may be -1. Throws ShapeError unless it fits.
template <detail::NumberRange Range>
Tensor tensor(Range&& values, const Shape& shape, std::optional<DType> dtype = {}) {
  return detail::from_range(values, &shape, dtype);
}

/// A copy of the numbers at `data`, in row-major order.
template <class Pointer>
  requires std::is_pointer_v<Pointer> && ElementType<std::remove_pointer_t<Pointer>>
Tensor tensor(const Pointer& data, const Shape& shape, std::optional<DType> dtype = {}) {
  return detail::from_memory(data, dtype_of<std::remove_pointer_t<Pointer>>, {}, &shape, dtype);
}

/// `x`, converted if a dtype is given.
Tensor asarray(const Tensor& x, std::optional<DType> dtype = {});

/// The array API's spelling of `tensor`.
template <class Data>
  requires Number<std::remove_cvref_t<Data>> || detail::NumberRange<Data>
Tensor asarray(Data&& data, std::optional<DType> dtype = {}) {
  return tensor(data, dtype);
}

inline Tensor asarray(std::initializer_list<detail::Literal> values,
                      std::optional<DType> dtype = {}) {
  return tensor(values, dtype);
}

// Without a dtype the rest give `default_dtype()`. A tensor that is float32 for that reason alone
// has all its digits when it meets float64: `x * full({3}, 0.1)` multiplies by the double 0.1.

/// These give zeros: a tensor is immutable, so nothing could fill it in later.
Tensor empty(const Shape& shape, std::optional<DType> dtype = {});
Tensor empty_like(const Tensor& x, std::optional<DType> dtype = {});

/// 0 or 1 in every element.
Tensor zeros(const Shape& shape, std::optional<DType> dtype = {});
Tensor ones(const Shape& shape, std::optional<DType> dtype = {});

/// `value` everywhere. Without a dtype it is bool, int64 or the default one, as `value` is.
Tensor full(const Shape& shape, Scalar value, std::optional<DType> dtype = {});

/// These have the shape, dtype and device of `x`. A value that the dtype of `x` cannot hold, such
/// as 0.5 for integers, is a ValueError.
Tensor zeros_like(const Tensor& x);
Tensor ones_like(const Tensor& x);
Tensor full_like(const Tensor& x, Scalar value, std::optional<DType> dtype = {});

/// `start`, `start + step`, ... up to and without `stop`; int64 if all three are integers. A last
/// value that misses `stop` only by rounding is left out too. Throws ValueError for a step of zero
/// or a bound that is not finite.
Tensor arange(Scalar start, Scalar stop, Scalar step = 1, std::optional<DType> dtype = {});
Tensor arange(Scalar start, Scalar stop, DType dtype);
Tensor arange(Scalar stop, std::optional<DType> dtype = {});

/// `count` evenly spaced values from `start` to `stop`, both included. An integer dtype rounds
/// down.
Tensor linspace(double start, double stop, Integer count, std::optional<DType> dtype = {});

struct LinspaceOptions {
  /// If false, the values end one step before `stop`.
  bool endpoint = true;
};

/// The same, with a choice of whether `stop` is included.
Tensor linspace(double start, double stop, Integer count, const LinspaceOptions& options,
                std::optional<DType> dtype = {});

/// A matrix with ones on its diagonal.
Tensor eye(Integer rows, std::optional<DType> dtype = {});
Tensor eye(Integer rows, Integer columns, std::optional<DType> dtype = {});

/// The ones lie on diagonal `k`. The main one is 0, and those above it are positive.
Tensor eye(Integer rows, Integer columns, Integer k, std::optional<DType> dtype = {});

}  // namespace tendril
