#include <concepts>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include <tendril/core.hpp>
#include <tendril/nn/quantize.hpp>
#include <tendril/nn/shapes_only.hpp>
#include <tendril/ops/quantized.hpp>

#include "parameters.hpp"

namespace tendril::nn::detail {
namespace {

namespace core = tendril::detail;

/// What a layer's members are to become. All are computed before any is assigned.
struct Change {
  Param& weight;
  std::optional<QuantizedWeight>& quantized;
  Param new_weight;
  std::optional<QuantizedWeight> new_quantized;
};

/// New handles, so that copies of the model, which share the old cells, go on working.
void apply(const std::vector<Change>& changes) {
  for (const Change& change : changes) {
    change.weight = change.new_weight;
    change.quantized = change.new_quantized;
  }
}

template <class K>
const void* identity(const Variable<K>& variable) {
  return core::VariableAccess::handle(variable).cell().get();
}

/// From a layer's weight to its rows of codes, or back.
template <class Layer>
Tensor reoriented(const Tensor& matrix) {
  return std::same_as<Layer, Linear> ? matrix_transpose(matrix) : matrix;
}

template <class Layer>
QuantizedWeight quantized_weight(const Param& weight) {
  const VariableOptions options{.tags = weight.tags()};
  const Tensor value = weight.value();
  floating("quantize", value.dtype());
  if (is_unloaded(value)) {
    const DefaultDevice there(value.device());
    Shape shape = value.shape();
    if (std::same_as<Layer, Linear>) {
      std::swap(shape[-2], shape[-1]);
    }
    const Tensor codes = unloaded(shape, int8);
    shape[-1] = core::scale_count(shape[-1]);
    return {{codes, options}, {unloaded(shape, value.dtype()), options}};
  }
  auto [codes, scales] = core::quantize_rows(reoriented<Layer>(value));
  if (!all(isfinite(scales))) {
    fail<ValueError>("quantize: a weight of shape ", value.shape(),
                     " holds NaN or infinity, which has no code; leave it out with a filter");
  }
  return {{std::move(codes), options}, {std::move(scales), options}};
}

template <class Layer>
void plan_quantizing(const std::vector<Layer*>& layers, std::vector<Change>& changes) {
  std::map<const void*, QuantizedWeight> by_cell;
  for (Layer* layer : layers) {
    if (!layer->quantized) {
      const auto [found, is_new] = by_cell.try_emplace(identity(layer->weight));
      if (is_new) {
        found->second = quantized_weight<Layer>(layer->weight);
      }
      changes.push_back({layer->weight, layer->quantized, {}, found->second});
    }
  }
}

template <class Layer>
void plan_dequantizing(const std::vector<Layer*>& layers, DType dtype,
                       std::vector<Change>& changes) {
  std::map<const void*, Param> by_cell;
  for (Layer* layer : layers) {
    if (layer->quantized) {
      const auto& [codes, scales] = *layer->quantized;
      const auto [found, is_new] = by_cell.try_emplace(identity(codes));
      if (is_new) {
        const Tensor rows = core::dequantize_rows(codes.value(), scales.value());
        found->second = Param(reoriented<Layer>(rows.astype(dtype)), {.tags = codes.tags()});
      }
      changes.push_back(
          {layer->weight, layer->quantized, is_new ? found->second : tied(found->second), {}});
    }
  }
}

}  // namespace

void quantize_layers(const Layers& layers, int bits) {
  if (bits != 8) {
    fail<ValueError>("quantize: bits is ", bits, ", but only 8 is supported");
  }
  if (layers.linears.empty() && layers.embeddings.empty()) {
    fail<ValueError>("quantize: the model has no Linear or Embedding that the filter chooses");
  }
  std::vector<Change> changes;
  plan_quantizing(layers.linears, changes);
  plan_quantizing(layers.embeddings, changes);
  apply(changes);
}

void dequantize_layers(const Layers& layers, DType dtype) {
  std::vector<Change> changes;
  plan_dequantizing(layers.linears, floating("dequantize", dtype), changes);
  plan_dequantizing(layers.embeddings, dtype, changes);
  apply(changes);
}

}  // namespace tendril::nn::detail
