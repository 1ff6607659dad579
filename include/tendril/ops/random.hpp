#pragma once

#include <array>
#include <cstddef>

#include <tendril/ops/manipulation.hpp>
#include <tendril/tensor.hpp>

// A key is a uint32 tensor of shape [2], and one key always gives the same numbers: JAX's, except
// where those have the wrong distribution. Anything else in a key's place is a ShapeError or a
// DTypeError. Use `vmap` for many keys at once. A parameter of a distribution is a number, or a
// tensor that broadcasts to `shape`.

namespace tendril::random {

namespace detail {
Tensor key_from_bits(std::uint64_t seed);
}

/// The key for a seed.
template <tendril::detail::IntegerType Seed>
Tensor key(Seed seed) {
  return detail::key_from_bits(static_cast<std::uint64_t>(+seed));
}

/// `count` independent keys, as [count, 2].
Tensor split(const Tensor& key, Integer count = 2);

/// `Count` independent keys, for a structured binding.
template <std::size_t Count>
std::array<Tensor, Count> split(const Tensor& key) {
  return tendril::detail::to_array<Count>(unstack(random::split(key, Count)));
}

/// A key that depends on `key` and on `data`, an integer or a 0-d integer tensor, modulo 2^32.
Tensor fold_in(const Tensor& key, Operand data);

/// Uniform random bits of an unsigned dtype.
Tensor bits(const Tensor& key, const Shape& shape = {}, DType dtype = uint32);

/// Uniform on [0, 1), in steps of the dtype's `eps`.
Tensor uniform(const Tensor& key, const Shape& shape = {}, DType dtype = default_dtype());

/// Uniform from `low` up to, and without, `high`. Where `high <= low` it is `low`. A bound beyond
/// the dtype's range is an error.
Tensor uniform(const Tensor& key, const Shape& shape, Operand low, Operand high,
               DType dtype = default_dtype());

/// Integers from `low` up to, and without, `high`, both cut to the range of `dtype`. Where
/// `high <= low` it is `low`.
Tensor randint(const Tensor& key, const Shape& shape, Operand low, Operand high,
               DType dtype = int64);

/// Standard normal.
Tensor normal(const Tensor& key, const Shape& shape = {}, DType dtype = default_dtype());

/// Standard normal, restricted to the open interval. The shape defaults to that of the bounds.
/// Bounds that enclose no number of the dtype are an error.
Tensor truncated_normal(const Tensor& key, Operand lower, Operand upper);
Tensor truncated_normal(const Tensor& key, Operand lower, Operand upper, const Shape& shape,
                        DType dtype = default_dtype());

/// Bools that are true with probability `p`, whose shape is the default.
Tensor bernoulli(const Tensor& key, Operand p = 0.5);
Tensor bernoulli(const Tensor& key, Operand p, const Shape& shape);

/// int64 positions along `axis`, drawn with the probabilities `softmax(logits, axis)`. The other
/// axes broadcast to `shape`, and are its default.
Tensor categorical(const Tensor& key, const Tensor& logits, Integer axis = -1);
Tensor categorical(const Tensor& key, const Tensor& logits, Integer axis, const Shape& shape);

/// Standard Gumbel: the negative logarithm of an exponential draw.
Tensor gumbel(const Tensor& key, const Shape& shape = {}, DType dtype = default_dtype());

struct ChoiceOptions {
  /// Whether one entry may be drawn several times.
  bool replace = true;
  /// A weight for each entry. Weights that are negative, not finite or too few are an IndexError.
  Tensor p{};
};

/// Entries along the first axis of `x`, or int64 numbers below `count`.
Tensor choice(const Tensor& key, const Tensor& x, const Shape& shape = {},
              const ChoiceOptions& options = {});
Tensor choice(const Tensor& key, Integer count, const Shape& shape = {},
              const ChoiceOptions& options = {});

/// The int64 numbers below `count` in random order.
Tensor permutation(const Tensor& key, Integer count);

/// `x` shuffled along `axis`.
Tensor permutation(const Tensor& key, const Tensor& x, Integer axis = 0);

}  // namespace tendril::random
