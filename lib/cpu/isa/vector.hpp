#pragma once

// The CPU's implementation of the vocabulary of formulas (Note [The vocabulary of formulas]), and
// the one place that knows what differs between versions of xsimd. Where xsimd is wrong or has
// nothing to offer, it falls back on the compiler's vector types or on an intrinsic.

#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <tuple>
#include <type_traits>

#include "cpu/isa/architecture.hpp"

namespace tendril::detail::cpu::isa {

/// The unsigned integer as wide as `T`.
template <class T>
using BitsOf =
    std::tuple_element_t<sizeof(T) == 8 ? 3 : sizeof(T) / 2,
                         std::tuple<std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>>;

template <class T, int Lanes>
struct NativeType {
  // NOLINTNEXTLINE(modernize-use-using): g++ drops a dependent attribute from an alias.
  typedef T Type __attribute__((vector_size(Lanes * sizeof(T))));
};

/// The compiler's own vector type, which can be indexed, shuffled and converted.
template <class T, int Lanes = kVectorBytes / sizeof(T)>
using Native = typename NativeType<T, Lanes>::Type;

/// No set divides integers, but a floating-point quotient with bits to spare truncates correctly.
template <class T>
[[gnu::noinline]] Native<T> divide_integers(Native<T> a, Native<T> b) {
  using Wide =
      std::conditional_t<sizeof(T) <= 2, float, std::conditional_t<sizeof(T) == 4, double, T>>;
  Native<T> quotient{};
  for (std::size_t lane = 0; lane < kVectorBytes / sizeof(T); ++lane) {
    quotient[lane] = static_cast<T>(static_cast<Wide>(a[lane]) / static_cast<Wide>(b[lane]));
  }
  return quotient;
}

/// One truth value per lane of a `Vector<T>`.
template <class T>
struct Mask {
  xsimd::batch_bool<T, Architecture> batch;

  friend Mask operator&&(Mask a, Mask b) { return {a.batch & b.batch}; }
  friend Mask operator||(Mask a, Mask b) { return {a.batch | b.batch}; }
  friend Mask operator!(Mask a) { return {~a.batch}; }
  friend bool any(Mask a) { return xsimd::any(a.batch); }
  friend bool all(Mask a) { return !xsimd::any(~a.batch); }
};

/// One register of a fixed-width integer type, float or double. A number converts to all lanes.
/// Integers wrap.
template <class T>
struct Vector {
  using Element = T;
  using Batch = xsimd::batch<T, Architecture>;
  using Bits = Vector<BitsOf<T>>;
  static constexpr int kLanes = kVectorBytes / sizeof(T);
  static constexpr bool kFusesFma = kHasFma;

  Batch batch;

  Vector() = default;
  Vector(T value) : batch(value) {}
  explicit Vector(Batch value) : batch(value) {}

  /// From any register or Native of the same size, keeping the bits.
  template <class Register>
  static Vector from_register(Register value) {
    return Vector(Batch(reinterpret_cast<typename Batch::register_type>(value)));
  }
  static Vector from_bits(Bits bits) { return from_register(bits.native()); }

  /// No alignment is needed. cpu/isa/lanes.hpp has the partial forms.
  static Vector load(const T* from) {
    Native<T> lanes;
    __builtin_memcpy(&lanes, from, sizeof(lanes));
    return from_register(lanes);
  }
  void store(T* to) const {
    const Native<T> lanes = native();
    __builtin_memcpy(to, &lanes, sizeof(lanes));
  }

  template <class As = T>
  Native<As> native() const {
    return reinterpret_cast<Native<As>>(batch.data);
  }
  Bits bits() const { return Bits::from_register(native()); }

  friend Vector operator+(Vector a, Vector b) { return Vector(a.batch + b.batch); }
  friend Vector operator-(Vector a, Vector b) { return Vector(a.batch - b.batch); }
  friend Vector operator*(Vector a, Vector b) {
    if constexpr (std::floating_point<T>) {
      return Vector(a.batch * b.batch);
    } else {
      return from_register(a.bits().native() * b.bits().native());
    }
  }
  /// Integers truncate, and the caller rules out a zero divisor and overflow.
  friend Vector operator/(Vector a, Vector b) {
    if constexpr (std::floating_point<T>) {
      // On NEON, xsimd 8.1 multiplies by an estimate of the reciprocal.
      return from_register(a.native() / b.native());
    } else {
      return from_register(divide_integers<T>(a.native(), b.native()));
    }
  }
  /// xsimd's subtracts from zero on AVX-512, which loses -0.
  friend Vector operator-(Vector a) {
    if constexpr (std::floating_point<T>) {
      return from_register(-a.native());
    } else {
      return Vector(0) - a;
    }
  }

