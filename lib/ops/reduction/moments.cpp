// A moment's definition is right for all values. Its kernel tries the plain sum first, and turns to
// the definition only for the results that this may have spoiled.

#include "ops/reduction/moments.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include <tendril/ops/moments.hpp>

#include "core/tracer.hpp"
#include "cpu/elementwise/elementwise.hpp"
#include "cpu/elementwise/update.hpp"
#include "cpu/layout/copy.hpp"
#include "cpu/reduction/reduce.hpp"
#include "formulas/all.hpp"
#include "formulas/square_range.hpp"
#include "lowering/rules.hpp"
#include "ops/family.hpp"

namespace tendril::detail {
namespace {

using backend::MomentAttributes;
using formula::SquareRange;

constexpr bool is_centred(Moment kind) { return kind == Moment::var || kind == Moment::std; }

constexpr bool is_root(Moment kind) {
  return kind == Moment::root_mean_square || kind == Moment::std;
}

double range_limit(DType dtype) {
  return dtype == float32 ? SquareRange<float>::kLimit : SquareRange<double>::kLimit;
}

double range_step(DType dtype) {
  return dtype == float32 ? SquareRange<float>::kFactor : SquareRange<double>::kFactor;
}

const MomentAttributes& attributes_of(const Call& call) {
  return call.attributes.as<MomentAttributes>();
}

/// The result, with the reduced axes kept.
template <Moment Kind>
Tensor careful_moment(const Tensor& x, AxisSet axes, double divisor) {
  const auto total = [&](const Tensor& terms) { return sum(terms, axes_in(axes), keepdims); };
  if constexpr (Kind == Moment::mean) {
    const double step = range_step(x.dtype());
    const Tensor plain = total(x);
    return where(isfinite(plain), plain / divisor, total(x / step) / divisor * step);
  } else if constexpr (is_centred(Kind)) {
    const auto [values, factor] = distances_from_mean(x, axes);
    const MomentAttributes attributes{axes, true, divisor};
    return is_root(Kind) ? moment(Moment::root_mean_square, values, attributes) / factor
                         : moment(Moment::mean_square, values, attributes) / factor / factor;
  } else {
    const Tensor factor = range_factor(total(square(x)));
    const Tensor scaled = total(square(x * factor)) / divisor;
    return is_root(Kind) ? sqrt(scaled) / factor : scaled / factor / factor;
  }
}

template <Moment Kind>
void define_moment(const Call& call, std::span<Tensor> outputs) {
  const auto& [axes, keep, divisor] = attributes_of(call);
  outputs[0] = reshape(careful_moment<Kind>(call[0], axes, divisor),
                       reduced_shape(backend::sizes(call[0]), axes, keep));
}

/// Turns the sums that cannot be trusted into NaN, and tells whether there were any.
template <Moment Kind, class T>
bool strike_doubtful(std::span<T> sums, const Tensor& means, std::int64_t count) {
  using Limits = std::numeric_limits<T>;
  const T* mean = is_centred(Kind) ? elements_of<T>(means) : nullptr;
  // A sum that is smaller beside the squared mean holds a noticeable share of that mean's rounding.
  const T noise = static_cast<T>(count) * Limits::epsilon() / 16;
  int doubts = 0;
  for (std::size_t i = 0; i < sums.size(); ++i) {
    T least = is_root(Kind) ? 1 / SquareRange<T>::kLimit : 0;
    if constexpr (is_centred(Kind)) {
      least = std::max(least, mean[i] * noise * mean[i]);
    }
    const T size = std::abs(sums[i]);
    const int doubt = static_cast<int>(!(size <= Limits::max())) | static_cast<int>(size < least);
    sums[i] = doubt != 0 ? Limits::quiet_NaN() : sums[i];
    doubts |= doubt;
  }
  return doubts != 0;
}

template <Moment Kind, class T>
void compute_moment(const Call& call, const Tensor& result) {
  const ChainScope untraced(nullptr);
  const Tensor& x = call[0];
  const AxisSet axes = attributes_of(call).axes;
  const cpu::ArrayView out = view_of(result);
  Tensor means;
  if constexpr (Kind == Moment::mean) {
    cpu::reduce(cpu::Reduction::sum, out, view_of(x), axes.bits);
  } else if constexpr (is_centred(Kind)) {
    means = kept_moment(Moment::mean, x, axes);
    cpu::reduce(cpu::Reduction::sum, out, view_of(square(x - means)), axes.bits);
  } else if (out.size == 1 && view_of(x).dense) {
    store(out.data, out.dtype, cpu::sum_of_squares(view_of(x)));
  } else {
    cpu::reduce(cpu::Reduction::sum, out, view_of(square(x)), axes.bits);
  }
  const std::span sums(elements_of<T>(result), static_cast<std::size_t>(out.size));
  const bool has_doubts =
      strike_doubtful<Kind>(sums, means, reduced_count(backend::sizes(x), axes));

  auto divisor = static_cast<T>(attributes_of(call).divisor);
  const cpu::ArrayView by{
      reinterpret_cast<std::byte*>(&divisor), nullptr, nullptr, 1, 0, out.dtype, true};
  cpu::map(formula::kIndex<formula::Divide>, out, std::array{out, by});
  if constexpr (is_root(Kind)) {
    cpu::map(formula::kIndex<formula::Sqrt>, out, std::array{out});
  }
  if (has_doubts) {
    // The other results stay, so that none depends on its neighbours.
    Tensor careful;
    define_moment<Kind>(call, {&careful, 1});
    cpu::copy(out, view_of(where(isnan(result), careful, result)));
  }
}

template <Moment Kind>
void moment_kernel(const Call& call, std::span<Tensor> outputs) {
  if (outputs[0].size() > 0) {
    (call[0].dtype() == float32 ? compute_moment<Kind, float>
                                : compute_moment<Kind, double>)(call, outputs[0]);
  }
}

Tensor with_kept_axes(const Tensor& reduced, Sizes input, AxisSet axes) {
  // One without axes broadcasts as it is.
  return reduced.ndim() == 0 ? reduced : reshape(reduced, reduced_shape(input, axes, true));
}

/// The direction of a zero vector is 0. It has no derivative there, and the infinite slope of the
/// root keeps the next one from coming out finite.
Tensor directions(const Tensor& x, const Tensor& lengths) {
  return x / where(lengths == 0, 1 + sqrt(lengths), lengths);
}

/// `d` times the derivative of `out` by each element of `x`, times the divisor.
template <Moment Kind>
Tensor times_slopes(const Tensor& d, const Tensor& x, const Tensor& out, AxisSet axes) {
  if constexpr (is_centred(Kind)) {
    auto [values, factor] = distances_from_mean(x, axes);
    if constexpr (is_root(Kind)) {
      if (reduced_count(backend::sizes(x), axes) == 1) {
        // The deviation of one element is constant, and has no kink.
        return std::move(values) * d;
      }
      return directions(values, with_kept_axes(out, backend::sizes(x), axes) * factor) * d;
    } else {
      return std::move(values) * (2 * d / factor);
    }
  } else if constexpr (is_root(Kind)) {
    return directions(x, with_kept_axes(out, backend::sizes(x), axes)) * d;
  } else {
    return x * (2 * d);
  }
}

template <Moment Kind>
void moment_jvp(Forward& rule) {
  const MomentAttributes& attributes = attributes_of(rule.call());
  Tensor terms = rule.tangent(0);
  if constexpr (Kind != Moment::mean) {
    terms = times_slopes<Kind>(terms, rule.input(0), rule.output(), attributes.axes);
  }
  rule.set_tangent(0, moment(Moment::mean, terms, attributes));
}

template <Moment Kind>
void moment_vjp(Backward& rule) {
  const auto& attributes = rule.attributes().as<MomentAttributes>();
  const Sizes shape = rule.input_sizes(0);
  const Tensor d = with_kept_axes(rule.cotangent() / attributes.divisor, shape, attributes.axes);
  if constexpr (Kind == Moment::mean) {
    rule.add_cotangent(0, broadcast_to(d, shape));
  } else {
    rule.add_cotangent(0, times_slopes<Kind>(d, rule.input(0), rule.output(), attributes.axes));
  }
}

template <Moment Kind>
constexpr Primitive kMoment{
    .name = std::array{"mean", "mean_square", "root_mean_square", "var",
                       "std"}[static_cast<std::size_t>(Kind)],
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          const MomentAttributes& attributes = attributes_of(call);
          outputs[0].dtype = call[0].dtype();
          if (outputs[0].dtype != float32 && outputs[0].dtype != float64) {
            fail<DTypeError>(call.primitive.name, ": it takes float32 or float64, not ",
                             outputs[0].dtype, "; convert with astype");
          }
          outputs[0].shape =
              reduced_shape(backend::sizes(call[0]), attributes.axes, attributes.keepdims);
        },
    .kernel = moment_kernel<Kind>,
    .definition = define_moment<Kind>,
    .jvp = moment_jvp<Kind>,
    .vjp = moment_vjp<Kind>,
    .batch =
        [](Batch& rule) {
          MomentAttributes attributes = attributes_of(rule.call());
          attributes.axes.bits <<= 1;
          rule.set_output(0, moment(Kind, rule.input(0), attributes));
        },
    .residuals =
        always({.inputs = Kind == Moment::mean ? 0U : 1U, .outputs = is_root(Kind) ? 1U : 0U}),
    .lower =
        [](const lowering::Step& step) {
          if (Kind == Moment::mean) {
            lowering::lower_mean(step);
          } else if (is_centred(Kind)) {
            lowering::lower_by_definition(step);
          } else {
            lowering::lower_mean_square(step, is_root(Kind));
          }
        },
};

Tensor of_all(Moment kind, const Tensor& x, double divisor) {
  return moment(kind, x, {checked_axes("mean", none, checked_sizes("mean", x)), false, divisor});
}

}  // namespace

