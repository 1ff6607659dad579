#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <tendril/tensor.hpp>

namespace tendril {

/// An integer, or `none`.
class OptionalInteger {
 public:
  constexpr OptionalInteger(None) {}
  constexpr OptionalInteger(Integer value) : value_(value) {}

  template <detail::IntegerType T>
  constexpr OptionalInteger(T value) : value_(Integer(value)) {}

  constexpr const std::optional<std::int64_t>& get() const { return value_; }

 private:
  std::optional<std::int64_t> value_;
};

/// Python's `start:stop:step`.
struct Slice {
  OptionalInteger start = none;
  OptionalInteger stop = none;
  OptionalInteger step = none;
};

/// A whole axis.
constexpr Slice slice() { return {}; }

/// Every `step`-th element from `start` up to, and without, `stop`. As in Python, negative ends
/// count from the back, and ends beyond the axis are cut to it.
constexpr Slice slice(OptionalInteger start, OptionalInteger stop, OptionalInteger step = none) {
  return {start, stop, step};
}

/// The types of `newaxis` and `ellipsis`.
struct NewAxis {};
struct Ellipsis {};

/// As an index, inserts an axis of size 1.
inline constexpr NewAxis newaxis{};

/// As an index, stands for all the axes that the others leave.
inline constexpr Ellipsis ellipsis{};

namespace detail {

struct IndexEntry {
  enum class Kind { integer, slice, newaxis, ellipsis, tensor };

  Kind kind;
  std::int64_t integer = 0;
  Slice slice{};
  Tensor tensor{};
};

}  // namespace detail

/// One index: an integer, a slice, `newaxis`, `ellipsis`, or a tensor of integers or bools.
class Index : public detail::IndexEntry {
 public:
  template <detail::IntegerType T>
  Index(T index) : IndexEntry{.kind = Kind::integer, .integer = Integer(index)} {}
  Index(const Slice& range) : IndexEntry{.kind = Kind::slice, .slice = range} {}
  Index(NewAxis) : IndexEntry{.kind = Kind::newaxis} {}
  Index(Ellipsis) : IndexEntry{.kind = Kind::ellipsis} {}
  Index(Tensor indices) : IndexEntry{.kind = Kind::tensor, .tensor = std::move(indices)} {}
};

/// `x(indices...)` for a list whose length is known only at run time.
Tensor index(const Tensor& x, std::span<const Index> indices);

/// A part of a tensor, from `Tensor::at`. Values broadcast to the part's shape. A floating tensor
/// is promoted with them, as by `+`. An integer tensor keeps its dtype: a floating value is a
/// DTypeError, and an integer that does not fit is a ValueError.
class [[nodiscard]] At {
 public:
  At(Tensor whole, std::vector<Index> indices)
      : whole_(std::move(whole)), indices_(std::move(indices)) {}

  /// The tensor with the part replaced. Where an index repeats, the last value wins.
  Tensor set(Operand values) const&;
  Tensor set(Operand values) &&;

  /// The tensor with `values` added to the part, once for each time that an index occurs.
  Tensor add(Operand values) const&;
  Tensor add(Operand values) &&;

  /// The same with a product, whose derivatives are right at zeros and at repeated indices.
  Tensor multiply(Operand values) const&;
  Tensor multiply(Operand values) &&;

  /// The same with `minimum` and `maximum`. All that tie for an element share its gradient evenly.
  Tensor min(Operand values) const&;
  Tensor min(Operand values) &&;
  Tensor max(Operand values) const&;
  Tensor max(Operand values) &&;

 private:
  Tensor whole_;
  std::vector<Index> indices_;
};

/// EagerPy's spelling of `x.at(indices...).set(values)`.
Tensor index_update(const Tensor& x, const Index& index, Operand values);
Tensor index_update(const Tensor& x, std::initializer_list<Index> indices, Operand values);

/// The entries of `x` at `indices` along `axis`, which the axes of `indices` replace. With `none`,
/// `x` counts as flat. Throws IndexError for an index out of range.
Tensor take(const Tensor& x, const Tensor& indices, OptionalInteger axis = none);

/// For each position of the other axes, the entries at that position's `indices` along `axis`.
/// `indices` has the rank of `x` and broadcasts with it on the other axes.
Tensor take_along_axis(const Tensor& x, const Tensor& indices, Integer axis = -1);

/// The block of `x` that has these `sizes` and begins at `starts`, which are integers or 0-d
/// integer tensors, one for each axis. A negative start counts from the end. A block that reaches
/// outside `x` is an IndexError.
Tensor dynamic_slice(const Tensor& x, const std::vector<Operand>& starts, const Shape& sizes);

/// `x` with `block` written there, as by `at(...).set`.
Tensor dynamic_update_slice(Tensor x, const Tensor& block, const std::vector<Operand>& starts);

/// For each axis, the int64 coordinates of the elements that are not zero.
std::vector<Tensor> nonzero(const Tensor& x);

template <std::convertible_to<Index>... Indices>
Tensor Tensor::operator()(const Indices&... indices) const {
  return index(*this, std::array<Index, sizeof...(Indices)>{Index(indices)...});
}

template <std::convertible_to<Index>... Indices>
At Tensor::at(const Indices&... indices) const& {
  return {*this, {Index(indices)...}};
}

template <std::convertible_to<Index>... Indices>
At Tensor::at(const Indices&... indices) && {
  std::vector<Index> list{Index(indices)...};
  return {std::move(*this), std::move(list)};
}

}  // namespace tendril
