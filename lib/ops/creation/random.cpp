// Counter-based random numbers. Each sampler turns bits into values as JAX does, except where that
// gives the wrong distribution.

#include <algorithm>
#include <cmath>
#include <numbers>

#include <tendril/ops/validation.hpp>

#include "core/tracer.hpp"
#include "core/transfer.hpp"
#include "cpu/random/threefry.hpp"
#include "lowering/rules.hpp"
#include "ops/creation/creation.hpp"
#include "ops/creation/normal_tail.hpp"
#include "ops/family.hpp"
#include "ops/rare_cases.hpp"

namespace tendril {
namespace detail {
namespace {

using backend::ThreefryAttributes;

void threefry_kernel(const Call& call, std::span<Tensor> outputs) {
  using enum cpu::ThreefryOutput;
  const auto& wanted = call.attributes.as<ThreefryAttributes>();
  const auto output = wanted.both_words ? both_words : wanted.dtype == uint64 ? bits64 : bits32;
  const Tensor keys = dense_host_array(call[0]);
  const Tensor firsts = dense_host_array(call[1]);
  const std::array<std::int64_t, 2> key_layout{2, 1};
  for (std::int64_t i = 0; i < firsts.size(); ++i) {
    cpu::ArrayView out = view_of(outputs[0]);
    out.size /= firsts.size();
    out.data += i * out.size * itemsize(out.dtype);
    std::byte* key = array_of(keys).data() + 2 * i * itemsize(uint32);
    cpu::threefry(output, out, {key, key_layout.data(), &key_layout[1], 2, 1, uint32, true},
                  elements_of<const std::uint32_t>(firsts)[i], wanted.count);
  }
}

constexpr Primitive kThreefry{
    .name = "threefry",
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          const auto& wanted = call.attributes.as<ThreefryAttributes>();
          outputs[0].shape = backend::sizes(call[1]);
          outputs[0].shape.push_back(wanted.count);
          if (wanted.both_words) {
            outputs[0].shape.push_back(2);
          }
          outputs[0].dtype = wanted.dtype;
        },
    .kernel = threefry_kernel,
    .batch =
        [](Batch& rule) {
          rule.set_output(
              0, dispatch(rule.call().primitive, {rule.batched_input(0), rule.batched_input(1)},
                          rule.call().attributes));
        },
    .piecewise_constant = true,
    .lower = lowering::lower_threefry,
};

Tensor hash_counters(std::string_view op, const Tensor& key, Operand first,
                     const ThreefryAttributes& wanted) {
  const Header& header = checked(op, key);
  if (header.dtype != uint32) {
    fail<DTypeError>(op, ": a key is uint32, not ", header.dtype, "; make one with random::key");
  }
  if (header.rank != 1 || header.size != 2) {
    fail<ShapeError>(op, ": a key has shape [2], not ", key.shape(),
                     "; take one of the keys, or use vmap over them");
  }
  return dispatch(kThreefry, {key, as_tensor(op, first, uint32, header.device)}, wanted);
}

/// The key where a sampler draws. A CPU key moves to the default device, unless one of the
/// distribution's parameters is a tensor somewhere else.
Tensor placed(std::string_view op, const Tensor& key, std::initializer_list<Operand> parameters) {
  const Device device = default_device();
  const auto is_elsewhere = [&](Operand given) {
    return given.is_tensor() && checked(op, given.tensor()).device != device;
  };
  const bool stays =
      checked(op, key).device != tendril::cpu || std::ranges::any_of(parameters, is_elsewhere);
  return stays ? key : key.to(device);
}

Tensor random_bits(std::string_view op, const Tensor& key, const Shape& shape, DType dtype) {
  const ThreefryAttributes wanted{checked_size(op, shape), dtype == uint64 ? uint64 : uint32};
  return reshape(hash_counters(op, key, 0, wanted).astype(dtype), shape);
}

/// How a floating dtype is sampled: from the top `fraction_bits` of a random `word`.
struct Sampling {
  DType word;
  int fraction_bits;
};

Sampling sampling_of(std::string_view op, DType dtype) {
  switch (dtype) {
    case bfloat16:
      return {uint8, 7};
    case float16:
      return {uint16, 10};
    case float32:
      return {uint32, 23};
    case float64:
      return {uint64, 52};
    default:
      fail<DTypeError>(op, ": the dtype must be floating, not ", dtype);
  }
}

/// The top `count` of the bits, as a number from 0 up to 1.
Tensor fraction_of(Tensor bits, DType dtype, int count) {
  const std::int64_t unused = 8 * itemsize(bits.dtype()) - count;
  return (std::move(bits) >> unused).astype(dtype) * std::ldexp(1.0, -count);
}

Tensor unit_interval(std::string_view op, const Tensor& key, const Shape& shape, DType dtype) {
  const auto [word, fraction_bits] = sampling_of(op, dtype);
  return fraction_of(random_bits(op, key, shape, word), dtype, fraction_bits);
}

/// `unit_interval` with more random bits after its own, `working`'s in all. The steps of `dtype`
/// alone are too coarse for a tail or a rare event.
Tensor refined_unit(std::string_view op, const Tensor& key, const Shape& shape, DType dtype,
                    DType working) {
  const DType own = sampling_of(op, dtype).word;
  if (dtype == working) {
    return unit_interval(op, key, shape, dtype);
  }
  const auto [word, fraction_bits] = sampling_of(op, working);
  Tensor bits = random_bits(op, key, shape, word);
  if (word == uint64) {
    // A word of 32 bits is the exclusive or of this one's halves.
    bits = bits ^ (bits << 32);
  }
  if (const std::int64_t unused = 32 - 8 * itemsize(own); unused > 0) {
    // A narrower word is the low end of that.
    bits = (bits << unused) | (bits >> (8 * itemsize(word) - unused));
  }
  return fraction_of(std::move(bits), working, fraction_bits);
}

/// float32's steps of 2^-23 serve events that are at least this likely.
constexpr double kCommonEnough = 0x1p-10;

Shape shape_of(std::string_view op, Operand parameter) {
  return parameter.is_tensor() ? Shape(checked_sizes(op, parameter.tensor())) : Shape{};
}

/// A parameter of a distribution as a tensor of `dtype`, on the key's device if it is a number.
Tensor parameter(std::string_view op, const Tensor& key, Operand given, const Shape& shape,
                 DType dtype) {
  if (const Shape own = shape_of(op, given); !broadcasts_to(own, shape)) {
    fail<ShapeError>(op, ": a parameter of shape ", own, " does not broadcast to the shape ", shape,
                     " of the samples; give a shape that ends with the parameter's");
  }
  return as_tensor(op, given, dtype, checked(op, key).device);
}

Tensor stretched(Tensor unit, const Tensor& low, const Tensor& high) {
  return maximum(low, std::move(unit) * (high - low) + low);
}

/// The largest number of `dtype` that is at most `x`.
Tensor rounded_down(const Tensor& x, DType dtype) {
  const Tensor nearest = x.astype(dtype);
  return dtype == x.dtype() ? x : where(nearest > x, nextafter(nearest, -INFINITY), nearest);
}

Tensor rounded_up(const Tensor& x, DType dtype) { return -rounded_down(-x, dtype); }

/// The number just below 1, which keeps erfinv away from its poles.
double below_one(DType dtype) { return 1 - finfo(dtype).eps / 2; }

/// Beyond this, erf is so near 1 that inverting it loses digits.
constexpr double tail_start(DType dtype) { return dtype == float64 ? 4 : 2; }

/// Normal samples between the bounds, in their dtype, by inverting erf.
Tensor central_samples(std::string_view op, const Tensor& key, const Shape& shape, DType dtype,
                       const Tensor& low, const Tensor& high) {
  const DType working = low.dtype();
  Tensor unit = refined_unit(op, key, shape, dtype, working);
  const Tensor root = parameter(op, key, std::numbers::sqrt2, shape, working);
  const Tensor level = stretched(std::move(unit), erf(low / root), erf(high / root));
  return erfinv(clip(level, -below_one(working), below_one(working))) * root;
}

/// Replaces those of the `samples` whose bounds are both in one tail.
Tensor with_tail_samples(std::string_view op, const Tensor& key, Tensor samples, DType dtype,
                         const Tensor& low, const Tensor& high) {
  const double tail = tail_start(dtype);
  const Tensor is_mirrored = high < -tail;
  const Tensor is_far = (low > tail) | is_mirrored;
  if (!may_hold(is_far)) {
    return samples;
  }
  const Tensor start = where(is_far, where(is_mirrored, -high, low), tail).astype(float64);
  const Tensor end = where(is_far, where(is_mirrored, -low, high), tail + 1).astype(float64);
  const Tensor share = refined_unit(op, key, samples.shape(), dtype, float64) + 0x1p-53;
  const Tensor far = normal_tail_quantile(where(is_mirrored, 1 - share, share), start, end)
                         .astype(samples.dtype());
  return where(is_far, where(is_mirrored, -far, far), samples);
}

/// A bound of `randint` in a dtype that holds it exactly.
Tensor integer_bound(std::string_view op, const Tensor& key, Operand given, const Shape& shape) {
  const bool is_unsigned =
      !given.is_tensor() && given.number().kind() == Scalar::Kind::unsigned_integer;
  const DType dtype = is_unsigned ? uint64 : result_type(op, given, given);
  if (!is_integer(dtype)) {
    fail<DTypeError>(op, ": the bounds must be integers, not ", dtype);
  }
  return parameter(op, key, given, shape, dtype);
}

/// Compares by true value, whatever the dtypes.
Tensor cut_to_range(const Tensor& bound, const IntegerInfo& range, DType dtype) {
  return where(bound > range.max, range.max,
               where(bound < range.min, range.min, bound.astype(dtype)));
}

/// The upper half of the product of two uint64.
Tensor upper_product(const Tensor& a, const Tensor& b) {
  const auto low = [](const Tensor& x) { return x & UINT32_MAX; };
  const Tensor first = (a >> 32) * low(b) + ((low(a) * low(b)) >> 32);
  const Tensor second = low(a) * (b >> 32) + low(first);
  return (a >> 32) * (b >> 32) + (first >> 32) + (second >> 32);
}

/// `word % span` without its bias. The few highest words are an incomplete round of the span, and
/// make the `surplus` lowest remainders too likely. They draw again, and move if that gives
/// another.
Tensor fair_remainder(std::string_view op, const Tensor& keys, const Tensor& word,
                      const Tensor& span) {
  const Tensor first = random_bits(op, keys[0], word.shape(), uint64);
  const Tensor second = random_bits(op, keys[1], word.shape(), uint64);
  // The whole part of span times a fraction of 128 bits.
  const Tensor wide = span.astype(uint64);
  const Tensor rest = first * wide;
  const Tensor carry = rest + upper_product(second, wide) < rest;
  const Tensor again = (upper_product(first, wide) + carry).astype(word.dtype());
  const Tensor surplus = (~span + 1) % span;
  return where((~word < surplus) & (again >= surplus), again, word % span);
}

}  // namespace

PrimitiveList random_primitives() { return list_primitives<kThreefry>(); }

}  // namespace detail

