#pragma once

// The tails of the normal distribution. See Note [Fitted polynomials].

#include <numbers>
#include <string_view>

#include "formulas/error_function.hpp"

namespace tendril::detail::formula {

/// (1 + 2a) erfcx(a), where t = (a - 4) / (a + 4) and a is not negative.
template <Floating V>
TENDRIL_FORMULA V erfcx_series(V t) {
  if constexpr (Single<V>) {
    return long_polynomial(t, 1.2329952F, -0.1396211F, 0.015379769F, 0.068096176F, -0.101040944F,
                           0.0937402F, -0.06631904F, 0.03714046F, -0.016230391F, 0.0050822697F,
                           -0.0007091328F, -0.00024843673F, 0.000114208175F);
  } else {
    return long_polynomial(t, 1.2329951186255526, -0.1396211168405623, 0.015379652102610473,
                           0.06809705425466908, -0.10103906603586531, 0.0937328349990944,
                           -0.06633036582031154, 0.03716751552655567, -0.016197733981455194,
                           0.005031970067657489, -0.000757773707063825, -0.00019925714661091188,
                           0.00015062309720018628, -2.4397746422436416e-05, -1.1225101875659178e-05,
                           5.706604414895734e-06, 2.9801353803031333e-07, -8.210939042560568e-07,
                           7.115337800585303e-08, 1.0633855618594884e-07, -1.6371779763566967e-08,
                           -1.234686604382353e-08, 1.5738283774192037e-09, 9.311744978232572e-10);
  }
}

template <Floating V>
TENDRIL_FORMULA V positive_erfcx(V a) {
  const V bounded = smaller(V(1e30F), a);
  return erfcx_series((bounded - 4) / (bounded + 4)) * 0.5F / (a + 0.5F);
}

/// factor e^(Halves a² / 2), for an `a` that is not negative. The square is taken in two parts,
/// since the exponential would magnify its rounding error.
template <int Halves, Floating V>
TENDRIL_FORMULA V times_gaussian(V factor, V a) {
  constexpr auto kGrid = by_precision<V>(0x1p7F, 0x1p20);
  constexpr float kWeight = Halves * 0.5F;
  a = smaller(V(Halves == -1 ? by_precision<V>(17, 46) : by_precision<V>(12, 33)), a);
  const V head = round(a * kGrid) * (1 / kGrid);
  const V n = nearest_power(a * a * kWeight);
  const V r = fma((a - head) * kWeight, a + head, minus_ln2_times(head * head * kWeight, n));
  return scale(fma(factor * r, fma(exp_series(r), r, 1), factor), n);
}

struct Erfcx : Formula<1, Domain::floating> {
  static constexpr std::string_view kName = "erfcx";
  static constexpr int kCost = 8;
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    const V mirrored = positive_erfcx(abs(x));
    return select_rarely(
        x < 0, [&] { return times_gaussian<2>(V(2), abs(x)) - mirrored; }, mirrored);
  }
};

/// erfc(a), which is `times_gaussian` of `scaled`. Near 0 the series of erf rounds less often.
template <int Halves, Floating V>
TENDRIL_FORMULA V upper_tail(V a, V exact) {
  const V near = (1 - a) - a * erf_series(a * a);
  return select(a < 0.5F, near, times_gaussian<Halves>(positive_erfcx(a), exact));
}

struct Erfc : Formula<1, Domain::floating> {
  static constexpr std::string_view kName = "erfc";
  static constexpr int kCost = 10;
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    const V tail = upper_tail<-2>(abs(x), abs(x));
    return select(x < 0, 2 - tail, tail);
  }
};

struct Ndtr : Formula<1, Domain::floating> {
  static constexpr std::string_view kName = "ndtr";
  static constexpr int kCost = 10;
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    constexpr auto kRootOfHalf = std::numbers::sqrt2_v<typename V::Element> / 2;
    const V tail = upper_tail<-1>(abs(x) * kRootOfHalf, abs(x)) * 0.5F;
    return select(x < 0, tail, 1 - tail);
  }
};

/// `erfinv_tail(root) / root` beyond that function's range, where s is 1 / sqrt(root) less the
/// middle of its interval.
template <Floating V>
TENDRIL_FORMULA V far_quantile_series(V s) {
  if constexpr (Single<V>) {
    return polynomial(s, 0.9769737F, -0.16036923F, -0.26782078F, 0.33996847F, 1.0463214F,
                      -0.023473786F);
  } else {
    return polynomial(s, 0.9902539360568606, -0.09982487383882718, -0.30729219327732,
                      -0.0709378884559397, 0.9127913280889066, 0.5529820976987735,
                      -0.6957791386655863, -0.48035438422811866, -1.1786342385719495,
                      1.3665207790856997, 1.0867746048663438, 2.551908717213949, -5.232653496448557,
                      -0.9857791901328755, -50.070472959753026, 128.1370947180465,
                      711.9275303939951);
  }
}

/// sqrt(2) erfinv(2p - 1), whose w is found without rounding a small p away.
struct Ndtri : Formula<1, Domain::floating> {
  static constexpr std::string_view kName = "ndtri";
  static constexpr int kCost = 10;
  template <class V>
  TENDRIL_FORMULA V operator()(V p) const {
    const V w = -Log{}(4 * p * (1 - p));
    const auto in_tail = [&] {
      const V root = sqrt(w);
      const auto far_out = [&] {
        return root * far_quantile_series(1 / sqrt(root) - by_precision<V>(0.40625F, 0.3046875));
      };
      return select_rarely(root > by_precision<V>(4, 6), far_out, erfinv_tail(root));
    };
    return (2 * p - 1) * std::numbers::sqrt2_v<typename V::Element> *
           select_rarely(w > kErfInvTailStart<V>, in_tail, erfinv_centre(w));
  }
};

}  // namespace tendril::detail::formula
