#pragma once

#include <concepts>
#include <memory>
#include <string_view>
#include <type_traits>

#include <tendril/tensor.hpp>

namespace tendril {

/// Where the elements of a raw array lie in the CPU's memory.
struct RawView {
  /// The element whose indices are all zero.
  const void* data = nullptr;
  Shape shape = {};
  /// In elements, and of any sign. None at all means row-major without gaps.
  Shape strides = {};
  /// If set, it keeps the elements alive and unchanged, so they need never be copied.
  std::shared_ptr<const void> owner = nullptr;
};

/// Makes another library's array type a raw array, which `eager_function` and `as_tensors` convert.
/// Specialise it before the type's first use with them. All members are `static`;
/// docs/raw-arrays.md has an example.
///
/// Required
///   `constexpr DType dtype`            or `DType dtype(const T&)`, if only the value knows it
///   `RawView view(const T&)`
/// Optional
///   `T make(const Tensor&)`            from a CPU tensor, which has the constant `dtype` if there
///                                      is one. Throws ShapeError for a shape that `T` cannot have.
///   `make_result(const Tensor&)`       used in place of `make` for the results of a function that
///                                      was given a `T`. It may return any type.
///   `constexpr bool owns_elements`     true if a `T` keeps its elements alive, so that a tensor
///                                      can take over an rvalue instead of copying it
template <class T>
struct RawArray {};

/// A type for which `RawArray` is specialised.
template <class T>
concept Raw = requires(const std::remove_cvref_t<T>& raw) {
  { RawArray<std::remove_cvref_t<T>>::view(raw) } -> std::same_as<RawView>;
};

namespace detail {

/// Writes a CPU tensor's elements, unconverted, to memory with these strides.
void write_elements(const Tensor& tensor, void* to, const Shape& strides);

/// The ShapeError of a `make`, for a `target` such as "a std::vector, which has one axis".
[[noreturn]] void throw_shape_does_not_fit(const Tensor& tensor, std::string_view target);

enum class Consumer { only_reads, may_write };

/// The tensor, or a copy of it, in memory that may be handed to another library: it is not
/// borrowed, its strides are positive, and no other tensor would see a write that the consumer may
/// make.
Tensor exportable(std::string_view op, Tensor tensor, Consumer consumer);

/// A view of such a tensor, with strides and an owner.
RawView export_view(const Tensor& array);

}  // namespace detail

}  // namespace tendril
