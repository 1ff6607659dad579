#include <tendril/nn/multi_head_attention.hpp>

#include "parameters.hpp"
#include "weights.hpp"

namespace tendril::nn {

using namespace detail;

namespace {

constexpr std::string_view kOp = "MultiHeadAttention";

std::int64_t head_width(Integer features, Integer heads, const MultiHeadAttentionOptions& options) {
  const std::int64_t count = positive(kOp, "heads", heads);
  if (positive(kOp, "features", features) % count != 0 && !options.head_width) {
    fail<ValueError>(kOp, ": ", count, " heads do not divide ", std::int64_t{features},
                     " features; change either, or give a head_width");
  }
  return positive(kOp, "head_width", options.head_width.value_or(features / count));
}

std::int64_t key_heads(Integer heads, const MultiHeadAttentionOptions& options) {
  const std::int64_t count = positive(kOp, "key_heads", options.key_heads.value_or(heads));
  if (heads % count != 0) {
    fail<ValueError>(kOp, ": ", count, " key heads do not divide ", std::int64_t{heads}, " heads");
  }
  return count;
}

LinearOptions linear_options(const MultiHeadAttentionOptions& options) {
  return {options.bias, floating(kOp, options.dtype), options.weight_init, options.bias_init};
}

Linear context_projection(Integer features, Integer heads, const Rngs& rngs,
                          const MultiHeadAttentionOptions& options) {
  return {positive(kOp, "context_features", options.context_features.value_or(features)),
          key_heads(heads, options) * head_width(features, heads, options), rngs,
          linear_options(options)};
}

std::int64_t inner_features(Integer features, Integer heads,
                            const MultiHeadAttentionOptions& options) {
  return times(kOp, heads, head_width(features, heads, options));
}

/// From [..., length, features] to [..., length, heads, width].
Tensor project(const Linear& layer, const Tensor& x, std::int64_t width) {
  if (x.ndim() < 2) {
    fail<ShapeError>(kOp, ": an input has shape ", x.shape(),
                     ", but must be [..., length, features]");
  }
  require_features(kOp, x, in_features(kOp, layer));
  const Tensor y = layer(x);
  Shape shape = y.shape();
  shape[-1] /= width;
  shape.push_back(width);
  return reshape(y, shape);
}

/// The options of a call, with those that the layer was made with.
AttentionOptions completed(const MultiHeadAttention& layer, AttentionOptions options) {
  options.causal = options.causal || layer.causal;
  if (layer.dropout && layer.dropout->training && !options.dropout_key) {
    options.dropout = options.dropout == 0 ? layer.dropout->rate.value() : options.dropout;
    options.dropout_key = layer.dropout->stream.next();
  }
  return options;
}

Tensor attend_to_self(const MultiHeadAttention& layer, const Tensor& x, const Rotary* rotary,
                      const AttentionOptions& options) {
  Tensor q = project(layer.query, x, layer.cache.width);
  Tensor k = project(layer.key, x, layer.cache.width);
  const Tensor v = project(layer.value, x, layer.cache.width);
  if (rotary != nullptr) {
    q = (*rotary)(q);
    k = (*rotary)(k);
  }
  return layer.out(flatten(layer.cache.attend(q, k, v, completed(layer, options)), -2));
}

}  // namespace

MultiHeadAttention::MultiHeadAttention(Integer features, Integer heads, const Rngs& rngs,
                                       const MultiHeadAttentionOptions& options)
    : query(features, inner_features(features, heads, options), rngs, linear_options(options)),
      key(context_projection(features, heads, rngs, options)),
      value(context_projection(features, heads, rngs, options)),
      out(inner_features(features, heads, options), features, rngs, linear_options(options)),
      cache(key_heads(heads, options), head_width(features, heads, options)),
      causal(options.causal) {
  if (fraction(kOp, "dropout", options.dropout) > 0) {
    dropout.emplace(options.dropout, rngs);
  }
}

void MultiHeadAttention::list_settings() const {
  tendril::detail::settings::rely_on(query.weight, causal, cache.width, dropout);
}

Tensor MultiHeadAttention::operator()(const Tensor& x, const AttentionOptions& options) const {
  watch_settings();
  return attend_to_self(*this, x, nullptr, options);
}

Tensor MultiHeadAttention::operator()(const Tensor& x, const Rotary& rotary,
                                      const AttentionOptions& options) const {
  watch_settings();
  return attend_to_self(*this, x, &rotary, options);
}

Tensor MultiHeadAttention::operator()(const Tensor& x, const Tensor& context,
                                      const AttentionOptions& options) const {
  watch_settings();
  const Tensor q = project(query, x, cache.width);
  const Tensor k = project(key, context, cache.width);
  const Tensor v = project(value, context, cache.width);
  return out(flatten(attention(q, k, v, completed(*this, options)), -2));
}

void detail::start_cache(MultiHeadAttention& layer, DecodingOptions options) {
  const backend::Spec weight = weight_spec(layer.key);
  options.dtype = options.dtype.value_or(weight.dtype);
  options.device = options.device.value_or(weight.device);
  layer.cache.start(options);
  // A stack of layers, as for scan or vmap, needs a cache for each.
  if (weight.shape.size() > 2) {
    for (const Cache& cell : {layer.cache.keys, layer.cache.values, layer.cache.length}) {
      Shape shape = std::span(weight.shape.data(), weight.shape.size() - 2);
      shape.append(cell.value().shape());
      cell.set(broadcast_to(cell.value(), shape));
    }
  }
}

}  // namespace tendril::nn
