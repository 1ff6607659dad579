#pragma once

#include <array>
#include <cstddef>

#include <tendril/ops/manipulation.hpp>
#include <tendril/tensor.hpp>

// A key is a uint32 tensor of shape [2], and one key always gives the same numbers: JAX's. Anything
// else in its place is a ShapeError or a DTypeError. Use `vmap` for many keys at once.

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

/// Uniform on [0, 1).
Tensor uniform(const Tensor& key, const Shape& shape = {}, DType dtype = default_dtype());

/// Standard normal.
Tensor normal(const Tensor& key, const Shape& shape = {}, DType dtype = default_dtype());

/// The int64 numbers below `count` in random order.
Tensor permutation(const Tensor& key, Integer count);

/// `x` shuffled along `axis`.
Tensor permutation(const Tensor& key, const Tensor& x, Integer axis = 0);

}  // namespace tendril::random