using namespace detail;

Tensor random::detail::key_from_bits(std::uint64_t seed) {
  return tensor({static_cast<std::uint32_t>(seed >> 32), static_cast<std::uint32_t>(seed)});
}

Tensor random::split(const Tensor& key, Integer count) {
  checked_size("random::split", Shape{count, 2});
  return hash_counters("random::split", key, 0, {.count = count, .both_words = true});
}

Tensor random::fold_in(const Tensor& key, Operand data) {
  constexpr std::string_view kOp = "random::fold_in";
  if (const DType dtype = result_type(kOp, data, data); !is_integer(dtype)) {
    fail<DTypeError>(kOp, ": the data must be an integer, not ", dtype);
  }
  if (!data.is_tensor()) {
    data = data.number().as<std::uint32_t>();
  } else if (data.tensor().ndim() != 0) {
    fail<ShapeError>(kOp, ": the data must be one integer, not shape ", data.tensor().shape(),
                     "; use vmap over several");
  }
  return reshape(hash_counters(kOp, key, data, {.count = 1, .both_words = true}), {2});
}

Tensor random::bits(const Tensor& key, const Shape& shape, DType dtype) {
  if (!is_unsigned_integer(dtype)) {
    fail<DTypeError>("random::bits: the dtype must be unsigned, not ", dtype);
  }
  return random_bits("random::bits", placed("random::bits", key, {}), shape, dtype);
}

