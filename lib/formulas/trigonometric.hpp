#pragma once

#include <numbers>
#include <string_view>

#include "formulas/formula.hpp"
#include "formulas/polynomial.hpp"

namespace tendril::detail::formula {

/// x - n (c0 + c1 + ...), one part at a time.
template <Floating V, class... Parts>
TENDRIL_FORMULA V minus_multiple(V x, V n, Parts... parts) {
  ((x = fma(n, -parts, x)), ...);
  return x;
}

/// The largest |x| for which `minus_quarter_turns` keeps full precision near a zero.
template <Floating V>
inline constexpr auto kLargestAngle =
    V::kFusesFma ? by_precision<V>(1e5F, 1e9) : by_precision<V>(6e3F, 1e6);

/// x - n pi / 2. Without a fused fma the parts of pi / 2 are short, so that the products are exact.
template <Floating V>
TENDRIL_FORMULA V minus_quarter_turns(V x, V n) {
  if constexpr (V::kFusesFma && Single<V>) {
    return minus_multiple(x, n, 0x1.921fb6p+0F, -0x1.777a5cp-25F, -0x1.ee59dap-50F);
  } else if constexpr (V::kFusesFma) {
    return minus_multiple(x, n, 0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54,
                          -0x1.f1976b7ed8fbcp-110);
  } else if constexpr (Single<V>) {
    return minus_multiple(x, n, 0x1.922p+0F, -0x1.2aep-18F, -0x1.deap-31F, 0x1.184p-44F,
                          0x1.a62634p-58F);
  } else {
    return minus_multiple(x, n, 0x1.921fb544p+0, 0x1.0b4611a6p-34, 0x1.3198a2ep-69,
                          0x1.b839a252049c1p-104);
  }
}

/// (sin(r) / r - 1) / z, where z = r^2 and |r| <= pi / 4. See Note [Fitted polynomials].
template <Floating V>
TENDRIL_FORMULA V sin_series(V z) {
  if constexpr (Single<V>) {
    return polynomial(z, -0.16666654F, 0.00833211F, -0.00019508571F);
  } else {
    return polynomial(z, -0.16666666666666632, 0.0083333333333225, -0.00019841269829867542,
                      2.7557313710001636e-06, -2.5050760623119397e-08, 1.589692665335643e-10);
  }
}

/// (cos r - 1) / z on the same interval.
template <Floating V>
TENDRIL_FORMULA V cos_series(V z) {
  if constexpr (Single<V>) {
    return polynomial(z, -0.5F, 0.041666646F, -0.0013887299F, 2.4430286e-05F);
  } else {
    return polynomial(z, -0.5, 0.04166666666666659, -0.0013888888888872375, 2.480158728849572e-05,
                      -2.755731409080008e-07, 2.087569026583918e-09, -1.1358046951155942e-11);
  }
}

/// sin(x + QuarterTurns pi / 2). Two short polynomials side by side finish sooner than one for a
/// half turn would, and are exact at the peaks.
template <int QuarterTurns, Floating V>
TENDRIL_FORMULA V shifted_sin(V x) {
  using T = typename V::Element;
  const V rounded = fma(x, 2 * std::numbers::inv_pi_v<T>, kRounder<V>);
  const V r = minus_quarter_turns(x, rounded - kRounder<V>);
  const V z = r * r;
  const auto quadrant = rounded.bits() + QuarterTurns;
  const V value =
      select((quadrant & 1) == 0, fma(r * z, sin_series(z), r), fma(z, cos_series(z), 1));
  return value ^ V::from_bits((quadrant & 2) << (8 * sizeof(T) - 2));
}

struct Sin : Formula<1, Domain::floating> {
  static constexpr std::string_view kName = "sin";
  static constexpr int kCost = 4;
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    const V result = select(x == 0, x, shifted_sin<0>(x));
    const auto huge = abs(x) > kLargestAngle<V>;
    return select_rarely(huge, [&] { return library_sin(x); }, result);
  }
};

struct Cos : Formula<1, Domain::floating> {
  static constexpr std::string_view kName = "cos";
  static constexpr int kCost = 4;
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    const V result = shifted_sin<1>(x);
    const auto huge = abs(x) > kLargestAngle<V>;
    return select_rarely(huge, [&] { return library_cos(x); }, result);
  }
};

/// (tan(r) / r - 1) / z, where z = r^2 and |r| is at most a little over pi / 4.
template <Floating V>
TENDRIL_FORMULA V tan_series(V z) {
  if constexpr (Single<V>) {
    return polynomial(z, 0.33333352F, 0.1333257F, 0.054071248F, 0.021220857F, 0.011000816F,
                      -0.00012618784F, 0.0044855224F);
  } else {
    return polynomial(z, 0.3333333333333257, 0.13333333333441885, 0.05396825391392248,
                      0.021869489910370833, 0.00886321495944841, 0.0035923267320835794,
                      0.0014545306372872877, 0.0005960161572467596, 0.00021958712724547813,
                      0.00014225614224449385, -3.443560883841383e-05, 9.682558145649298e-05,
                      -4.8843747659078996e-05, 2.181414467702342e-05);
  }
}

struct Tan : Formula<1, Domain::floating> {
  static constexpr std::string_view kName = "tan";
  static constexpr int kCost = 5;
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    const V rounded = fma(x, 2 * std::numbers::inv_pi_v<typename V::Element>, kRounder<V>);
    const V r = minus_quarter_turns(x, rounded - kRounder<V>);
    const V z = r * r;
    const V tangent = fma(r * z, tan_series(z), r);
    const V result = select(x == 0, x, select((rounded.bits() & 1) == 0, tangent, -1 / tangent));
    const auto huge = abs(x) > kLargestAngle<V>;
    return select_rarely(huge, [&] { return library_tan(x); }, result);
  }
};

}  // namespace tendril::detail::formula
