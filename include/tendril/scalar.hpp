#pragma once

#include <bit>
#include <cstdint>
#include <iosfwd>

#include <tendril/dtype.hpp>
#include <tendril/tree/static.hpp>

namespace tendril {

/// A C++ number of any type, held exactly. It is weak: it takes the dtype of the tensor it meets.
class Scalar {
 public:
  enum class Kind : std::uint8_t { boolean, signed_integer, unsigned_integer, floating };

  template <Number T>
  constexpr Scalar(T value) {
    if constexpr (std::floating_point<T>) {
      bits_ = std::bit_cast<std::uint64_t>(static_cast<double>(value));
      kind_ = Kind::floating;
    } else {
      bits_ = static_cast<std::uint64_t>(+value);
      kind_ = std::same_as<T, bool> ? Kind::boolean
              : std::is_signed_v<T> ? Kind::signed_integer
                                    : Kind::unsigned_integer;
    }
  }

  template <Number T>
  Scalar(const Static<T>& fixed) : Scalar(fixed.value()) {}

  constexpr Kind kind() const { return kind_; }

  /// The number as `static_cast<T>` gives it.
  template <Number T>
  constexpr T as() const {
    if (kind_ == Kind::floating) {
      return static_cast<T>(std::bit_cast<double>(bits_));
    }
    if (kind_ == Kind::signed_integer) {
      return static_cast<T>(static_cast<std::int64_t>(bits_));
    }
    return static_cast<T>(bits_);
  }

  /// Compares kind and bits, so NaN equals itself and 1 differs from 1.0.
  friend constexpr bool operator==(Scalar, Scalar) = default;

  std::size_t hash() const { return bits_ ^ static_cast<std::size_t>(kind_); }

 private:
  friend class Operand;

  constexpr Scalar(std::uint64_t bits, Kind kind) : bits_(bits), kind_(kind) {}

  std::uint64_t bits_ = 0;
  Kind kind_ = Kind::boolean;
};

std::ostream& operator<<(std::ostream& stream, Scalar number);

/// Without it, the conversions to `T` and to Scalar would be ambiguous.
template <Number T>
std::ostream& operator<<(std::ostream& stream, const Static<T>& fixed) {
  return stream << fixed.value();
}

}  // namespace tendril
