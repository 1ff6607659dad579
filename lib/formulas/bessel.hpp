#pragma once

// The modified Bessel functions I of orders 0 and 1. See Note [Fitted polynomials].

#include <string_view>

#include "formulas/exponential.hpp"

namespace tendril::detail::formula {

/// The Taylor series of I(a) / a^Order, where z = a² <= 4.
template <int Order, Floating V>
TENDRIL_FORMULA V bessel_series(V z) {
  if constexpr (Order == 0 && Single<V>) {
    return polynomial(z, 1.0F, 0.25F, 0.015625F, 0.00043402778F, 6.781684e-06F, 6.781684e-08F,
                      4.709503e-10F);
  } else if constexpr (Order == 0) {
    return polynomial(z, 1.0, 0.25, 0.015625, 0.00043402777777777775, 6.781684027777777e-06,
                      6.781684027777778e-08, 4.709502797067901e-10, 2.4028075495244395e-12,
                      9.385966990329842e-15, 2.896903392077112e-17, 7.242258480192779e-20,
                      1.4963343967340453e-22);
  } else if constexpr (Single<V>) {
    return polynomial(z, 0.5F, 0.0625F, 0.0026041667F, 5.4253473e-05F, 6.781684e-07F,
                      5.6514033e-09F, 3.3639307e-11F);
  } else {
    return polynomial(z, 0.5, 0.0625, 0.0026041666666666665, 5.425347222222222e-05,
                      6.781684027777778e-07, 5.651403356481481e-09, 3.363930569334215e-11,
                      1.5017547184527747e-13, 5.214426105738801e-16, 1.4484516960385557e-18,
                      3.2919356728148996e-21, 6.234726653058522e-24);
  }
}

/// sqrt(a) e^-a I(a), for a from 2 to 8, where u = 1 / a - 5 / 16.
template <int Order, Floating V>
TENDRIL_FORMULA V bessel_middle(V u) {
  if constexpr (Order == 0 && Single<V>) {
    return long_polynomial(u, 0.41907284F, 0.08583242F, 0.067845546F, -0.15609807F, -0.4118972F,
                           1.4310076F, 0.16543242F, -12.964972F, 32.238293F, 50.773453F,
                           -258.25906F);
  } else if constexpr (Order == 0) {
    return long_polynomial(
        u, 0.41907282609847746, 0.0858321074108849, 0.0678448187666021, -0.15591255641142016,
        -0.4117310515103564, 1.3994961459226365, 0.15885244889590536, -10.728276972396978,
        31.386707971427736, -21.307896695313715, -178.91725942456, 887.0405940048853,
        -2159.8067635457323, 1635.1802112389048, 11640.564158179868, -66216.99041020246,
        211025.7538793194, -544549.3903228492, 513060.3625954435, 8274414.971584652,
        -33913897.841414645, -93719642.29213399, 341848014.02541316, 3392604407.9259434,
        -9895031046.631336, -43187258384.60312, 147980802214.09937, 171070540071.59018,
        -701655220095.6086);
  } else if constexpr (Single<V>) {
    return long_polynomial(u, 0.34521064F, -0.20401187F, -0.11063389F, 0.15217896F, 0.54462177F,
                           -1.462805F, -0.8529486F, 14.494992F, -31.010012F, -62.013706F,
                           272.35355F);
  } else {
    return long_polynomial(
        u, 0.34521065528124606, -0.2040115807184552, -0.11063261197796208, 0.15200521886527388,
        0.5442757717324979, -1.4328884463166927, -0.8251088729612596, 12.33081775398751,
        -31.262003017411015, 9.815620852763372, 216.9947317863635, -940.2220801440791,
        2072.1773802589632, -855.7583536741578, -14241.900782067927, 71251.13738731806,
        -212335.27906831913, 506997.3691659866, -308361.74822811264, -8888383.449386919,
        34485251.23894998, 94726809.82203892, -333061288.5560823, -3411068898.611122,
        9526553122.037834, 44743061243.93088, -147615984927.71045, -182542315395.81256,
        717900623288.2894);
  }
}

/// The same from 8 on, where u = 1 / a - 1 / 16.
template <int Order, Floating V>
TENDRIL_FORMULA V bessel_far(V u) {
  if constexpr (Order == 0 && Single<V>) {
    return long_polynomial(u, 0.4021765F, 0.05376889F, 0.034855943F, 0.04551536F, 0.107422344F,
                           0.38028395F);
  } else if constexpr (Order == 0) {
    return long_polynomial(
        u, 0.4021765094450081, 0.053768831738684006, 0.03487131504380092, 0.045641866447703974,
        0.09724544058163374, 0.3118041448120542, 1.4884803720828819, 10.557269528064518,
        92.62634468839568, 517.7569911289894, -7530.926980591505, -234435.13203169356,
        -1418100.906348382, 33038265.952433247, 472707814.6578306, -3613979618.462243,
        -84404063017.98196, 326154927923.5621, 10374529798418.049, -21181755496802.734,
        -801915205927514.0, 702019399321657.6, 2.8983540090015876e+16);
  } else if constexpr (Single<V>) {
    return long_polynomial(u, 0.38939846F, -0.1559933F, -0.05610703F, -0.06145624F, -0.13171352F,
                           -0.44148722F);
  } else {
    return long_polynomial(
        u, 0.38939845902587233, -0.15599323509177015, -0.05612435554092142, -0.06159788937011961,
        -0.12025267721965001, -0.36530851026437494, -1.6779054211838471, -11.578148666047722,
        -100.47003856929723, -577.8745895970061, 7520.812363582875, 245561.42612685097,
        1574393.7191355915, -33526783.86268709, -503238680.5167412, 3558938101.053284,
        88739859173.34547, -312695751528.49457, -10847295465098.754, 19902523928418.254,
        836224784433082.5, -650969193834084.0, -3.0182207445043676e+16);
  }
}

/// I(x), or e^-|x| I(x) if it is scaled.
template <int Order, bool IsScaled, Floating V>
TENDRIL_FORMULA V modified_bessel(V x) {
  const V a = abs(x);
  const V inverse = 1 / a;
  const V near = bessel_series<Order>(a * a) * (Order == 0 ? V(1) : a);
  const V far =
      select(a < 8, bessel_middle<Order>(inverse - 0.3125F), bessel_far<Order>(inverse - 0.0625F)) /
      sqrt(a);
  // e^a overflows before I(a) does.
  const auto [fraction, n] = unscaled_exp(clamp_exponent(IsScaled ? -a : a));
  const V value =
      IsScaled ? select(a < 2, scale(near * fraction, n), far)
               : select(a < 2, near,
                        select(a > 1e4F, V(Limits<V>::infinity()), scale(far * fraction, n)));
  return Order == 0 ? value : copysign(value, x);
}

struct I0 : Formula<1, Domain::floating> {
  static constexpr std::string_view kName = "i0";
  static constexpr int kCost = 12;
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    return modified_bessel<0, false>(x);
  }
};

struct I0e : Formula<1, Domain::floating> {
  static constexpr std::string_view kName = "i0e";
  static constexpr int kCost = 12;
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    return modified_bessel<0, true>(x);
  }
};

struct I1 : Formula<1, Domain::floating> {
  static constexpr std::string_view kName = "i1";
  static constexpr int kCost = 12;
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    return modified_bessel<1, false>(x);
  }
};

struct I1e : Formula<1, Domain::floating> {
  static constexpr std::string_view kName = "i1e";
  static constexpr int kCost = 12;
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    return modified_bessel<1, true>(x);
  }
};

}  // namespace tendril::detail::formula
