#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>

#include <tendril/tensor.hpp>

namespace tendril {

/// The limits of a floating dtype.
struct FloatInfo {
  int bits = 0;
  /// The distance from 1 to the next value above it.
  double eps = 0;
  /// The largest and the lowest finite value.
  double max = 0;
  double min = 0;
  double smallest_normal = 0;
  DType dtype = float32;
};

/// A complex dtype has those of its parts. Throws DTypeError for one that is not floating either.
FloatInfo finfo(DType dtype);
FloatInfo finfo(const Tensor& x);

/// The limits of an integer dtype.
struct IntegerInfo {
  int bits = 0;
  std::uint64_t max = 0;
  std::int64_t min = 0;
  DType dtype = int32;
};

/// Throws DTypeError unless the dtype is an integer one.
IntegerInfo iinfo(DType dtype);
IntegerInfo iinfo(const Tensor& x);

/// Whether `to` holds every value of `from`. As in NumPy, float64 counts as holding all integers.
bool can_cast(DType from, DType to);
bool can_cast(const Tensor& from, DType to);

/// `integral` is both kinds of integer, and `numeric` is everything but bool.
enum class DTypeKind {
  boolean,
  signed_integer,
  unsigned_integer,
  integral,
  real_floating,
  numeric,
  complex_floating
};

/// Whether `dtype` is of a kind, is of one of several, or is another dtype.
bool isdtype(DType dtype, DTypeKind kind);
bool isdtype(DType dtype, std::initializer_list<DTypeKind> kinds);
constexpr bool isdtype(DType dtype, DType other) { return dtype == other; }

namespace detail {

/// A dtype, or else a weak number.
struct Promotable {
  Promotable(DType given) : dtype(given) {}
  Promotable(const Tensor& tensor) : dtype(tensor.dtype()) {}

  template <Number T>
  Promotable(T value) : number(value) {}

  std::optional<DType> dtype;
  Scalar number = false;
};

DType promote_all(std::initializer_list<Promotable> operands);

}  // namespace detail

/// The dtype of an op between any number of dtypes, tensors and C++ numbers, which are weak.
template <std::convertible_to<detail::Promotable>... Operands>
  requires(sizeof...(Operands) > 0)
DType result_type(const Operands&... operands) {
  return detail::promote_all({detail::Promotable(operands)...});
}

}  // namespace tendril
