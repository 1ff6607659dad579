#include <algorithm>
#include <array>
#include <sstream>

#include <tendril/error.hpp>
#include <tendril/nn/attention.hpp>
#include <tendril/ops/attention.hpp>
#include <tendril/ops/elementwise.hpp>
#include <tendril/ops/manipulation.hpp>
#include <tendril/ops/validation.hpp>

#include "parameters.hpp"

namespace tendril::nn {
namespace {

/// Whether `actual` is `leading` and then `last`. A size of 1 fits any.
bool fits(const Shape& actual, std::span<const std::int64_t> leading, const Shape& last) {
  Shape expected = leading;
  expected.append(last);
  return std::ranges::equal(actual, expected, [](std::int64_t size, std::int64_t wanted) {
    return size == wanted || size == 1;
  });
}

bool fit_evoformer(const Shape& q, const Shape& k, const Shape& mask, const Shape& bias) {
  if (q.size() < 4 || k.size() != q.size()) {
    return false;
  }
  const std::span batch(q.data(), q.size() - 4);
  return fits(mask, batch, {q[-4], k[-3]}) && fits(bias, batch, {q[-2], q[-3], k[-3]});
}

/// As bools, an additive mask of 0 and -1e9 would show just the keys that it should hide.
Tensor shown_by(const Tensor& mask) {
  if (mask.dtype() == bool_) {
    return mask;
  }
  const Tensor shown = mask != 0;
  return tendril::detail::validated(
      shown, shown & (mask != 1),
      "evoformer_attention: the mask has a value other than 0 and 1; for an additive mask, pass "
      "mask == 0");
}

}  // namespace

Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v,
                 const AttentionOptions& options) {
  std::optional<tendril::detail::WeightDropout> dropout;
  if (detail::fraction("attention", "dropout", options.dropout) > 0) {
    if (!options.dropout_key) {
      detail::fail<ValueError>("attention: dropout needs a dropout_key, such as rngs.next()");
    }
    dropout = {options.dropout, *options.dropout_key};
  }
  return tendril::detail::attend("attention", q, k, v, options.biases, options.mask, options.causal,
                                 options.scale, dropout);
}

Tensor evoformer_attention(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& mask,
                           const Tensor& bias) {
  if (!fit_evoformer(q.shape(), k.shape(), mask.shape(), bias.shape())) {
    std::ostringstream message;
    message << "evoformer_attention: q " << q.shape() << ", k " << k.shape() << ", mask "
            << mask.shape() << " and bias " << bias.shape() << " do not fit; give q [B, R, M, H, D]"
            << ", k [B, R, L, H, D], mask [B, R, L] and bias [B, H, M, L]";
    throw ShapeError(message.str());
  }
  return tendril::detail::attend("evoformer_attention", q, k, v, std::array{expand_dims(bias, -4)},
                                 expand_dims(shown_by(mask), {-3, -2}), false, {});
}

}  // namespace tendril::nn
