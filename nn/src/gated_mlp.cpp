#include <tendril/nn/gated_mlp.hpp>
#include <tendril/ops/elementwise.hpp>

#include "parameters.hpp"

namespace tendril::nn {

using namespace detail;

namespace {

constexpr std::string_view kOp = "GatedMLP";

LinearOptions linear_options(const GatedMLPOptions& options) {
  return {.bias = options.bias,
          .dtype = floating(kOp, options.dtype),
          .weight_init = options.weight_init,
          .bias_init = options.bias_init};
}

}  // namespace

GatedMLP::GatedMLP(Integer features, Integer hidden, const Rngs& rngs,
                   const GatedMLPOptions& options)
    : gate_proj(positive(kOp, "features", features), positive(kOp, "hidden", hidden), rngs,
                linear_options(options)),
      up_proj(features, hidden, rngs, linear_options(options)),
      down_proj(hidden, features, rngs, linear_options(options)),
      activation(options.activation) {
  if (activation == nullptr) {
    fail<ValueError>(kOp, ": the activation is null; give a function such as silu");
  }
}

void GatedMLP::list_settings() const {
  tendril::detail::settings::rely_on(gate_proj.weight, activation);
}

Tensor GatedMLP::operator()(const Tensor& x) const {
  watch_settings();
  return down_proj(activation(gate_proj(x)) * up_proj(x));
}

}  // namespace tendril::nn
