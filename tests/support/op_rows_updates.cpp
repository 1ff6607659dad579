#include <algorithm>
#include <array>
#include <cmath>

#include <tendril/ops/moments.hpp>
#include <tendril/ops/updates.hpp>

#include "ops/fused_on_gpu.hpp"
#include "support/op_table.hpp"

namespace tendril::testing {
namespace {

constexpr double kRate = 0.5;
constexpr double kScale = 0.75;
constexpr std::int64_t kCount = 3;

/// The arguments are the parameter, its moments and the gradient. It stacks their new values.
Tensor updated(Tensors x, const backend::UpdateAttributes& attributes, bool scaled) {
  const Tensor gradient = x.back();
  x.pop_back();
  std::vector<Tensor*> state;
  for (Tensor& tensor : x) {
    state.push_back(&tensor);
  }
  const Device device = gradient.device();
  detail::apply_update(state, gradient,
                       {.rate = tensor(kRate).to(device),
                        .count = tensor(kCount).to(device),
                        .scale = scaled ? tensor(kScale).to(device) : Tensor()},
                       attributes);
  return stack(x);
}

/// `next` gets one element of each argument.
Exact stacked(const Exacts& x, std::vector<Real> (*next)(const std::vector<Real>&)) {
  Shape shape{std::ssize(x) - 1};
  shape.append(x[0].shape);
  return tabulate(shape, [&](const Position& at) {
    std::vector<Real> elements;
    for (const Exact& argument : x) {
      elements.push_back(argument[at]);
    }
    return next(elements)[static_cast<std::size_t>(at[0])];
  });
}

std::vector<Real> descended(const std::vector<Real>& x) {
  return {x[0] - kRate * (std::clamp<Real>(x[1], -3, 3) + 0.25 * x[0])};
}

std::vector<Real> carried(const std::vector<Real>& x) {
  const Real velocity = 0.5 * x[1] + kScale * x[2];
  return {x[0] - kRate * (kScale * x[2] + 0.5 * velocity), velocity};
}

std::vector<Real> adapted(const std::vector<Real>& x) {
  const Real first = 0.5 * x[1] + 0.5 * kScale * x[3];
  const Real second = 0.75 * x[2] + 0.25 * std::pow(kScale * x[3], 2);
  const Real direction = first / (1 - std::pow(0.5L, kCount)) /
                         (std::sqrt(second / (1 - std::pow(0.75L, kCount))) + 0.125);
  return {x[0] - kRate * (direction + 0.25 * x[0]), first, second};
}

/// A step of SGD on a float32 that is held as a bfloat16 and its remainder.
Tensor updated_in_parts(const Tensors& x) {
  const Tensor exact = x[0].astype(float32);
  Tensor parameter = exact.astype(bfloat16);
  Tensor remainder = exact - parameter;
  detail::fused_rounded_update(std::array{&parameter, &remainder}, x[1].astype(float32),
                               {.rate = tensor(kRate).to(x[0].device()), .count = {}, .scale = {}},
                               {.limit = 3, .penalty = 0.25});
  return stack({parameter + remainder});
}

Exact root_of_both(const Exacts& x) {
  Real total = 0;
  for (const Exact& array : x) {
    for (const Real value : array.values) {
      total += value * value;
    }
  }
  return Exact{{}, {std::sqrt(total / 4)}};
}

constexpr bool is_wide_floating(DType dtype) { return dtype == float32 || dtype == float64; }

}  // namespace

std::vector<OpRow> update_rows() {
  using X = const Tensors&;
  const RowTraits traits{.takes = is_wide_floating, .scale = 8};
  return {
      row(
          "sgd_update", [](X x) { return updated(x, {.limit = 3, .penalty = 0.25}, false); },
          [](const Exacts& x) { return stacked(x, descended); }, {{{2, 19}, {2, 19}}, {{0}, {0}}},
          traits),
      row(
          "momentum_update", [](X x) { return updated(x, {.beta1 = 0.5, .nesterov = true}, true); },
          [](const Exacts& x) { return stacked(x, carried); }, {{{19}, {19}, {19}}, {{}, {}, {}}},
          traits),
      row(
          "adam_update",
          [](X x) {
            return updated(x, {.beta1 = 0.5, .beta2 = 0.75, .eps = 0.125, .decay = 0.25}, true);
          },
          [](const Exacts& x) { return stacked(x, adapted); }, {{{19}, {19}, {19}, {19}}},
          {.from = {kAnywhere, kAnywhere, kPositive}, .takes = is_wide_floating, .scale = 8}),
      row("rounded_update", updated_in_parts, [](const Exacts& x) { return stacked(x, descended); },
          {{{2, 19}, {2, 19}}}, {.gives = [](DType /*dtype*/) { return float32; }, .scale = 8}),
      row("root_of_squares",
          [](X x) { return detail::fused_root_of_squares(x, 4).astype(x[0].dtype()); },
          root_of_both, {{{3, 19}, {5}}, {{0, 2}, {}}}, {.takes = is_floating, .scale = 8}),
      row(
          "mean_square", [](X x) { return detail::mean_square(x[0], 4); },
          [](const Exacts& x) {
            Real total = 0;
            for (const Real value : x[0].values) {
              total += value * value;
            }
            return Exact{{}, {total / 4}};
          },
          {{{3, 19}}, {{0, 2}}}, traits),
  };
}

}  // namespace tendril::testing
