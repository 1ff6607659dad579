#include <cmath>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include <tendril/core.hpp>
#include <tendril/nn/lora.hpp>
#include <tendril/ops/quantized.hpp>

#include "parameters.hpp"
#include "weights.hpp"

namespace tendril::nn::detail {
namespace {

constexpr std::string_view kOp = "add_lora";

Lora make_adapter(const Linear& layer, std::int64_t rank, double scale, const Rngs& rngs) {
  if (layer.lora) {
    fail<ValueError>(kOp, ": a Linear has an adapter already; call merge_lora first, or leave the ",
                     "layer out with a filter");
  }
  const backend::Spec weight = weight_spec(layer);
  const DefaultDevice there(weight.device);
  const auto factor = [&](const Initializer& initializer, int narrowed_axis) {
    Shape shape = weight.shape;
    shape[narrowed_axis] = rank;
    return make_param(kOp, initializer, rngs, shape, at_least_single(weight.dtype)).value();
  };
  const double deviation = 1 / std::sqrt(static_cast<double>(weight.shape[-2]));
  const Shape stack = std::span(weight.shape.data(), weight.shape.size() - 2);
  return {factor(init::normal(deviation), -1), factor(init::zeros(), -2),
          full(stack, scale, at_least_single(weight.dtype))};
}

Param merged_weight(const Linear& layer, const Lora& lora) {
  const Tensor change =
      matmul(lora.a.value(), lora.b.value()) * expand_dims(lora.scale.value(), {-2, -1});
  if (!layer.quantized) {
    return {layer.weight.value() + change, {.tags = layer.weight.tags()}};
  }
  const auto& [codes, scales] = *layer.quantized;
  return {
      matrix_transpose(tendril::detail::dequantize_rows(codes.value(), scales.value())) + change,
      {.tags = codes.tags()}};
}

}  // namespace

void add_adapters(const Layers& layers, const Rngs& rngs, const LoraOptions& options) {
  const std::int64_t rank = positive(kOp, "the rank", options.rank);
  const double scale = options.alpha ? *options.alpha / static_cast<double>(rank) : 1;
  if (scale <= 0 || !std::isfinite(scale)) {
    fail<ValueError>(kOp, ": alpha must be positive and finite, not ", options.alpha.value_or(0));
  }
  if (layers.linears.empty()) {
    fail<ValueError>(kOp, ": the model has no Linear that the filter chooses");
  }
  std::vector<Lora> adapters;
  adapters.reserve(layers.linears.size());
  for (const Linear* layer : layers.linears) {
    adapters.push_back(make_adapter(*layer, rank, scale, rngs));
  }
  for (std::size_t i = 0; i < adapters.size(); ++i) {
    Linear& layer = *layers.linears[i];
    layer.lora = std::move(adapters[i]);
    // Assigning a handle ends the recordings of `jit` that used it, even through a copy of the
    // layer.
    layer.weight = Param(std::move(layer.weight));
  }
}

// A layer at a time: each is whole before and after, and only one weight is ever held twice.
void merge_adapters(const Layers& layers) {
  for (Linear* layer : layers.linears) {
    if (layer->lora) {
      layer->weight = merged_weight(*layer, *layer->lora);
      layer->quantized.reset();
      layer->lora.reset();
    }
  }
}

}  // namespace tendril::nn::detail