  // These work on the bits of floating point too.
  friend Vector operator&(Vector a, Vector b) { return Vector(a.batch & b.batch); }
  friend Vector operator|(Vector a, Vector b) { return Vector(a.batch | b.batch); }
  friend Vector operator^(Vector a, Vector b) { return Vector(a.batch ^ b.batch); }
  friend Vector operator~(Vector a) { return from_register(~a.bits().native()); }

  // A count must be less than the width. Signed values shift right arithmetically.
  friend Vector operator<<(Vector a, int count) {
    return from_register(a.bits().native() << count);
  }
  friend Vector operator>>(Vector a, int count) { return from_register(a.native() >> count); }
  friend Vector shift_left(Vector a, Vector counts) {
    return from_register(a.bits().native() << counts.bits().native());
  }
  friend Vector shift_right(Vector a, Vector counts) {
    return from_register(a.native() >> counts.native());
  }

  friend Mask<T> operator==(Vector a, Vector b) { return {a.batch == b.batch}; }
  friend Mask<T> operator!=(Vector a, Vector b) {
    // Some of xsimd's own are false for NaN.
    return {~(a.batch == b.batch)};
  }
  friend Mask<T> operator<(Vector a, Vector b) {
#if defined(TENDRIL_ISA_AVX512)
    return {a.batch < b.batch};
#else
    // xsimd 8.1 compares some unsigned and 64-bit lanes wrongly.
    return {from_register(a.native() < b.native()).as_mask()};
#endif
  }
  friend Mask<T> operator<=(Vector a, Vector b) {
    if constexpr (std::floating_point<T>) {
      return {a.batch <= b.batch};
    } else {
      return !(b < a);
    }
  }
  friend Mask<T> operator>(Vector a, Vector b) { return b < a; }
  friend Mask<T> operator>=(Vector a, Vector b) { return b <= a; }

  Vector& operator+=(Vector other) { return *this = *this + other; }
  Vector& operator-=(Vector other) { return *this = *this - other; }
  Vector& operator*=(Vector other) { return *this = *this * other; }

