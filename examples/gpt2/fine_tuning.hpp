#pragma once

#include <cstdint>
#include <functional>

#include <tendril/optim/optimizers.hpp>

#include "model.hpp"
#include "token.hpp"

namespace gpt2 {

struct TuningOptions {
  std::int64_t steps = 100;
  std::int64_t batch_size = 2;
  /// How many tokens each example predicts.
  std::int64_t length = 128;
  /// The peak, between a warm-up over a tenth of the steps and a cosine decay.
  double learning_rate = 1e-4;
  /// Decides the examples and what dropout drops.
  std::uint64_t seed = 0;
};

/// The mean cross-entropy of each token of `windows` [batch, length + 1], given those before it.
td::Tensor loss(const Model& model, const td::Tensor& windows);

/// AdamW that clips the gradient's norm to 1, and decays neither biases nor the norms' scales.
td::optim::AdamW make_optimizer(const Model& model, const TuningOptions& options);

/// Updates the model once. Returns the loss from before that.
td::Tensor train_step(Model& model, td::optim::Optimizer& optimizer, const td::Tensor& windows);

/// Trains the model, which is on the default device, on random windows of the text. Calls `report`
/// after each step. Throws if the text is shorter than a window, or the loss stops being finite.
void fine_tune(Model& model, const Tokens& text, const TuningOptions& options,
               const std::function<void(std::int64_t step, double loss)>& report);

}  // namespace gpt2
