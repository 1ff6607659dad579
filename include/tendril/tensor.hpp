#pragma once

#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tendril/detail/header.hpp>
#include <tendril/device.hpp>
#include <tendril/dtype.hpp>
#include <tendril/error.hpp>
#include <tendril/operand.hpp>
#include <tendril/shape.hpp>
#include <tendril/tree/node.hpp>
#include <tendril/tree/observer.hpp>

namespace tendril {

class At;
class Bound;
class Index;

namespace detail {

struct TensorAccess;

/// What a Tensor reports while `jit` looks for its function's captures, or watches some.
struct HandleEvents {
  [[gnu::cold]] static void made(const Tensor& tensor) noexcept;
  [[gnu::cold]] static void copied(const Tensor& from, const Tensor& to) noexcept;
  [[gnu::cold]] static void moving(const Tensor& from, const Tensor& to) noexcept;
  [[gnu::cold]] static void assigning(const Tensor& from, const Tensor& to) noexcept;
  [[gnu::cold]] static void destroyed(const Tensor& tensor) noexcept;
};

/// Ends a handle that has a value.
#if __has_cpp_attribute(gnu::noplt)
[[gnu::noplt]]
#endif
void release(const Tensor& tensor) noexcept;

/// Writes the `count` elements of `tensor` to `to`, row-major and converted to `dtype`.
void read(std::string_view op, const Tensor& tensor, void* to, DType dtype, std::size_t count);

/// Whether the shapes, the dtypes and all elements are equal.
bool identical_values(const Tensor& a, const Tensor& b);

/// The same values, with Header::kMayBeFrozen if they are floating.
Tensor with_frozen_mark(Tensor gradient);

std::int64_t iteration_length(const Tensor& tensor);
Tensor leading_slice(const Tensor& tensor, std::int64_t position);

/// Just enough of an iterator for a `for` loop. It owns its tensor, so the loop may assign to the
/// variable that it walks.
template <class Whole>
struct SliceCursor {
  Whole whole;
  std::int64_t position;

  Whole operator*() const { return leading_slice(whole, position); }
  void operator++() { ++position; }
  bool operator!=(const SliceCursor& other) const { return position != other.position; }
};

}  // namespace detail

/// An immutable array of numbers. A copy is cheap and shares the elements; threads may share it
/// too.
class [[nodiscard]] Tensor {
 public:
  /// No value. Any use but assignment and `defined` throws ValueError, as after a move.
  constexpr Tensor() noexcept = default;

  // The compiler shows this line, with its advice, for `Tensor total = 0.0`.
  template <std::floating_point T>
  Tensor(T) = delete;  // Write td::tensor(0.0), or td::zeros_like(x).

  Tensor(const Tensor& other) noexcept : header_(other.header_) {
    if (header_ != nullptr) {
      detail::retain(*header_);
    }
    if (tree::detail::is_observed()) {
      detail::HandleEvents::copied(other, *this);
    }
  }

  Tensor(Tensor&& other) noexcept : header_(other.header_) {
    if (tree::detail::is_observed()) {
      detail::HandleEvents::moving(other, *this);
    }
    other.header_ = nullptr;
  }

  Tensor& operator=(const Tensor& other) & noexcept {  // NOLINT(bugprone-unhandled-self-assignment)
    return *this = Tensor(other);
  }

  Tensor& operator=(Tensor&& other) & noexcept {
    if (tree::detail::is_observed()) {
      detail::HandleEvents::assigning(other, *this);
    }
    if (detail::Header* previous = std::exchange(header_, std::exchange(other.header_, nullptr))) {
      detail::release(previous);
    }
    return *this;
  }

  // The compiler shows this line, with its advice, for `t[i] = v`.
  Tensor& operator=(const Tensor&) && = delete;  // Write t = t.at(i).set(v).

  ~Tensor() {
    if (header_ != nullptr) {
      detail::release(*this);
    }
  }

  bool defined() const noexcept { return header_ != nullptr; }

  Shape shape() const {
    const detail::Header& own = header("shape");
    return std::span(own.shape, own.rank);
  }

  int ndim() const { return header("ndim").rank; }
  std::int64_t size() const { return header("size").size; }
  DType dtype() const { return header("dtype").dtype; }
  Device device() const { return header("device").device; }

  /// The elements converted. Floating point goes to an integer by truncating and saturating.
  Tensor astype(DType dtype) const;

  /// The same values on `device`.
  Tensor to(Device device) const;

  // The next three convert to `T`. An integer `T` drops fractions, and a value that it cannot hold
  // is a ValueError.

  /// The only element, converted. Throws ShapeError unless there is exactly one.
  template <ElementType T>
  T item() const {
    T value;
    detail::read("item", *this, &value, dtype_of<T>, 1);
    return value;
  }

  /// The elements, converted, in row-major order.
  template <ElementType T>
  std::vector<T> to_vector() const {
    if constexpr (std::same_as<T, bool>) {
      std::vector<std::uint8_t> bytes(static_cast<std::size_t>(header("to_vector").size));
      detail::read("to_vector", *this, bytes.data(), bool_, bytes.size());
      return {bytes.begin(), bytes.end()};
    } else {
      std::vector<T> values(static_cast<std::size_t>(header("to_vector").size));
      detail::read("to_vector", *this, values.data(), dtype_of<T>, values.size());
      return values;
    }
  }

  /// Writes the elements, converted and row-major, to a span or other contiguous range. Throws
  /// ShapeError unless it has `size()` elements.
  template <class Range>
    requires requires(Range&& range) {
      requires ElementType<typename decltype(std::span(range))::element_type>;
      std::span(range)[0] = {};
    }
  void copy_to(Range&& destination) const {
    const std::span to(destination);
    using Element = typename decltype(to)::element_type;
    detail::read("copy_to", *this, to.data(), dtype_of<Element>, to.size());
  }

