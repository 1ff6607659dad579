#pragma once

// Low-rank adaptation (Hu et al., 2021): the weights stay as they are, and training changes a
// product of two thin matrices that is added to each.

#include <optional>

#include <tendril/detail/chosen_layers.hpp>

namespace tendril::nn {

struct LoraOptions {
  Integer rank = 8;
  /// The adapter's product is scaled by `alpha / rank`. By default it is the rank.
  std::optional<double> alpha{};
  /// Chooses layers by their weights, as in `path_contains("query")`.
  Filter filter = everything;
};

namespace detail {

void add_adapters(const Layers& layers, const Rngs& rngs, const LoraOptions& options);
void merge_adapters(const Layers& layers);

}  // namespace detail

/// Gives each Linear an adapter in at least float32, which adds nothing at first. To train only the
/// adapters, give `grad` and the optimizer the filter `of_kind<LoraParam>`; to save them, use
/// `path_contains("lora")`. Throws ValueError, and changes nothing, if no layer is chosen or one
/// has an adapter already.
template <detail::Changeable T>
void add_lora(T&& model, const Rngs& rngs, const LoraOptions& options = {}) {
  detail::add_adapters(detail::chosen_layers("add_lora", model, options.filter), rngs, options);
}

/// Adds each adapter to the weight of its layer, and removes it. The sum has the adapter's dtype,
/// because half-precision or quantised weights would round much of the adapter away. The layer gets
/// a weight of its own, so a tied one and copies of the model are unchanged.
template <detail::Changeable T>
void merge_lora(T&& model) {
  detail::merge_adapters(detail::chosen_layers("merge_lora", model, everything));
}

}  // namespace tendril::nn
