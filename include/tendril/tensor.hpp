#pragma once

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

namespace tendril {

class At;
class Index;

namespace detail {

struct TensorAccess;

/// Writes the `count` elements of `tensor` to `to`, row-major and converted to `dtype`.
void read(std::string_view op, const Tensor& tensor, void* to, DType dtype, std::size_t count);

/// Whether the shapes, the dtypes and all elements are equal.
bool identical_values(const Tensor& a, const Tensor& b);

}  // namespace detail

/// An immutable array of numbers. A copy is cheap and shares the elements; threads may share it
/// too.
class [[nodiscard]] Tensor {
 public:
  /// No value. Any use but assignment and `defined` throws ValueError, as after a move.
  constexpr Tensor() noexcept = default;

  Tensor(const Tensor& other) noexcept : header_(other.header_) {
    if (header_ != nullptr) {
      header_->references.fetch_add(1, std::memory_order_relaxed);
    }
  }

  Tensor(Tensor&& other) noexcept : header_(std::exchange(other.header_, nullptr)) {}

  Tensor& operator=(const Tensor& other) & noexcept {  // NOLINT(bugprone-unhandled-self-assignment)
    return *this = Tensor(other);
  }

  Tensor& operator=(Tensor&& other) & noexcept {
    const Tensor previous(std::exchange(header_, std::exchange(other.header_, nullptr)));
    return *this;
  }

  ~Tensor() {
    if (header_ != nullptr) {
      detail::release(header_);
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

  /// The only element, converted. Throws ShapeError unless there is exactly one.
  template <Number T>
  T item() const {
    T value;
    detail::read("item", *this, &value, dtype_of<T>, 1);
    return value;
  }

  /// Whether the only element is not zero. Throws ShapeError unless there is exactly one.
  explicit operator bool() const;

  /// The elements, converted, in row-major order.
  template <Number T>
  std::vector<T> to_vector() const {
    if constexpr (std::same_as<T, bool>) {
      const std::vector<std::uint8_t> bytes = astype(bool_).to_vector<std::uint8_t>();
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
      requires Number<typename decltype(std::span(range))::element_type>;
      std::span(range)[0] = {};
    }
  void copy_to(Range&& destination) const {
    const std::span to(destination);
    using Element = typename decltype(to)::element_type;
    detail::read("copy_to", *this, to.data(), dtype_of<Element>, to.size());
  }

  /// Indexes as NumPy does. Throws IndexError for an index out of range.
  Tensor operator[](const Index& index) const;

  template <std::convertible_to<Index>... Indices>
  Tensor operator()(const Indices&... indices) const;

  /// The indexed part, ready for `set` or `add`, which return a new tensor.
  template <std::convertible_to<Index>... Indices>
  At at(const Indices&... indices) const&;

  template <std::convertible_to<Index>... Indices>
  At at(const Indices&... indices) &&;

 private:
  friend detail::TensorAccess;

  explicit Tensor(detail::Header* adopted) noexcept : header_(adopted) {}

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
};

}  // namespace tendril
