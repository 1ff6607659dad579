#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string_view>
#include <type_traits>

namespace tendril {

/// The type of a tensor's elements.
enum class DType : std::uint8_t {
  bool_,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float16,
  bfloat16,
  float32,
  float64,
  complex64,
  complex128,
};

using enum DType;

namespace detail {

inline constexpr std::size_t kDTypeCount = 15;

constexpr std::size_t index_of(DType dtype) { return static_cast<std::size_t>(dtype); }

}  // namespace detail

/// True for the four real floating dtypes.
constexpr bool is_floating(DType dtype) { return dtype >= float16 && dtype <= float64; }
/// True for complex64 and complex128.
constexpr bool is_complex(DType dtype) { return dtype >= complex64; }

/// True for floating and complex dtypes.
constexpr bool has_derivative(DType dtype) { return dtype >= float16; }

/// The dtype of the real part.
constexpr DType component_dtype(DType dtype) {
  return dtype == complex64 ? float32 : dtype == complex128 ? float64 : dtype;
}

/// True for int8 to int64, and for uint8 to uint64.
constexpr bool is_signed_integer(DType dtype) { return dtype >= int8 && dtype <= int64; }
constexpr bool is_unsigned_integer(DType dtype) { return dtype >= uint8 && dtype <= uint64; }

/// True for signed and unsigned integers, and false for `bool_`.
constexpr bool is_integer(DType dtype) { return dtype >= int8 && dtype <= uint64; }

/// The size of one element in bytes.
constexpr std::int64_t itemsize(DType dtype) {
  // One hexadecimal digit per dtype, the first in the lowest place. It is the size less 1.
  constexpr std::uint64_t kSizes = 0xf7'7311'7310'7310'0;
  return static_cast<std::int64_t>((kSizes >> (4 * detail::index_of(dtype))) & 0xf) + 1;
}

/// NumPy's name for the dtype, such as "float32" or "bool".
std::string_view to_string(DType dtype);
std::ostream& operator<<(std::ostream& stream, DType dtype);

/// The dtype of an op between tensors of dtypes `a` and `b`. No integer dtype holds both uint64 and
/// a signed integer, so those give float64, as in NumPy.
DType result_type(DType a, DType b);

/// A C++ number type that has a dtype.
template <class T>
concept Number =
    std::is_arithmetic_v<T> && !std::same_as<std::remove_cv_t<T>, long double> && sizeof(T) <= 8;

/// `std::complex` of float or double. It is known by its members, which spares every program that
/// header.
template <class T>
concept ComplexNumber =
    Number<typename T::value_type> && std::floating_point<typename T::value_type> &&
    sizeof(T) == 2 * sizeof(typename T::value_type) && requires(const T& z) {
      { z.real() } -> std::same_as<typename T::value_type>;
      { z.imag() } -> std::same_as<typename T::value_type>;
    };

/// A C++ type that the elements of a tensor can have.
template <class T>
concept ElementType = Number<T> || ComplexNumber<T>;

/// The dtype whose elements are the C++ type `T`.
template <ElementType T>
inline constexpr DType dtype_of = [] {
  if constexpr (std::same_as<std::remove_cv_t<T>, bool>) {  // NOLINT(bugprone-branch-clone)
    return bool_;
  } else if constexpr (ComplexNumber<T>) {
    return sizeof(T) == 8 ? complex64 : complex128;
  } else if constexpr (std::floating_point<T>) {
    return sizeof(T) == 4 ? float32 : float64;
  } else {
    constexpr int kWidthRank = sizeof(T) == 8 ? 3 : sizeof(T) / 2;
    return static_cast<DType>(static_cast<int>(std::is_signed_v<T> ? int8 : uint8) + kWidthRank);
  }
}();

/// The floating dtype that this thread uses where nothing else decides: float32 unless a
/// DefaultDtype is alive.
DType default_dtype();

/// Replaces float32 as this thread's default dtype while it is alive.
class DefaultDtype {
 public:
  /// Throws DTypeError unless `dtype` is floating.
  [[nodiscard]] explicit DefaultDtype(DType dtype);
  DefaultDtype(const DefaultDtype&) = delete;
  DefaultDtype& operator=(const DefaultDtype&) = delete;
  ~DefaultDtype();

 private:
  DType previous_;
};

}  // namespace tendril