Tensor random::uniform(const Tensor& key, const Shape& shape, DType dtype) {
  return unit_interval("random::uniform", placed("random::uniform", key, {}), shape, dtype);
}

Tensor random::uniform(const Tensor& key, const Shape& shape, Operand low, Operand high,
                       DType dtype) {
  constexpr std::string_view kOp = "random::uniform";
  const Tensor here = placed(kOp, key, {low, high});
  const DType working = working_dtype(dtype);
  Tensor unit = refined_unit(kOp, here, shape, dtype, working);
  const Tensor start = parameter(kOp, here, low, shape, working);
  Tensor end = parameter(kOp, here, high, shape, working);
  const double largest = finfo(dtype).max;
  end = validated(end, maximum(abs(start), abs(end)) > largest,
                  "random::uniform: a bound is beyond the dtype's range; draw in a wider dtype");

  Tensor samples;
  if (const Tensor overflows = isinf(end - start); may_hold(overflows)) {
    const Tensor scale = 1 + overflows.astype(working);
    samples = stretched(std::move(unit), start / scale, end / scale) * scale;
  } else {
    samples = stretched(std::move(unit), start, end);
  }
  if (dtype != working) {
    samples = maximum(rounded_down(samples, dtype), rounded_up(start, dtype));
  }
  // Rounding gives `end` half of a step's share and `start` the other half.
  return where(samples >= end, start.astype(dtype), samples);
}

