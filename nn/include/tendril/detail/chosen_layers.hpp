#pragma once

// How `quantize` and `add_lora` find the layers that they change.

#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <tendril/detail/model_state.hpp>
#include <tendril/nn/linear.hpp>
#include <tendril/nn/mode.hpp>

namespace tendril::nn::detail {

struct Layers {
  std::vector<Linear*> linears;
  std::vector<Embedding*> embeddings;
};

/// Those of `layers` whose weights the filter chooses, each once.
Layers filtered(std::string_view op, Layers layers, const tendril::detail::FlatTrees& model,
                const Filter& filter);

template <class T>
Layers chosen_layers(std::string_view op, const T& model, const Filter& filter) {
  Layers layers;
  change_parts<Linear, Embedding>(op, model, [&]<class Layer>(Layer& layer) {
    if constexpr (std::is_same_v<Layer, Linear>) {
      layers.linears.push_back(&layer);
    } else {
      layers.embeddings.push_back(&layer);
    }
  });
  return filtered(op, std::move(layers), tendril::detail::flat_model(op, model), filter);
}

}  // namespace tendril::nn::detail
