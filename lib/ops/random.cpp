// Counter-based random numbers. Each sampler turns bits into values exactly as JAX does.

#include <cmath>
#include <numbers>

#include "core/transfer.hpp"
#include "cpu/threefry.hpp"
#include "ops/creation.hpp"
#include "ops/family.hpp"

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

Tensor unit_interval(std::string_view op, const Tensor& key, const Shape& shape, DType dtype) {
  const auto [word, fraction_bits] = sampling_of(op, dtype);
  const Tensor steps = random_bits(op, key, shape, word) >> (8 * itemsize(word) - fraction_bits);
  return steps.astype(dtype) * std::ldexp(1.0, -fraction_bits);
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
  return random_bits("random::bits", key, shape, dtype);
}

Tensor random::uniform(const Tensor& key, const Shape& shape, DType dtype) {
  return unit_interval("random::uniform", key, shape, dtype);
}

Tensor random::normal(const Tensor& key, const Shape& shape, DType dtype) {
  constexpr std::string_view kOp = "random::normal";
  // The number just above -1 keeps both ends of the interval away from erfinv's poles.
  const double lowest = std::ldexp(1.0, -sampling_of(kOp, dtype).fraction_bits - 1) - 1;
  return erfinv(unit_interval(kOp, key, shape, dtype) * 2 + lowest) * std::numbers::sqrt2;
}

Tensor random::permutation(const Tensor& key, Integer count) {
  constexpr std::string_view kOp = "random::permutation";
  checked_size(kOp, Shape{count});
  // Sorting by random words leaves ties in order, so it is repeated until a tie is unlikely.
  const double size = static_cast<double>(std::max<std::int64_t>(count, 2));
  const auto rounds = static_cast<int>(std::ceil(3 * std::log(size) / std::log(UINT32_MAX)));
  Tensor order = iota(count, checked(kOp, key).device);
  Tensor state = key;
  for (int round = 0; round < rounds; ++round) {
    const Tensor keys = hash_counters(kOp, state, 0, {.count = 2, .both_words = true});
    state = keys[0];
    order = take(order, argsort(random_bits(kOp, keys[1], {count}, uint32)), 0);
  }
  return order;
}

Tensor random::permutation(const Tensor& key, const Tensor& x, Integer axis) {
  const Sizes shape = checked_sizes("random::permutation", x);
  return take(x, permutation(key, shape[checked_axis("random::permutation", axis, shape)]), axis);
}

}  // namespace tendril