Tensor random::randint(const Tensor& key, const Shape& shape, Operand low, Operand high,
                       DType dtype) {
  constexpr std::string_view kOp = "random::randint";
  const Tensor here = placed(kOp, key, {low, high});
  if (!is_integer(dtype)) {
    fail<DTypeError>(kOp, ": the dtype must be an integer one, not ", dtype);
  }
  const IntegerInfo range = iinfo(dtype);
  const DType working = range.bits < 32 ? int32 : dtype;
  const DType word = range.bits == 64 ? uint64 : uint32;

  const Tensor first = cut_to_range(integer_bound(kOp, here, low, shape), range, working);
  const Tensor given_end = integer_bound(kOp, here, high, shape);
  const Tensor end = cut_to_range(given_end, range, working);
  // The whole range of a word wraps to a span of 0.
  const Tensor span =
      where(end > first, (end - first).astype(word) + (given_end > range.max).astype(word), 1);

  // Two words stand for one number of twice the width, whose remainder has less bias.
  const Tensor keys = hash_counters(kOp, here, 0, {.count = 4, .both_words = true});
  const Tensor upper = random_bits(kOp, keys[0], shape, word);
  const Tensor lower = random_bits(kOp, keys[1], shape, word);
  const std::uint64_t half_word = std::uint64_t{1} << (4 * itemsize(word));
  const Tensor weight = square(half_word % span) % span;
  Tensor offset = where(span == 0, lower, (upper % span * weight + lower % span) % span);
  // That overflows for a span of more than half a word's bits.
  if (const Tensor is_wide = span > half_word; may_hold(is_wide)) {
    offset = where(is_wide, fair_remainder(kOp, keys[slice(2, 4)], lower, span), offset);
  }
  return (first + offset.astype(working)).astype(dtype);
}

Tensor random::normal(const Tensor& key, const Shape& shape, DType dtype) {
  constexpr std::string_view kOp = "random::normal";
  const DType working = working_dtype(dtype);
  Tensor unit = refined_unit(kOp, placed(kOp, key, {}), shape, dtype, working);
  return (erfinv(std::move(unit) * 2 - below_one(working)) * std::numbers::sqrt2).astype(dtype);
}

Tensor random::truncated_normal(const Tensor& key, Operand lower, Operand upper) {
  constexpr std::string_view kOp = "random::truncated_normal";
  Shape shape = shape_of(kOp, lower);
  if (!broadcast_with(shape, shape_of(kOp, upper))) {
    fail<ShapeError>(kOp, ": bounds of shapes ", shape_of(kOp, lower), " and ",
                     shape_of(kOp, upper), " do not broadcast together");
  }
  return truncated_normal(key, lower, upper, shape);
}

Tensor random::truncated_normal(const Tensor& key, Operand lower, Operand upper, const Shape& shape,
                                DType dtype) {
  constexpr std::string_view kOp = "random::truncated_normal";
  const Tensor here = placed(kOp, key, {lower, upper});
  const bool are_numbers = !lower.is_tensor() && !upper.is_tensor();
  if (are_numbers && !(lower.number().as<double>() < upper.number().as<double>())) {
    fail<ValueError>(kOp, ": the lower bound ", lower.number(), " must be less than the upper, ",
                     upper.number());
  }
  const Tensor low = parameter(kOp, here, lower, shape, working_dtype(dtype));
  const Tensor high = parameter(kOp, here, upper, shape, working_dtype(dtype));
  Tensor samples = central_samples(kOp, here, shape, dtype, low, high);
  const Tensor least = nextafter(rounded_down(low, dtype), INFINITY);
  Tensor greatest = nextafter(rounded_up(high, dtype), -INFINITY);
  greatest = validated(
      greatest, (least > greatest) & (low != high),
      "random::truncated_normal: the dtype has no number above the lower bound and below the "
      "upper; check their order, or draw in a wider dtype");
  if (!are_numbers || lower.number().as<double>() > tail_start(dtype) ||
      upper.number().as<double>() < -tail_start(dtype)) {
    samples = with_tail_samples(kOp, here, std::move(samples), dtype, low, high);
  }
  return clip(samples.astype(dtype), least, greatest);
}