PrimitiveList moment_primitives() {
  // In the order of Moment.
  return list_primitives<kMoment<Moment::mean>, kMoment<Moment::mean_square>,
                         kMoment<Moment::root_mean_square>, kMoment<Moment::var>,
                         kMoment<Moment::std>>();
}

Tensor moment(Moment kind, const Tensor& x, const MomentAttributes& attributes) {
  return dispatch(*moment_primitives()[static_cast<std::size_t>(kind)], {x}, attributes);
}

Tensor kept_moment(Moment kind, const Tensor& x, AxisSet axes) {
  return moment(kind, x, {axes, true, static_cast<double>(reduced_count(backend::sizes(x), axes))});
}

Distances distances_from_mean(const Tensor& x, AxisSet axes) {
  const Tensor centre = kept_moment(Moment::mean, x, axes);
  Tensor factor = where(abs(centre) > 1, 0.5, ones_like(centre));
  Tensor values = x * factor - centre * factor;
  const Tensor rest = kept_moment(Moment::mean, values, axes);
  return {std::move(values) - rest, std::move(factor)};
}

Tensor range_factor(const Tensor& squares) {
  const double limit = range_limit(squares.dtype());
  const double step = range_step(squares.dtype());
  return where(squares > limit, 1 / step, where(squares < 1 / limit, step, ones_like(squares)));
}

Tensor mean_square(const Tensor& x, double divisor) {
  return of_all(Moment::mean_square, x, divisor);
}

Tensor root_mean_square(const Tensor& x, double divisor) {
  return of_all(Moment::root_mean_square, x, divisor);
}

}  // namespace tendril::detail
