#pragma once

#include <tendril/detail/settings.hpp>
#include <tendril/nn/linear.hpp>
#include <tendril/nn/sequential.hpp>
#include <tendril/ops/activations.hpp>

namespace tendril::nn {

struct GatedMLPOptions {
  /// `silu` makes it SwiGLU, as in Llama, and `gelu_tanh` GeGLU, as in Gemma.
  Activation activation = silu;
  bool bias = false;
  DType dtype = default_dtype();
  Initializer weight_init = init::lecun_normal();
  Initializer bias_init = init::zeros();
};

/// `down_proj(activation(gate_proj(x)) * up_proj(x))`, with the names of Hugging Face's models.
struct GatedMLP : tendril::detail::settings::Watched<GatedMLP> {
  /// Throws ValueError for a null activation.
  GatedMLP(Integer features, Integer hidden, const Rngs& rngs, const GatedMLPOptions& options = {});

  /// From [..., features] to the same shape. Throws ShapeError for another input.
  Tensor operator()(const Tensor& x) const;

  Linear gate_proj;
  Linear up_proj;
  Linear down_proj;
  Activation activation;

  TENDRIL_FIELDS(gate_proj, up_proj, down_proj, activation)

 private:
  friend Watched;
  void list_settings() const;
};

}  // namespace tendril::nn
