// The coefficients are from Hairer, Nørsett and Wanner, Solving Ordinary Differential Equations I
// (section II.5) and II (section VI.4).

#include "ode_methods.hpp"

#include <initializer_list>
#include <vector>

namespace tendril::solve::detail {
namespace {

using Stages = std::vector<Tensor>;

/// The sum of the first stages, each times its weight.
Tensor combined(const Stages& k, std::initializer_list<double> weights) {
  Tensor total;
  auto stage = k.begin();
  for (const double weight : weights) {
    if (weight != 0) {
      total = total.defined() ? std::move(total) + weight * *stage : weight * *stage;
    }
    ++stage;
  }
  return total;
}

Attempt dormand_prince(const Field& f, const Tensor& t, const Tensor& end, const Tensor& y,
                       const Tensor& slope) {
  const Tensor span = end - t;
  const Tensor h = span.astype(y.dtype());
  Stages k{slope};
  // The newest stage is added apart, so that only two ops wait for it.
  const auto add_stage = [&](const Tensor& at, std::initializer_list<double> older, double newest) {
    Tensor point = (k.size() > 1 ? y + h * combined(k, older) : y) + h * newest * k.back();
    k.push_back(f(at, point));
    return point;
  };
  static_cast<void>(add_stage(t + 1. / 5 * span, {}, 1. / 5));
  static_cast<void>(add_stage(t + 3. / 10 * span, {3. / 40}, 9. / 40));
  static_cast<void>(add_stage(t + 4. / 5 * span, {44. / 45, -56. / 15}, 32. / 9));
  static_cast<void>(
      add_stage(t + 8. / 9 * span, {19372. / 6561, -25360. / 2187, 64448. / 6561}, -212. / 729));
  const Tensor sixth =
      add_stage(end, {9017. / 3168, -355. / 33, 46732. / 5247, 49. / 176}, -5103. / 18656);
  const Tensor next =
      add_stage(end, {35. / 384, 0, 500. / 1113, 125. / 192, -2187. / 6784}, 11. / 84);

  const Tensor change = next - y;
  const Tensor bend = h * k[0] - change;
  const Tensor quartic = combined(
      k, {-12715105075. / 11282082432, 0, 87487479700. / 32700410799, -10690763975. / 1880347072,
          701980252875. / 199316789632, -1453857185. / 822651844, 69997945. / 29380423});
  // The last two stages give h times the largest eigenvalue. The method is stable up to 3.3.
  const Tensor is_stiff = sum(square(h * (k[6] - k[5]))) > 2.5 * 2.5 * sum(square(next - sixth));
  return {next,
          k[6],
          h * combined(k, {71. / 57600, 0, -71. / 16695, 71. / 1920, -17253. / 339200, 22. / 525,
                           -1. / 40}),
          {{y, change, bend, change - h * k[6] - bend, h * quartic}},
          is_stiff};
}

/// Each stage solves (4 I / h - J) k = f(t + c h, y + sum of a k) + (sum of C k) / h + d h df/dt.
Attempt rodas(const Field& f, const Tensor& t, const Tensor& end, const Tensor& y,
              const Tensor& slope) {
  const Tensor span = end - t;
  const Tensor h = span.astype(y.dtype());
  const Tensor rate = 1 / h;
  // An infinite slope, as of sqrt at 0, is left out. That costs order, and the steps get shorter.
  const auto finite = [](const Tensor& x) { return where(isfinite(x), x, 0); };
  const Tensor drift = h * finite(jvp([&](const Tensor& at) { return f(at, y); }, t, 1).second);
  const Tensor matrix = 4 * rate * eye(y.size(), y.dtype()) -
                        finite(jacfwd([&](const Tensor& x) { return f(t, x); })(y));
  Stages k{linalg::solve(matrix, slope + 0.25 * drift)};
  const auto add_stage = [&](const Tensor& at, const Tensor& point,
                             std::initializer_list<double> weights, double d) {
    const Tensor right = f(at, point) + rate * combined(k, weights);
    k.push_back(linalg::solve(matrix, d != 0 ? right + d * drift : right));
  };
  add_stage(t + 0.386 * span, y + combined(k, {1.544}), {-5.6688}, -0.1043);
  add_stage(t + 0.21 * span, y + combined(k, {0.9466785280815826, 0.2557011698983284}),
            {-2.430093356833875, -0.2063599157091915}, 0.1035);
  add_stage(t + 0.63 * span,
            y + combined(k, {3.314825187068521, 2.896124015972201, 0.9986419139977817}),
            {-0.1073529058151375, -9.594562251023355, -20.47028614809616}, -0.0362);
  const Tensor fifth = y + combined(k, {1.221224509226641, 6.019134481288629, 12.53708332932087,
                                        -0.687886036105895});
  add_stage(end, fifth,
            {7.496443313967647, -10.24680431464352, -33.99990352819905, 11.7089089320616}, 0);
  const Tensor sixth = fifth + k[4];
  add_stage(end, sixth,
            {8.083246795921522, -7.981132988064893, -31.52159432874371, 16.31930543123136,
             -6.058818238834054},
            0);
  const Tensor next = sixth + k[5];
  return {next,
          f(end, next),
          k[5],
          {{y, next - y,
            combined(k, {10.12623508344586, -7.487995877610167, -34.80091861555747,
                         -7.992771707568823, 1.025137723295662}),
            combined(k, {-0.6762803392801253, 6.087714651680015, 16.43084320892478,
                         24.76722511418386, -6.594389125716872}),
            zeros_like(y)}},
          zeros({}, bool_)};
}

}  // namespace

Method method_of(Ode choice) {
  return choice == Ode::stiff ? Method{rodas, 4} : Method{dormand_prince, 5};
}

}  // namespace tendril::solve::detail