Tensor random::bernoulli(const Tensor& key, Operand p) {
  return bernoulli(key, p, shape_of("random::bernoulli", p));
}

Tensor random::bernoulli(const Tensor& key, Operand p, const Shape& shape) {
  constexpr std::string_view kOp = "random::bernoulli";
  const Tensor here = placed(kOp, key, {p});
  const DType dtype = p.is_tensor() ? floating_dtype(checked(kOp, p.tensor()).dtype)
                                    : working_dtype(default_dtype());
  const bool is_common =
      !p.is_tensor() && std::abs(p.number().as<double>() - 0.5) <= 0.5 - kCommonEnough;
  const DType working = is_common ? dtype : float64;
  const Tensor unit = refined_unit(kOp, here, shape, dtype, working);
  return unit < parameter(kOp, here, p, shape, working);
}

Tensor random::categorical(const Tensor& key, const Tensor& logits, Integer axis) {
  const Sizes shape = checked_sizes("random::categorical", logits);
  return categorical(key, logits, axis,
                     reduced_shape(shape, checked_axes("random::categorical", axis, shape), false));
}

Tensor random::categorical(const Tensor& key, const Tensor& logits, Integer axis,
                           const Shape& shape) {
  constexpr std::string_view kOp = "random::categorical";
  const Sizes given = checked_sizes(kOp, logits);
  const std::size_t along = checked_axis(kOp, axis, given);
  if (given[along] == 0 ||
      !broadcasts_to(joined({given.first(along), given.subspan(along + 1)}), shape)) {
    fail<ShapeError>(kOp, ": logits of shape ", Shape(given), " cannot give samples of shape ",
                     shape, "; axis ", along,
                     " needs a class, and the others must broadcast to that shape");
  }
  const std::size_t place = shape.size() + 1 - given.size() + along;
  const Shape all =
      joined({Sizes(shape).first(place), given.subspan(along, 1), Sizes(shape).subspan(place)});
  const DType dtype = floating_dtype(logits.dtype());
  const DType working = working_dtype(dtype);
  const bool has_few_classes = static_cast<double>(given[along]) * kCommonEnough <= 1;
  const DType drawn = has_few_classes ? working : float64;
  const Tensor unit = maximum(refined_unit(kOp, placed(kOp, key, {logits}), all, dtype, drawn),
                              finfo(drawn).smallest_normal);
  // With Gumbel noise added, each logit is the largest as often as its softmax says. Large logits
  // would swallow the noise.
  const Tensor scores = logits.astype(working);
  return argmax(scores - max(scores, axis, keepdims) - log(-log(unit).astype(working)), place);
}

Tensor random::permutation(const Tensor& key, Integer count) {
  constexpr std::string_view kOp = "random::permutation";
  checked_size(kOp, Shape{count});
  // Sorting by random words leaves ties in order, so it is repeated until a tie is unlikely.
  const double size = static_cast<double>(std::max<std::int64_t>(count, 2));
  const auto rounds = static_cast<int>(std::ceil(3 * std::log(size) / std::log(UINT32_MAX)));
  Tensor state = placed(kOp, key, {});
  Tensor order = iota(count, state.device());
  for (int round = 0; round < rounds; ++round) {
    const Tensor keys = hash_counters(kOp, state, 0, {.count = 2, .both_words = true});
    state = keys[0];
    order = take(order, argsort(random_bits(kOp, keys[1], {count}, uint32)), 0);
  }
  return order;
}

Tensor random::permutation(const Tensor& key, const Tensor& x, Integer axis) {
  const Sizes shape = checked_sizes("random::permutation", x);
  const DefaultDevice beside_x(x.device() == default_device() ? x.device() : tendril::cpu);
  return take(x, permutation(key, shape[checked_axis("random::permutation", axis, shape)]), axis);
}

}  // namespace tendril
