// Samplers that need a varying number of random bits. Each element has a stream of its own, which
// starts from 64 bits of the key's.

#include "ops/stats/draws.hpp"

#include <cmath>

#include <tendril/ops/validation.hpp>

#include "core/transfer.hpp"
#include "cpu/runtime/parallel.hpp"
#include "ops/family.hpp"
#include "ops/special/fractions.hpp"

namespace tendril {
namespace detail {
namespace {

/// SplitMix64, by Steele, Lea and Flood.
class Stream {
 public:
  explicit Stream(std::uint64_t seed) : state_(seed) {}

  double unit() {
    std::uint64_t bits = state_ += 0x9e37'79b9'7f4a'7c15;
    bits = (bits ^ bits >> 30) * 0xbf58'476d'1ce4'e5b9;
    bits = (bits ^ bits >> 27) * 0x94d0'49bb'1331'11eb;
    return (static_cast<double>((bits ^ bits >> 31) >> 12) + 0.5) * 0x1p-52;
  }

  /// Marsaglia and Tsang, "A simple method for generating gamma variables" (2000), for a >= 1.
  double gamma(double a) {
    const double d = a - 1. / 3;
    while (true) {
      const double radius = std::sqrt(-2 * std::log(unit()));
      const double normal = radius * std::cos(2 * pi * unit());
      const double t = normal / std::sqrt(9 * d);
      if (t > -1 && std::log(unit()) <
                        normal * normal / 2 + d * (3 * (std::log1p(t) - t) - t * t * (3 + t))) {
        return d * (1 + t) * (1 + t) * (1 + t);
      }
    }
  }

  /// Each round draws the middle one of the trials' uniform numbers, which settles half of them.
  double binomial(double count, double p) {
    double hits = 0;
    while (count > 0) {
      const double rank = std::floor(count / 2) + 1;
      const double below = gamma(rank);
      const double middle = below / (below + gamma(count + 1 - rank));
      hits += middle < p ? rank : 0;
      count = middle < p ? count - rank : rank - 1;
      p = middle < p ? (p - middle) / (1 - middle) : p / middle;
    }
    return hits;
  }

  /// Counts the arrivals within `time`, many at once while that is long.
  double poisson(double time) {
    double arrivals = 0;
    while (time > 16) {
      const double rank = std::floor(time * 0.875);
      const double arrival = gamma(rank);
      if (arrival >= time) {
        return arrivals + binomial(rank - 1, time / arrival);
      }
      arrivals += rank;
      time -= arrival;
    }
    const double least = std::exp(-time);
    double product = unit();
    while (product > least) {
      product *= unit();
      ++arrivals;
    }
    return arrivals;
  }

 private:
  std::uint64_t state_;
};

double draw_log_gamma(Stream stream, double a, double /*unused*/) {
  if (!(a > 0) || std::isinf(a)) {
    return NAN;
  }
  const double logarithm = std::log(stream.gamma(a < 1 ? a + 1 : a));
  return a < 1 ? logarithm + std::log(stream.unit()) / a : logarithm;
}

/// Poisson's, if the count of trials is infinite. `p` is then the rate.
double draw_count(Stream stream, double trials, double p) {
  if (std::isinf(trials)) {
    return p >= 0 && std::isfinite(p) ? stream.poisson(p) : NAN;
  }
  return trials >= 0 && p >= 0 && p <= 1 ? stream.binomial(trials, p) : NAN;
}

/// The inputs are seeds and one or two parameters, all of one shape.
template <double (*Draw)(Stream, double, double)>
void draw_kernel(const Call& call, std::span<Tensor> outputs) {
  const std::array inputs{dense_host_array(call[0]), dense_host_array(call[1]),
                          dense_host_array(*call.inputs.back())};
  cpu::parallel_for(outputs[0].size(), 512, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) {
      elements_of<double>(outputs[0])[i] =
          Draw(Stream(elements_of<std::uint64_t>(inputs[0])[i]), elements_of<double>(inputs[1])[i],
               elements_of<double>(inputs[2])[i]);
    }
  });
}

void infer_draws(const Call& call, std::span<Spec> outputs) {
  outputs[0] = backend::spec_of(call[1]);
}

/// The draw keeps its quantile, so its slope is minus that of the distribution function by `a`,
/// over the density. The factor x^a e^-x / Gamma(a) of both cancels.
Tensor log_gamma_slope(const Tensor& a, const Tensor& log_x) {
  const Tensor x = exp(log_x);
  const Tensor slope = (log_x - digamma(a)) * gamma_fraction(a, x) + gamma_fraction_by_a(a, x);
  return where(takes_lower_gamma(a, x), -slope, slope);
}

constexpr Primitive kLogGammaDraw{
    .name = "draw_log_gamma",
    .infer = infer_draws,
    .kernel = draw_kernel<draw_log_gamma>,
    .jvp =
        [](Forward& rule) {
          rule.set_tangent(0, rule.tangent(1) * log_gamma_slope(rule.input(1), rule.output()));
        },
    .vjp =
        [](Backward& rule) {
          rule.add_cotangent(1, rule.cotangent() * log_gamma_slope(rule.input(1), rule.output()));
        },
    .batch = batch_alike,
    .residuals = always({.inputs = 0b10, .outputs = 1}),
};

constexpr Primitive kCountDraw{
    .name = "draw_count",
    .infer = infer_draws,
    .kernel = draw_kernel<draw_count>,
    .batch = batch_alike,
    .piecewise_constant = true,
};

Tensor seeds_beside(const Tensor& key, const Shape& shape, const Tensor& parameter) {
  return random::bits(key.to(parameter.device()), shape, uint64);
}

}  // namespace

