// The emulation shows what the host's compiler makes of a trait, and nvcc may make something else
// of it. So both compile this file, which compares each trait that chooses device code, for every
// formula and dtype, with what plain values say. It holds no code.

#include <concepts>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "cuda/formulas.cuh"

namespace tendril::detail::gpu {
namespace {

/// The dtype of an element type.
template <class T>
constexpr DType kDtype = dtype_of<T>;
template <>
constexpr DType kDtype<Float16> = DType::float16;
template <>
constexpr DType kDtype<BFloat16> = DType::bfloat16;

constexpr bool is_half(DType dtype) { return dtype == DType::float16 || dtype == DType::bfloat16; }

/// The narrowest dtype of the same kind with at least 32 bits.
constexpr DType widened(DType dtype) {
  if (is_floating(dtype)) {
    return is_half(dtype) ? DType::float32 : dtype;
  }
  if (itemsize(dtype) == 8) {
    return is_signed_integer(dtype) ? DType::int64 : DType::uint64;
  }
  return is_signed_integer(dtype) ? DType::int32 : DType::uint32;
}

/// Integer arithmetic would take these formulas' bools out of 0 and 1, or is more than they need.
constexpr bool has_bool_form(std::string_view name) {
  return name == "add" || name == "multiply" || name == "bitwise_invert";
}

template <class F, class T>
constexpr bool check_formula() {
  constexpr formula::Description kFormula = formula::kDescriptions[formula::kIndex<F>];
  static_assert(kFormula.name == F::kName);
  static_assert(HasBoolForm<F> == has_bool_form(kFormula.name));
  static_assert(kIsLong<F> == (kFormula.cost >= 8));
  static_assert(kFormula.arity == 3 ||
                takes<F, T>() == formula::accepts(kFormula.domain, kDtype<T>));
  static_assert(kDtype<typename Apply<F, T>::Out> ==
                (kFormula.result == formula::Result::boolean ? DType::bool_ : kDtype<T>));
  static_assert(
      kDtype<PackedElement<F, T>> ==
      (F::kIgnoresSign && is_signed_integer(kDtype<T>) ? raw_dtype(kDtype<T>) : kDtype<T>));
  return true;
}

template <class T, class... Formulas>
constexpr bool check_element(formula::List<Formulas...> /*formulas*/) {
  constexpr DType kOwn = kDtype<T>;
  static_assert(Half<T> == is_half(kOwn));
  static_assert(std::floating_point<T> == (is_floating(kOwn) && !is_half(kOwn)));
  static_assert(std::integral<T> == !is_floating(kOwn));
  static_assert(std::signed_integral<T> == is_signed_integer(kOwn));
  static_assert(std::unsigned_integral<T> == (is_unsigned_integer(kOwn) || kOwn == DType::bool_));
  static_assert(kDtype<WordOf<sizeof(T)>> == raw_dtype(kOwn));
  static_assert(kDtype<Working<T>> == widened(kOwn));
  static_assert(kPackLanes<T> * itemsize(kOwn) == kPackBytes);
  static_assert(kMapLanes<bool, T> == kPackLanes<T>);

  using V = Value<Working<T>>;
  static_assert(formula::Floating<V> == is_floating(kOwn));
  static_assert(formula::Single<V> == (widened(kOwn) == DType::float32));
  static_assert(formula::Signed<V> == is_signed_integer(kOwn));
  static_assert(kDtype<typename V::Wrapping> ==
                (is_floating(kOwn) ? widened(kOwn) : raw_dtype(widened(kOwn))));
  return (check_formula<Formulas, T>() && ...);
}

template <class... Elements>
constexpr bool kAllAgree = (check_element<Elements>(formula::All{}) && ...);

static_assert(
    kAllAgree<bool, std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t,
              std::uint16_t, std::uint32_t, std::uint64_t, Float16, BFloat16, float, double>);

}  // namespace
}  // namespace tendril::detail::gpu
