#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <span>
#include <string>
#include <type_traits>

namespace tendril {

/// The type of `none`.
struct None {
  explicit constexpr None() = default;
};

/// No value: an open end of a slice, a missing bound, all axes, an argument that is not mapped.
inline constexpr None none{};

namespace detail {

template <class T>
concept IntegerType = std::integral<T> && !std::same_as<T, bool> && sizeof(T) <= 8;

template <class Range>
concept IntegerRange = requires(const Range& range) {
  range.end();
  requires IntegerType<std::remove_cvref_t<decltype(*range.begin())>>;
};

[[noreturn]] void throw_no_such_axis(std::span<const std::int64_t> shape, std::int64_t axis);

}  // namespace detail

/// A size, axis or index. It converts from every integer type, and from no floating-point one.
class Integer {
 public:
  /// A value beyond int64 saturates, so that it is refused later instead of turning negative.
  template <detail::IntegerType T>
  constexpr Integer(T value)
      : value_(value > 0 && static_cast<std::uint64_t>(value) > INT64_MAX
                   ? INT64_MAX
                   : static_cast<std::int64_t>(value)) {}

  constexpr operator std::int64_t() const { return value_; }

 private:
  std::int64_t value_;
};

/// The sizes of a tensor's axes: a comparable range of int64.
class Shape {
 public:
  using value_type = std::int64_t;
  using iterator = std::int64_t*;
  using const_iterator = const std::int64_t*;

  /// The shape of a single number.
  Shape() noexcept : data_(inline_) {}
  Shape(std::initializer_list<Integer> sizes) : Shape() { append(sizes); }

  template <detail::IntegerType T>
  Shape(T size) : Shape{Integer(size)} {}

  template <detail::IntegerRange Range>
  Shape(const Range& sizes) : Shape() {
    append(sizes);
  }

  Shape(const Shape& other) : Shape() { append(other); }
  Shape(Shape&& other) noexcept : Shape() { take(other); }

  Shape& operator=(const Shape& other) & {
    if (this != &other) {
      size_ = 0;
      append(other);
    }
    return *this;
  }

  Shape& operator=(Shape&& other) & noexcept {
    if (this != &other) {
      take(other);
    }
    return *this;
  }

  ~Shape() { release(); }

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  std::int64_t* data() { return data_; }
  const std::int64_t* data() const { return data_; }
  iterator begin() { return data_; }
  iterator end() { return data_ + size_; }
  const_iterator begin() const { return data_; }
  const_iterator end() const { return data_ + size_; }

  /// The size of `axis`, where -1 is the last. Throws IndexError if there is no such axis.
  std::int64_t& operator[](Integer axis) & { return data_[position(axis)]; }
  std::int64_t operator[](Integer axis) const& { return data_[position(axis)]; }

  void push_back(Integer size) {
    if (size_ == capacity_) {
      grow();
    }
    data_[size_++] = size;
  }

  /// Adds the sizes of another range at the end.
  template <class Range>
    requires requires(const Range& range) { Integer(*range.begin()); }
  void append(const Range& sizes) {
    for (const auto size : sizes) {
      push_back(size);
    }
  }

  /// By position, because `sizes` may be this shape, whose memory moves as it grows.
  void append(const Shape& sizes) {
    for (std::uint32_t axis = 0, count = sizes.size_; axis < count; ++axis) {
      push_back(sizes.data_[axis]);
    }
  }

  friend bool operator==(const Shape& a, const Shape& b) {
    return a.size_ == b.size_ &&
           __builtin_memcmp(a.data_, b.data_, a.size_ * sizeof(*a.data_)) == 0;
  }

 private:
  static constexpr std::uint32_t kInline = 6;

  std::int64_t position(std::int64_t axis) const {
    const std::int64_t rank = size_;
    if (axis < -rank || axis >= rank) {
      detail::throw_no_such_axis({data_, size_}, axis);
    }
    return axis < 0 ? axis + rank : axis;
  }

  void release() noexcept {
    if (capacity_ > kInline) {
      free_heap();
    }
  }

  void free_heap() noexcept;
  void grow();
  void take(Shape& other) noexcept;

  std::int64_t* data_;
  std::uint32_t size_ = 0;
  std::uint32_t capacity_ = kInline;
  std::int64_t inline_[kInline];
};

/// The sizes in brackets, such as "[2, 3]".
std::string to_string(const Shape& shape);
std::ostream& operator<<(std::ostream& stream, const Shape& shape);

/// The type of `keepdims`. `KeepDims{flag}` decides at run time.
struct KeepDims {
  bool value = false;
};

/// Makes a reduction leave its axes in place, with size 1.
inline constexpr KeepDims keepdims{true};

/// The axes that an op works on: one, a list, or `none` for all of them. -1 is the last.
class Axes {
 public:
  /// The empty list, which is what `{}` means.
  Axes() = default;
  Axes(None) : all_(true) {}
  Axes(std::initializer_list<Integer> axes) : list_(axes) {}
  Axes(Integer axis) : list_{axis} {}

  template <detail::IntegerType T>
  Axes(T axis) : list_{axis} {}

  template <detail::IntegerRange Range>
  Axes(const Range& axes) {
    list_.append(axes);
  }

  /// Lets `sum(t, keepdims)` stand for `sum(t, none, keepdims)`.
  Axes(KeepDims keep) : all_(true), keep_(keep) {}

  bool all() const { return all_; }
  bool keeps_dims() const { return keep_.value; }
  std::span<const std::int64_t> list() const { return list_; }

 private:
  Shape list_;
  bool all_ = false;
  KeepDims keep_;
};

}  // namespace tendril