PrimitiveList draw_primitives() { return list_primitives<kLogGammaDraw, kCountDraw>(); }

Tensor open_unit(const Tensor& key, const Shape& shape) {
  return random::uniform(key, shape, float64) + 0x1p-53;
}

Tensor log_gamma_draws(const Tensor& key, const Shape& shape, const Tensor& a) {
  return dispatch(kLogGammaDraw,
                  {seeds_beside(key, shape, a), broadcast_to(a.astype(float64), shape)});
}

Tensor poisson_draws(const Tensor& key, const Shape& shape, const Tensor& rate) {
  return binomial_draws(key, shape, full_like(rate, INFINITY, float64), rate);
}

Tensor binomial_draws(const Tensor& key, const Shape& shape, const Tensor& count, const Tensor& p) {
  return dispatch(kCountDraw,
                  {seeds_beside(key, shape, p), broadcast_to(count.astype(float64), shape),
                   broadcast_to(p.astype(float64), shape)});
}

}  // namespace detail

using namespace detail;

Tensor random::gumbel(const Tensor& key, const Shape& shape, DType dtype) {
  if (!is_floating(dtype)) {
    fail<DTypeError>("random::gumbel: the dtype must be floating, not ", dtype);
  }
  return (-log(-log(open_unit(key, shape)))).astype(dtype);
}

Tensor random::choice(const Tensor& key, Integer count, const Shape& shape,
                      const ChoiceOptions& options) {
  constexpr std::string_view kOp = "random::choice";
  const std::int64_t size = checked_size(kOp, shape);
  const std::int64_t entries = count;
  if (entries < (options.replace ? 1 : std::max<std::int64_t>(size, 1))) {
    fail<ValueError>(kOp, ": it cannot draw ", size, " of ", entries, " entries",
                     options.replace ? "" : " without replacing them");
  }
  if (!options.p.defined()) {
    return options.replace ? randint(key, shape, 0, entries)
                           : reshape(permutation(key, count)[slice(0, size)], shape);
  }
  if (options.p.shape() != Shape{entries}) {
    fail<ShapeError>(kOp, ": p has shape ", options.p.shape(), ", but there are ", entries,
                     " entries");
  }
  const Tensor is_bad = any(~(options.p >= 0) | isinf(options.p)) |
                        (sum(options.p > 0) < (options.replace ? 1 : size));
  const Tensor weights =
      validated(options.p.astype(float64), is_bad, "random::choice: invalid weights");
  if (options.replace) {
    const Tensor totals = cumsum(weights);
    return searchsorted(totals, totals[-1] * open_unit(key, shape).to(totals.device()));
  }
  // The largest of the logarithms with Gumbel noise are draws in turn from what is left.
  return reshape(
      topk(log(weights) + gumbel(key, {entries}, float64).to(weights.device()), size).indices,
      shape);
}

Tensor random::choice(const Tensor& key, const Tensor& x, const Shape& shape,
                      const ChoiceOptions& options) {
  const Sizes sizes = checked_sizes("random::choice", x);
  return take(x, choice(key, sizes[checked_axis("random::choice", 0, sizes)], shape, options), 0);
}

}  // namespace tendril