 private:
  auto as_mask() const {
    using Flags = xsimd::batch_bool<T, Architecture>;
    return Flags(reinterpret_cast<typename Flags::register_type>(native()));
  }
};

/// The same bits as another element type.
template <class To, class From>
Vector<To> reinterpret(Vector<From> a) {
  return Vector<To>::from_register(a.native());
}

/// `static_cast` of each lane to a type of the same width. The values must be in its range.
template <class To, class From>
  requires(sizeof(To) == sizeof(From))
Vector<To> cast(Vector<From> a) {
  return Vector<To>::from_register(__builtin_convertvector(a.native(), Native<To>));
}

/// The mask may come from any element type of the same width.
template <class Condition, class T>
  requires(sizeof(Condition) == sizeof(T))
Vector<T> select(Mask<Condition> mask, Vector<T> if_true, Vector<T> if_false) {
#if defined(TENDRIL_ISA_AVX512)
  // xsimd 8.1's select of integers does not compile without optimisation.
  const auto flags = mask.batch.data;
  const __m512i yes = if_true.bits().batch;
  const __m512i no = if_false.bits().batch;
  if constexpr (sizeof(T) == 1) {
    return Vector<T>::from_register(_mm512_mask_mov_epi8(no, flags, yes));
  } else if constexpr (sizeof(T) == 2) {
    return Vector<T>::from_register(_mm512_mask_mov_epi16(no, flags, yes));
  } else if constexpr (std::floating_point<T>) {
    const xsimd::batch_bool<T, Architecture> own(flags);
    return Vector<T>(xsimd::select(own, if_true.batch, if_false.batch));
  } else if constexpr (sizeof(T) == 4) {
    return Vector<T>::from_register(_mm512_mask_mov_epi32(no, flags, yes));
  } else {
    return Vector<T>::from_register(_mm512_mask_mov_epi64(no, flags, yes));
  }
#else
  return reinterpret<T>(Vector<Condition>(xsimd::select(
      mask.batch, reinterpret<Condition>(if_true).batch, reinterpret<Condition>(if_false).batch)));
#endif
}

/// a b + c, rounded once where `kHasFma` and twice elsewhere.
template <class T>
Vector<T> fma(Vector<T> a, std::type_identity_t<Vector<T>> b, std::type_identity_t<Vector<T>> c) {
  if constexpr (std::integral<T> || !kHasFma) {
    return a * b + c;
  } else {
#if defined(TENDRIL_ISA_AVX512)
    // xsimd 8.1 does not fuse here.
    if constexpr (std::same_as<T, float>) {
      return Vector<T>::from_register(_mm512_fmadd_ps(a.batch, b.batch, c.batch));
    } else {
      return Vector<T>::from_register(_mm512_fmadd_pd(a.batch, b.batch, c.batch));
    }
#elif defined(TENDRIL_ISA_AVX2)
    // The name of xsimd's architecture for AVX2 with FMA depends on its version.
    if constexpr (std::same_as<T, float>) {
      return Vector<T>::from_register(_mm256_fmadd_ps(a.batch, b.batch, c.batch));
    } else {
      return Vector<T>::from_register(_mm256_fmadd_pd(a.batch, b.batch, c.batch));
    }
#else
    return Vector<T>(xsimd::fma(a.batch, b.batch, c.batch));
#endif
  }
}

/// `a > b ? a : b`, so `b` if either is NaN. One instruction on x86.
template <class T>
Vector<T> larger(Vector<T> a, std::type_identity_t<Vector<T>> b) {
  // xsimd's max does not keep its order of operands from version to version.
#if defined(TENDRIL_ISA_AVX512)
  if constexpr (std::same_as<T, float>) {
    return Vector<T>::from_register(_mm512_maskz_max_ps(0xffff, a.batch, b.batch));
  } else if constexpr (std::same_as<T, double>) {
    return Vector<T>::from_register(_mm512_maskz_max_pd(0xff, a.batch, b.batch));
  }
#elif defined(TENDRIL_ISA_AVX2)
  if constexpr (std::same_as<T, float>) {
    return Vector<T>::from_register(_mm256_max_ps(a.batch, b.batch));
  } else if constexpr (std::same_as<T, double>) {
    return Vector<T>::from_register(_mm256_max_pd(a.batch, b.batch));
  }
#elif defined(__x86_64__)
  if constexpr (std::same_as<T, float>) {
    return Vector<T>::from_register(_mm_max_ps(a.batch, b.batch));
  } else if constexpr (std::same_as<T, double>) {
    return Vector<T>::from_register(_mm_max_pd(a.batch, b.batch));
  }
#endif
  // g++ sees a maximum of integers only if the operands have names.
  const Native<T> x = a.native();
  const Native<T> y = b.native();
  return Vector<T>::from_register(x > y ? x : y);
}

/// `a < b ? a : b`, so `b` if either is NaN.
template <class T>
Vector<T> smaller(Vector<T> a, std::type_identity_t<Vector<T>> b) {
#if defined(TENDRIL_ISA_AVX512)
  if constexpr (std::same_as<T, float>) {
    return Vector<T>::from_register(_mm512_maskz_min_ps(0xffff, a.batch, b.batch));
  } else if constexpr (std::same_as<T, double>) {
    return Vector<T>::from_register(_mm512_maskz_min_pd(0xff, a.batch, b.batch));
  }
#elif defined(TENDRIL_ISA_AVX2)
  if constexpr (std::same_as<T, float>) {
    return Vector<T>::from_register(_mm256_min_ps(a.batch, b.batch));
  } else if constexpr (std::same_as<T, double>) {
    return Vector<T>::from_register(_mm256_min_pd(a.batch, b.batch));
  }
#elif defined(__x86_64__)
  if constexpr (std::same_as<T, float>) {
    return Vector<T>::from_register(_mm_min_ps(a.batch, b.batch));
  } else if constexpr (std::same_as<T, double>) {
    return Vector<T>::from_register(_mm_min_pd(a.batch, b.batch));
  }
#endif
  const Native<T> x = a.native();
  const Native<T> y = b.native();
  return Vector<T>::from_register(x < y ? x : y);
}

template <class T>
Mask<T> is_nan(Vector<T> a) {
  if constexpr (std::floating_point<T>) {
    return {xsimd::isnan(a.batch)};
  } else {
    return Vector<T>(0) == Vector<T>(1);
  }
}

template <std::floating_point T>
Vector<T> abs(Vector<T> a) {
  return Vector<T>::from_bits(a.bits() & (std::numeric_limits<BitsOf<T>>::max() >> 1));
}

template <std::floating_point T>
Vector<T> copysign(Vector<T> magnitude, Vector<T> sign) {
  return abs(magnitude) | (sign & T{-0.0});
}

template <std::floating_point T>
Vector<T> sqrt(Vector<T> a) {
#if defined(__aarch64__)
  // xsimd 8.1 refines an estimate, which gives NaN for infinity.
  if constexpr (std::same_as<T, float>) {
    return Vector<T>::from_register(vsqrtq_f32(a.batch));
  }
#endif
  return Vector<T>(xsimd::sqrt(a.batch));
}

#if defined(TENDRIL_ISA_AVX512) || defined(TENDRIL_ISA_AVX2)

/// To the nearest integer, and halves to the even one.
template <std::floating_point T>
Vector<T> round(Vector<T> a) {
  return Vector<T>(xsimd::nearbyint(a.batch));
}

template <std::floating_point T>
Vector<T> floor(Vector<T> a) {
  return Vector<T>(xsimd::floor(a.batch));
}

#else

// xsimd's emulations lose the sign of zero.
template <std::floating_point T>
Vector<T> round(Vector<T> a) {
  constexpr T kNoFraction = 1 / std::numeric_limits<T>::epsilon();
  return select(abs(a) < kNoFraction, copysign(abs(a) + kNoFraction - kNoFraction, a), a);
}

template <std::floating_point T>
Vector<T> floor(Vector<T> a) {
  const Vector<T> nearest = round(a);
  return select(nearest > a, nearest - 1, nearest);
}

#endif

/// a 2^n rounded once, for `a` near 1 and an integer `n` within twice the range of exponents.
template <std::floating_point T>
Vector<T> scale(Vector<T> a, Vector<T> n) {
#if defined(TENDRIL_ISA_AVX512)
  if constexpr (std::same_as<T, float>) {
    return Vector<T>::from_register(_mm512_scalef_ps(a.batch, n.batch));
  } else {
    return Vector<T>::from_register(_mm512_scalef_pd(a.batch, n.batch));
  }
#else
  // Two factors, each of which is a normal number. The sum's low bits hold both their exponents.
  using Limits = std::numeric_limits<T>;
  const auto both = (n + (1 / Limits::epsilon() + 2 * (Limits::max_exponent - 1))).bits();
  const auto first = both >> 1;
  return a * Vector<T>::from_bits(first << (Limits::digits - 1)) *
         Vector<T>::from_bits((both - first) << (Limits::digits - 1));
#endif
}

template <class T, class Function, class... Lanes>
[[gnu::noinline]] Vector<T> lane_by_lane(Function function, Lanes... operands) {
  Native<T> result{};
#pragma GCC unroll 1
  for (int lane = 0; lane < Vector<T>::kLanes; ++lane) {
    result[lane] = function(operands[lane]...);
  }
  return Vector<T>::from_register(result);
}

template <std::floating_point T>
Vector<T> library_sin(Vector<T> a) {
  return lane_by_lane<T>([](T x) { return std::sin(x); }, a.native());
}

template <std::floating_point T>
Vector<T> library_cos(Vector<T> a) {
  return lane_by_lane<T>([](T x) { return std::cos(x); }, a.native());
}

template <std::floating_point T>
Vector<T> library_tan(Vector<T> a) {
  return lane_by_lane<T>([](T x) { return std::tan(x); }, a.native());
}

template <std::floating_point T>
Vector<T> library_lgamma(Vector<T> a) {
  // In the next wider type, because glibc's is 6 ulp off between the poles. std::lgamma would write
  // the sign to a global.
  const auto widened = [](T x) {
    int sign = 0;
    if constexpr (std::same_as<T, float>) {
      return static_cast<T>(::lgamma_r(x, &sign));
    } else {
      return static_cast<T>(::lgammal_r(x, &sign));
    }
  };
  return lane_by_lane<T>(widened, a.native());
}

template <std::floating_point T>
Vector<T> library_pow(Vector<T> a, Vector<T> b) {
  return lane_by_lane<T>([](T x, T y) { return std::pow(x, y); }, a.native(), b.native());
}

template <std::floating_point T>
Vector<T> library_fmod(Vector<T> a, Vector<T> b) {
  return lane_by_lane<T>([](T x, T y) { return std::fmod(x, y); }, a.native(), b.native());
}

}  // namespace tendril::detail::cpu::isa
