#pragma once

// Structured bindings for each number of fields. C++20 cannot bind a pack, so they are spelled out.

#include <cstddef>
#include <type_traits>
#include <utility>

namespace tendril::tree::detail {

inline constexpr std::size_t kMaxFields = 64;

template <std::size_t N>
using Index = std::integral_constant<std::size_t, N>;

template <std::size_t I, class Declared>
struct Field {
  Declared& value;
};

template <class Indices, class... Declared>
struct IndexedFields;

template <std::size_t... I, class... Declared>
struct IndexedFields<std::index_sequence<I...>, Declared...> : Field<I, Declared>... {};

/// References to an object's fields, with the types they were declared with. It compiles several
/// times faster than a `std::tuple`.
template <class... Declared>
struct Fields : IndexedFields<std::index_sequence_for<Declared...>, Declared...> {
  constexpr explicit Fields(Declared&... fields)
      : IndexedFields<std::index_sequence_for<Declared...>, Declared...>{{fields}...} {}
};

template <std::size_t I, class Declared>
constexpr Declared& get(const Field<I, Declared>& field) {
  return field.value;
}

template <class T>
constexpr Fields<> bind_fields(T& /*object*/, Index<0> /*count*/) {
  return Fields<>();
}

#define TENDRIL_EACH_1(F) F(f1)
#define TENDRIL_EACH_2(F) TENDRIL_EACH_1(F), F(f2)
#define TENDRIL_EACH_3(F) TENDRIL_EACH_2(F), F(f3)
#define TENDRIL_EACH_4(F) TENDRIL_EACH_3(F), F(f4)
#define TENDRIL_EACH_5(F) TENDRIL_EACH_4(F), F(f5)
#define TENDRIL_EACH_6(F) TENDRIL_EACH_5(F), F(f6)
#define TENDRIL_EACH_7(F) TENDRIL_EACH_6(F), F(f7)
#define TENDRIL_EACH_8(F) TENDRIL_EACH_7(F), F(f8)
#define TENDRIL_EACH_9(F) TENDRIL_EACH_8(F), F(f9)
#define TENDRIL_EACH_10(F) TENDRIL_EACH_9(F), F(f10)
#define TENDRIL_EACH_11(F) TENDRIL_EACH_10(F), F(f11)
#define TENDRIL_EACH_12(F) TENDRIL_EACH_11(F), F(f12)
#define TENDRIL_EACH_13(F) TENDRIL_EACH_12(F), F(f13)
#define TENDRIL_EACH_14(F) TENDRIL_EACH_13(F), F(f14)
#define TENDRIL_EACH_15(F) TENDRIL_EACH_14(F), F(f15)
#define TENDRIL_EACH_16(F) TENDRIL_EACH_15(F), F(f16)
#define TENDRIL_EACH_17(F) TENDRIL_EACH_16(F), F(f17)
#define TENDRIL_EACH_18(F) TENDRIL_EACH_17(F), F(f18)
#define TENDRIL_EACH_19(F) TENDRIL_EACH_18(F), F(f19)
#define TENDRIL_EACH_20(F) TENDRIL_EACH_19(F), F(f20)
#define TENDRIL_EACH_21(F) TENDRIL_EACH_20(F), F(f21)
#define TENDRIL_EACH_22(F) TENDRIL_EACH_21(F), F(f22)
#define TENDRIL_EACH_23(F) TENDRIL_EACH_22(F), F(f23)
#define TENDRIL_EACH_24(F) TENDRIL_EACH_23(F), F(f24)
#define TENDRIL_EACH_25(F) TENDRIL_EACH_24(F), F(f25)
#define TENDRIL_EACH_26(F) TENDRIL_EACH_25(F), F(f26)
#define TENDRIL_EACH_27(F) TENDRIL_EACH_26(F), F(f27)
#define TENDRIL_EACH_28(F) TENDRIL_EACH_27(F), F(f28)
#define TENDRIL_EACH_29(F) TENDRIL_EACH_28(F), F(f29)
#define TENDRIL_EACH_30(F) TENDRIL_EACH_29(F), F(f30)
#define TENDRIL_EACH_31(F) TENDRIL_EACH_30(F), F(f31)
#define TENDRIL_EACH_32(F) TENDRIL_EACH_31(F), F(f32)
#define TENDRIL_EACH_33(F) TENDRIL_EACH_32(F), F(f33)
#define TENDRIL_EACH_34(F) TENDRIL_EACH_33(F), F(f34)
#define TENDRIL_EACH_35(F) TENDRIL_EACH_34(F), F(f35)
#define TENDRIL_EACH_36(F) TENDRIL_EACH_35(F), F(f36)
#define TENDRIL_EACH_37(F) TENDRIL_EACH_36(F), F(f37)
#define TENDRIL_EACH_38(F) TENDRIL_EACH_37(F), F(f38)
#define TENDRIL_EACH_39(F) TENDRIL_EACH_38(F), F(f39)
#define TENDRIL_EACH_40(F) TENDRIL_EACH_39(F), F(f40)
#define TENDRIL_EACH_41(F) TENDRIL_EACH_40(F), F(f41)
#define TENDRIL_EACH_42(F) TENDRIL_EACH_41(F), F(f42)
#define TENDRIL_EACH_43(F) TENDRIL_EACH_42(F), F(f43)
#define TENDRIL_EACH_44(F) TENDRIL_EACH_43(F), F(f44)
#define TENDRIL_EACH_45(F) TENDRIL_EACH_44(F), F(f45)
#define TENDRIL_EACH_46(F) TENDRIL_EACH_45(F), F(f46)
#define TENDRIL_EACH_47(F) TENDRIL_EACH_46(F), F(f47)
#define TENDRIL_EACH_48(F) TENDRIL_EACH_47(F), F(f48)
#define TENDRIL_EACH_49(F) TENDRIL_EACH_48(F), F(f49)
#define TENDRIL_EACH_50(F) TENDRIL_EACH_49(F), F(f50)
#define TENDRIL_EACH_51(F) TENDRIL_EACH_50(F), F(f51)
#define TENDRIL_EACH_52(F) TENDRIL_EACH_51(F), F(f52)
#define TENDRIL_EACH_53(F) TENDRIL_EACH_52(F), F(f53)
#define TENDRIL_EACH_54(F) TENDRIL_EACH_53(F), F(f54)
#define TENDRIL_EACH_55(F) TENDRIL_EACH_54(F), F(f55)
#define TENDRIL_EACH_56(F) TENDRIL_EACH_55(F), F(f56)
#define TENDRIL_EACH_57(F) TENDRIL_EACH_56(F), F(f57)
#define TENDRIL_EACH_58(F) TENDRIL_EACH_57(F), F(f58)
#define TENDRIL_EACH_59(F) TENDRIL_EACH_58(F), F(f59)
#define TENDRIL_EACH_60(F) TENDRIL_EACH_59(F), F(f60)
#define TENDRIL_EACH_61(F) TENDRIL_EACH_60(F), F(f61)
#define TENDRIL_EACH_62(F) TENDRIL_EACH_61(F), F(f62)
#define TENDRIL_EACH_63(F) TENDRIL_EACH_62(F), F(f63)
#define TENDRIL_EACH_64(F) TENDRIL_EACH_63(F), F(f64)

#define TENDRIL_NAME(field) field
// A bit-field cannot be referred to, and then the result is void.
#define TENDRIL_BIND(N)                                                  \
  template <class T>                                                     \
  constexpr auto bind_fields(T& object, Index<N>) {                      \
    [[maybe_unused]] auto& [TENDRIL_EACH_##N(TENDRIL_NAME)] = object;    \
    using Bound = Fields<TENDRIL_EACH_##N(decltype)>;                    \
    if constexpr (requires { Bound(TENDRIL_EACH_##N(TENDRIL_NAME)); }) { \
      return Bound(TENDRIL_EACH_##N(TENDRIL_NAME));                      \
    }                                                                    \
  }

// clang-format off
TENDRIL_BIND(1) TENDRIL_BIND(2) TENDRIL_BIND(3) TENDRIL_BIND(4) TENDRIL_BIND(5)
TENDRIL_BIND(6) TENDRIL_BIND(7) TENDRIL_BIND(8) TENDRIL_BIND(9) TENDRIL_BIND(10)
TENDRIL_BIND(11) TENDRIL_BIND(12) TENDRIL_BIND(13) TENDRIL_BIND(14) TENDRIL_BIND(15)
TENDRIL_BIND(16) TENDRIL_BIND(17) TENDRIL_BIND(18) TENDRIL_BIND(19) TENDRIL_BIND(20)
TENDRIL_BIND(21) TENDRIL_BIND(22) TENDRIL_BIND(23) TENDRIL_BIND(24) TENDRIL_BIND(25)
TENDRIL_BIND(26) TENDRIL_BIND(27) TENDRIL_BIND(28) TENDRIL_BIND(29) TENDRIL_BIND(30)
TENDRIL_BIND(31) TENDRIL_BIND(32) TENDRIL_BIND(33) TENDRIL_BIND(34) TENDRIL_BIND(35)
TENDRIL_BIND(36) TENDRIL_BIND(37) TENDRIL_BIND(38) TENDRIL_BIND(39) TENDRIL_BIND(40)
TENDRIL_BIND(41) TENDRIL_BIND(42) TENDRIL_BIND(43) TENDRIL_BIND(44) TENDRIL_BIND(45)
TENDRIL_BIND(46) TENDRIL_BIND(47) TENDRIL_BIND(48) TENDRIL_BIND(49) TENDRIL_BIND(50)
TENDRIL_BIND(51) TENDRIL_BIND(52) TENDRIL_BIND(53) TENDRIL_BIND(54) TENDRIL_BIND(55)
TENDRIL_BIND(56) TENDRIL_BIND(57) TENDRIL_BIND(58) TENDRIL_BIND(59) TENDRIL_BIND(60)
TENDRIL_BIND(61) TENDRIL_BIND(62) TENDRIL_BIND(63) TENDRIL_BIND(64)
// clang-format on

#undef TENDRIL_BIND
#undef TENDRIL_NAME

}  // namespace tendril::tree::detail
