#pragma once

#include <string_view>

#include "formulas/exponential.hpp"
#include "formulas/formula.hpp"
#include "formulas/polynomial.hpp"

namespace tendril::detail::formula {

/// erfc(a) e^(a^2), for a from 0 to 28 in float64, and in float32 only as far as `erf` needs it.
/// See Note [Fitted polynomials].
template <Floating V>
TENDRIL_FORMULA V scaled_erfc(V a) {
  const V inverse = 1 / (a + 3);
  const V t = (a - 3) * inverse;
  if constexpr (Single<V>) {
    return inverse * polynomial(t, 1.0739549F, -0.883631F, 0.5919792F, -0.2966086F, 0.15188532F);
  } else {
    return inverse *
           polynomial(t, 1.0740069070883398, -0.8833944531698836, 0.5902283571040908,
                      -0.3104672619005665, 0.1195277612877001, -0.026827234624504766,
                      -0.001212416634334341, 0.003034062001267598, -0.0005483096223833287,
                      -0.0002767778423068184, 0.00010756107312422552, 3.0398107954519973e-05,
                      -1.7468989012691086e-05, -4.74888456506321e-06, 2.7614826436544676e-06,
                      9.976968627833302e-07, -4.017460861481854e-07, -2.309647443511654e-07,
                      4.001129942314715e-08, 4.728083049145847e-08, 2.1387345789135866e-09,
                      -5.9316994035709725e-09, -1.4254712308593235e-09);
  }
}

/// erf(x) / x - 1, where z = x^2 <= 1.
template <Floating V>
TENDRIL_FORMULA V erf_series(V z) {
  if constexpr (Single<V>) {
    return polynomial(z, 0.12837917F, -0.3761263F, 0.11283618F, -0.026855128F, 0.0051907413F,
                      -0.0008030858F, 7.920776e-05F);
  } else {
    return polynomial(z, 0.1283791670955126, -0.37612638903183876, 0.11283791670958783,
                      -0.026866170645631897, 0.00522397762924565, -0.0008548327199358272,
                      0.00012055338161400656, -1.4925748180206354e-05, 1.6463247307130268e-06,
                      -1.6372371891698225e-07, 1.4798357234369911e-08, -1.1876555591839105e-09,
                      6.762801638832501e-11);
  }
}

struct Erf : Formula<1, Domain::floating> {
  static constexpr std::string_view kName = "erf";
  static constexpr int kCost = 7;
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    const V a = smaller(V(by_precision<V>(4.5F, 6.5)), abs(x));
    const V z = a * a;
    return copysign(select(a < 1, fma(a, erf_series(z), a), fma(-scaled_erfc(a), Exp{}(-z), 1)), x);
  }
};

// With w = -log(1 - x^2), erfinv(x) / x is nearly linear in w near the centre and in sqrt w in the
// tails (M. Giles, "Approximating the erfinv function"). See Note [Fitted polynomials].

template <Floating V>
inline constexpr auto kErfInvTailStart = by_precision<V>(5, 6.25);

template <Floating V>
TENDRIL_FORMULA V erfinv_centre(V w) {
  if constexpr (Single<V>) {
    return polynomial(w - kErfInvTailStart<V> / 2, 1.5014094F, 0.2466403F, -0.0041775F,
                      -0.0012527577F, 0.00021841051F, -4.954896e-06F, -3.4769355e-06F,
                      4.6445206e-07F, 2.4252126e-08F, -8.672777e-09F);
  } else {
    return polynomial(w - kErfInvTailStart<V> / 2, 1.6536545626831027, 0.24015818242558823,
                      -0.006033670871427705, -0.0007407025341536554, 0.00018673420802415075,
                      -1.3882523396546974e-05, -1.3654691843318916e-06, 4.234788199750383e-07,
                      -2.9070382829235314e-08, -4.112662576024989e-09, 1.0512184152766556e-09,
                      -5.41421449332172e-11, -1.2976961428347718e-11, 2.6302898831796337e-12,
                      -8.116974806644797e-14, -3.997855553346771e-14, 6.594682976057233e-15,
                      -4.413742990120527e-17, -1.3003925329429808e-16, 1.5850404936457583e-17,
                      1.1444710606105496e-18, -3.612349853291376e-19, -1.0109816203407971e-21,
                      3.440959889802064e-21);
  }
}

/// `root` is at most 4 for the float32 next to 1, and 6.01 for the float64.
template <Floating V>
TENDRIL_FORMULA V erfinv_tail(V root) {
  if constexpr (Single<V>) {
    return polynomial(root - 3, 2.8329768F, 1.0016739F, 0.0094407275F, -0.0076204254F,
                      0.0057305763F, -0.003679811F, 0.0013655006F, 0.00010658198F, -0.00021035438F);
  } else {
    const V near =
        polynomial(root - 3.25, 3.0838856104922208, 1.0052589676941657, 0.005370914553557118,
                   -0.0037512085082586724, 0.002491442097444106, -0.0016882755343462755,
                   0.0009532893570879235, -0.00035503782978756526, 2.4031308812258738e-05,
                   6.828724224276291e-05, -4.731922055517107e-05, 1.2464458321353898e-05,
                   2.9263806991217894e-06, -3.984137369264302e-06, 1.4976472047791538e-06,
                   -3.017897661311587e-08, -2.7039223395082336e-07, 1.338723989537331e-07,
                   3.384811485253414e-10, -1.6163489804669426e-08);
    const V far =
        polynomial(root - 5, 4.849906401408584, 1.0103004648645457, -0.00013871931836480887,
                   -0.00021503011984438358, 7.59952775421744e-05, -1.9681770490708907e-05,
                   4.5260588175901225e-06, -9.930305723835564e-07, 2.2901893086120813e-07,
                   -6.75526334703686e-08, 2.9118937749653564e-08, -1.526110756928802e-08,
                   7.649032180402379e-09, -3.46554391677844e-09, 1.4876172215671283e-09,
                   -4.404651762738714e-10, -2.2197997142774733e-11, 4.3457458464241145e-11);
    return select(root < 4, near, far);
  }
}

struct ErfInv : Formula<1, Domain::floating> {
  static constexpr std::string_view kName = "erfinv";
  static constexpr int kCost = 8;
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    const V w = -Log{}((1 - x) * (1 + x));
    const auto in_tail = [&] {
      return select(w == Limits<V>::infinity(), w, erfinv_tail(sqrt(w)));
    };
    return x * select_rarely(w > kErfInvTailStart<V>, in_tail, erfinv_centre(w));
  }
};

}  // namespace tendril::detail::formula
