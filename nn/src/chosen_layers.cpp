#include <memory>
#include <unordered_set>

#include <tendril/detail/chosen_layers.hpp>

namespace tendril::nn::detail {

namespace core = tendril::detail;

Layers filtered(std::string_view op, Layers layers, const core::FlatTrees& model,
                const Filter& filter) {
  const auto cells = core::chosen_cells(op, model, filter);
  const std::unordered_set<std::shared_ptr<core::Cell>> chosen(cells.begin(), cells.end());
  std::unordered_set<const void*> seen;
  const auto is_left_out = [&](const auto* layer) {
    using Access = core::VariableAccess;
    const core::CellHandle& weights =
        layer->quantized ? Access::handle(layer->quantized->codes) : Access::handle(layer->weight);
    return !chosen.contains(weights.cell()) || !seen.insert(layer).second;
  };
  std::erase_if(layers.linears, is_left_out);
  std::erase_if(layers.embeddings, is_left_out);
  return layers;
}

}  // namespace tendril::nn::detail
