// The rows of attention.

#include <cmath>

#include <tendril/nn/attention.hpp>

#include "support/op_table.hpp"

namespace tendril::testing {
namespace {

constexpr double kScale = 0.25;

/// Of q [queries, heads, width], k and v, and then perhaps a bias and a mask.
template <bool Causal>
Exact attended(const Exacts& x) {
  const Shape& q = x[0].shape;
  const std::int64_t keys = x[1].shape[0];
  return tabulate({q[0], q[1], x[2].shape[2]}, [&](const Position& at) {
    const std::int64_t key_head = at[1] / (q[1] / x[1].shape[1]);
    Real total = 0;
    Real weighted = 0;
    for (std::int64_t key = 0; key < keys; ++key) {
      const Position pair{at[1], at[0], key};
      if (Causal ? key - keys > at[0] - q[0] : x[4][pair] == 0) {
        continue;
      }
      Real score = Causal ? 0 : x[3][pair];
      for (std::int64_t i = 0; i < q[2]; ++i) {
        score += kScale * x[0][{at[0], at[1], i}] * x[1][{key, key_head, i}];
      }
      total += std::exp(score);
      weighted += std::exp(score) * x[2][{key, key_head, at[2]}];
    }
    return total == 0 ? 0 : weighted / total;
  });
}

}  // namespace

std::vector<OpRow> attention_rows() {
  using X = const Tensors&;
  constexpr Argument kSmall{.high = 2};
  return {
      row("attention",
          [](X x) {
            return nn::attention(x[0], x[1], x[2],
                                 {.biases = {x[3]}, .mask = x[4], .scale = kScale});
          },
          attended<false>,
          {{{5, 2, 3}, {4, 1, 3}, {4, 1, 2}, {5, 4}, {2, 1, 4}},
           {{2, 2, 2}, {3, 2, 2}, {3, 2, 3}, {3}, {2, 3}}},
          {.from = {kSmall, kSmall, kSmall, kSmall, kMask},
           .takes = is_numeric,
           .gives = floating,
           .scale = 4}),
      row("causal attention",
          [](X x) { return nn::attention(x[0], x[1], x[2], {.causal = true, .scale = kScale}); },
          attended<true>, {{{6, 1, 2}, {5, 1, 2}, {5, 1, 2}}, {{2, 1, 2}, {0, 1, 2}, {0, 1, 3}}},
          {.from = {kSmall, kSmall, kSmall}, .gives = floating, .scale = 4}),
  };
}

}  // namespace tendril::testing
