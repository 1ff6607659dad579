#pragma once

#include <string_view>

#include "formulas/formula.hpp"
#include "formulas/polynomial.hpp"

namespace tendril::detail::formula {

/// angle + k pi / 4, for k from 0 to 4. The first part of pi / 4 is short, so its product is exact.
template <Floating V>
TENDRIL_FORMULA V plus_eighth_turns(V angle, V k) {
  return fma(k, by_precision<V>(0x1.921fbp-1F, 0x1.921fb54442d18p-1),
             fma(k, by_precision<V>(0x1.5110b4p-23F, 0x1.1a62633145c07p-55), angle));
}

/// (asin(s) / s - 1) / z, where z = s^2 <= 1 / 4. See Note [Fitted polynomials].
template <Floating V>
TENDRIL_FORMULA V asin_series(V z) {
  if constexpr (Single<V>) {
    return polynomial(z, 0.16666752F, 0.07495306F, 0.045469902F, 0.024180358F, 0.04216627F);
  } else {
    return polynomial(z, 0.16666666666665433, 0.0750000000032883, 0.044642856836047275,
                      0.030381958797878136, 0.022371766438304318, 0.017359576505477373,
                      0.013886506972986382, 0.012160885731621687, 0.006563739590418124,
                      0.01943131839174411, -0.01607383790383481, 0.031810453403294824);
  }
}

/// asin a for a up to 1 / 2, and above that acos a = 2 asin sqrt((1 - a) / 2).
template <Floating V>
TENDRIL_FORMULA V asin_or_acos(V a) {
  const auto steep = a > 0.5F;
  const V z = select(steep, fma(a, -0.5F, 0.5F), a * a);
  const V s = select(steep, 2 * sqrt(z), a);
  return fma(s * z, asin_series(z), s);
}

struct Asin : Formula<1, Domain::floating> {
  static constexpr std::string_view kName = "asin";
  static constexpr int kCost = 4;
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    const V angle = asin_or_acos(abs(x));
    return copysign(select(abs(x) > 0.5F, plus_eighth_turns(-angle, V(2)), angle), x);
  }
};

struct Acos : Formula<1, Domain::floating> {
  static constexpr std::string_view kName = "acos";
  static constexpr int kCost = 4;
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    const V angle = copysign(asin_or_acos(abs(x)), x);
    const auto steep = abs(x) > 0.5F;
    return plus_eighth_turns(select(steep, angle, -angle),
                             select(steep, select(x < 0, V(4), V(0)), V(2)));
  }
};

/// (atan(t) / t - 1) / z, where z = t^2 <= 1 / 4.
template <Floating V>
TENDRIL_FORMULA V atan_series(V z) {
  if constexpr (Single<V>) {
    return polynomial(z, -0.33333233F, 0.1999418F, -0.14174494F, 0.101577625F, -0.05129194F);
  } else {
    return polynomial(z, -0.33333333333332954, 0.199999999998974, -0.1428571427595821,
                      0.11111110643283645, -0.09090895876504297, 0.07692068653857718,
                      -0.06663761134535458, 0.05857988006782397, -0.051207143392301445,
                      0.04183099742305275, -0.027383355414861636, 0.0100826203482549);
  }
}

/// The angle of a point is a multiple of pi / 4 and the arctangent of at most 1 / 2.
struct Atan2 : Formula<2, Domain::floating> {
  static constexpr std::string_view kName = "atan2";
  static constexpr int kCost = 8;
  template <class V>
  TENDRIL_FORMULA V operator()(V y, V x) const {
    const auto steep = abs(y) > abs(x);
    const V high = select(steep, abs(y), abs(x));
    const V low = select(steep, abs(x), abs(y));
    // Near the diagonal the difference is exact, and halving keeps the sum finite.
    const auto diagonal = low > high - low;
    const V half = select(high > 1, V(0.5F), V(1));
    const V ratio = select(diagonal, (low - high) * half, low) /
                    select(diagonal, fma(low, half, high * half), high);
    // Two zeros and two infinities have no ratio.
    const auto level = low == high;
    const V t = select(level, V(0), ratio);
    V k = select(diagonal || (level && low > 0), V(1), V(0));
    const V z = t * t;
    V angle = fma(t * z, atan_series(z), t);
    const auto reflect = [&](auto condition, V eighths) {
      angle = select(condition, -angle, angle);
      k = select(condition, eighths - k, k);
    };
    reflect(steep, 2);
    reflect(copysign(V(1), x) < 0, 4);
    return copysign(plus_eighth_turns(angle, k), y);
  }
};

struct Atan : Formula<1, Domain::floating> {
  static constexpr std::string_view kName = "atan";
  static constexpr int kCost = 5;
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    return Atan2{}(x, V(1));
  }
};

}  // namespace tendril::detail::formula