  /// Whether the only element is not zero. Throws ShapeError unless there is exactly one.
  explicit operator bool() const;

  /// Indexes as NumPy does. Throws IndexError for an index out of range.
  Tensor operator[](const Index& index) const;

  template <std::convertible_to<Index>... Indices>
  Tensor operator()(const Indices&... indices) const;

  /// The indexed part, ready for `set`, `add` and the like, which return a new tensor.
  template <std::convertible_to<Index>... Indices>
  At at(const Indices&... indices) const&;

  template <std::convertible_to<Index>... Indices>
  At at(const Indices&... indices) &&;

  /// Lets `for (Tensor row : t)` walk the first axis; throws ShapeError if there is none. A Tensor
  /// is no standard range, because `size()` is not its length: `unstack` gives one.
  template <std::same_as<Tensor> Self>
  friend detail::SliceCursor<Self> begin(const Self& tensor) {
    return {tensor, 0};
  }

  template <std::same_as<Tensor> Self>
  friend detail::SliceCursor<Self> end(const Self& tensor) {
    return {tensor, detail::iteration_length(tensor)};
  }

  /// The free functions of the same names, for chains such as `x.square().sum().sqrt()`.
  Tensor abs() const&;
  Tensor abs() &&;
  Tensor sign() const&;
  Tensor sign() &&;
  Tensor square() const&;
  Tensor square() &&;
  Tensor sqrt() const&;
  Tensor sqrt() &&;
  Tensor exp() const&;
  Tensor exp() &&;
  Tensor log() const&;
  Tensor log() &&;
  Tensor log1p() const&;
  Tensor log1p() &&;
  Tensor sin() const&;
  Tensor sin() &&;
  Tensor cos() const&;
  Tensor cos() &&;
  Tensor tanh() const&;
  Tensor tanh() &&;
  Tensor sigmoid() const&;
  Tensor sigmoid() &&;
  Tensor relu() const&;
  Tensor relu() &&;
  Tensor floor() const&;
  Tensor floor() &&;
  Tensor ceil() const&;
  Tensor ceil() &&;
  Tensor round() const&;
  Tensor round() &&;
  Tensor pow(Operand other) const&;
  Tensor pow(Operand other) &&;
  Tensor maximum(Operand other) const&;
  Tensor maximum(Operand other) &&;
  Tensor minimum(Operand other) const&;
  Tensor minimum(Operand other) &&;
  Tensor clip(const Bound& low, const Bound& high) const&;
  Tensor clip(const Bound& low, const Bound& high) &&;

  Tensor sum(const Axes& axes = none, KeepDims keep = {}) const;
  Tensor prod(const Axes& axes = none, KeepDims keep = {}) const;
  Tensor mean(const Axes& axes = none, KeepDims keep = {}) const;
  Tensor max(const Axes& axes = none, KeepDims keep = {}) const;
  Tensor min(const Axes& axes = none, KeepDims keep = {}) const;
  Tensor all(const Axes& axes = none, KeepDims keep = {}) const;
  Tensor any(const Axes& axes = none, KeepDims keep = {}) const;
  Tensor var(const Axes& axes = none, KeepDims keep = {}) const;
  Tensor std(const Axes& axes = none, KeepDims keep = {}) const;
  Tensor argmax() const;
  Tensor argmax(Integer axis, KeepDims keep = {}) const;
  Tensor argmin() const;
  Tensor argmin(Integer axis, KeepDims keep = {}) const;
  Tensor cumsum() const;
  Tensor cumsum(Integer axis) const;
  Tensor sort(Integer axis = -1) const;
  Tensor argsort(Integer axis = -1) const;
  Tensor softmax(Integer axis = -1) const;
  Tensor log_softmax(Integer axis = -1) const;
  Tensor matmul(const Tensor& other) const;

  Tensor reshape(const Shape& sizes) const;
  Tensor flatten(Integer start = 0, Integer end = -1) const;
  Tensor transpose(const Axes& axes = none) const;
  Tensor squeeze(const Axes& axes = none) const;
  Tensor flip(const Axes& axes = none) const;
  Tensor expand_dims(const Axes& axes = 0) const;

 private:
  friend detail::TensorAccess;
  friend tree::Node<Tensor>;

  explicit Tensor(detail::Header* adopted) noexcept : header_(adopted) {
    if (tree::detail::is_observed()) {
      detail::HandleEvents::made(*this);
    }
  }

  const detail::Header& header(std::string_view op) const {
    if (header_ == nullptr) {
      detail::throw_undefined_tensor(op);
    }
    return *header_;
  }

  detail::Header* header_ = nullptr;
};

/// The elements as NumPy prints them, abridged above 1000.
std::string to_string(const Tensor& tensor);
std::ostream& operator<<(std::ostream& stream, const Tensor& tensor);

template <>
struct tree::Node<Shape> {
  static constexpr bool is_static = true;
};

template <>
struct tree::Node<Device> {
  static constexpr bool is_static = true;
};

template <>
struct tree::Node<Tensor> {
  static constexpr bool is_leaf = true;
  static constexpr std::string_view name = "tensor";

  static bool equal(const Tensor& a, const Tensor& b) {
    return tendril::detail::identical_values(a, b);
  }

  static bool has_mark(const Tensor& leaf) {
    return leaf.defined() && leaf.header_->has(tendril::detail::Header::kMayBeFrozen);
  }

  static Tensor with_mark(Tensor leaf) {
    return tendril::detail::with_frozen_mark(std::move(leaf));
  }
};

}  // namespace tendril
