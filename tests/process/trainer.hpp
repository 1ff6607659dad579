#pragma once

#include <tendril/nn.hpp>

namespace tendril::testing {

/// A small network that learns to double its input.
struct Trainer {
  using Model = nn::Sequential<nn::Linear, nn::Activation, nn::Dropout, nn::Linear>;

  Rngs rngs{0};
  Model model{nn::Linear(4, 16, rngs), tendril::tanh, nn::Dropout(0.01, rngs),
              nn::Linear(16, 4, rngs)};
  optim::Adam adam{model, {.learning_rate = 0.01}};
  Tensor batch = random::normal(rngs.next(), {8, 4});

  static Tensor loss(const Model& model, const Tensor& x) { return nn::mse_loss(model(x), 2 * x); }

  Tensor step(const Tensor& x) const {
    const auto [value, gradient] = value_and_grad(loss)(model, x);
    adam.update(model, gradient);
    return value;
  }
};

}  // namespace tendril::testing
