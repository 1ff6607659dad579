#pragma once

#include <tendril/detail/chosen_layers.hpp>

namespace tendril::nn {

struct QuantizeOptions {
  /// Only 8 is supported.
  int bits = 8;
  /// Chooses layers by their weights, as in `!at_path("head")`.
  Filter filter = everything;
};

namespace detail {

void quantize_layers(const Layers& layers, int bits);
void dequantize_layers(const Layers& layers, DType dtype);

}  // namespace detail

/// Replaces the weight of each Linear and Embedding by 8-bit codes, with a scale for every 64
/// weights of a dot product. The model takes and gives what it did, and passes gradients to its
/// inputs and its other Params. Two layers of one type that share a weight share its codes. Other
/// holders of the weight, such as copies of the model, keep it as it is. Throws ValueError, and
/// changes nothing, if no layer is chosen or a weight is not finite.
template <detail::Changeable T>
void quantize(T&& model, const QuantizeOptions& options = {}) {
  detail::quantize_layers(detail::chosen_layers("quantize", model, options.filter), options.bits);
}

/// Gives each quantised layer the weight that its codes stand for, in `dtype`.
template <detail::Changeable T>
void dequantize(T&& model, DType dtype = default_dtype()) {
  detail::dequantize_layers(detail::chosen_layers("dequantize", model, everything), dtype);
}

}  // namespace tendril::nn
