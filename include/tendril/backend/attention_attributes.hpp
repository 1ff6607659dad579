#pragma once

#include <tendril/shape.hpp>

namespace tendril::backend {

/// For "attention" (q, k, v, terms...), whose inputs all have one rank:
///
/// - q [..., queries, heads, width], k [..., keys, key heads, width] and
///   v [..., keys, key heads, value width] have one floating dtype and the same leading sizes;
/// - a term broadcasts to [..., heads, queries, keys], and is a floating bias or, last, a bool
/// mask.
///
/// It gives the result [..., queries, heads, value width] and each query's log-sum-exp in two
/// parts,
/// [..., heads, queries, 2]: the largest score, and the sum of `exp(score - largest)`. As one
/// number it would lose the sum beside a bias of -1e9. Both parts are 0 for a query that sees no
/// key, and are float32 unless q is float64.
///
/// Also for "attention_backward" (q, k, v, terms..., result, log-sum-exp, cotangent), which gives
/// the cotangent of each input in `wanted`.
struct AttentionAttributes {
  double scale = 1;
  bool causal = false;
  /// Positions among the inputs, in ascending order.
  Shape wanted{};
  bool operator==(const AttentionAttributes&) const = default;
};

}  // namespace tendril::backend
