#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>

#include <tendril/core.hpp>
#include <tendril/nn/losses.hpp>
#include <tendril/nn/mode.hpp>
#include <tendril/optim/optimizers.hpp>
#include <tendril/state/rngs.hpp>
#include <tendril/transforms/grad.hpp>

#include "model.hpp"
#include "token.hpp"

namespace language {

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
template <LanguageModel Model>
td::Tensor loss(const Model& model, const td::Tensor& windows) {
  const td::Tensor inputs = windows(td::ellipsis, td::slice(0, -1));
  const td::Tensor targets = windows(td::ellipsis, td::slice(1, td::none));
  return td::nn::crossentropy_loss(model.logits(model.features(inputs)), targets);
}

/// Throws unless windows of `length` fit the context, and the text has `least` tokens.
void check_windows(const Tokens& text, std::int64_t least, std::int64_t length,
                   std::int64_t context);

/// The exponential of the mean loss of every token but the first, in windows that predict `length`
/// tokens each.
template <LanguageModel Model>
double perplexity(const Model& model, const Tokens& text, std::int64_t length) {
  check_windows(text, 2, length, model.context());
  const td::Tensor ids = td::tensor(text);
  double total = 0;
  for (std::int64_t start = 0; start + 1 < ids.size(); start += length) {
    const td::Tensor window = ids[td::slice(start, start + length + 1)];
    total += loss(model, window).template item<double>() * static_cast<double>(window.size() - 1);
  }
  return std::exp(total / static_cast<double>(ids.size() - 1));
}

/// The number in `loss`, unless it is not finite.
double finite_loss(const td::Tensor& loss, std::int64_t step);

/// AdamW's options: it clips the gradient's norm to 1, and decays only matrices.
td::optim::AdamWOptions optimizer_options(const TuningOptions& options, const td::Filter& trained);

template <LanguageModel Model>
td::optim::AdamW make_optimizer(const Model& model, const TuningOptions& options) {
  return td::optim::AdamW(model, optimizer_options(options, Model::trained()));
}

/// Updates the model once. Returns the loss from before that.
template <LanguageModel Model>
td::Tensor train_step(Model& model, td::optim::Optimizer& optimizer, const td::Tensor& windows) {
  const auto [value, gradient] = td::value_and_grad(loss<Model>, Model::trained())(model, windows);
  optimizer.update(model, gradient);
  return value;
}

/// Trains the model, which is on the default device, on random windows of the text. Calls `report`
/// after each step. Throws if the text is shorter than a window, or the loss stops being finite.
template <LanguageModel Model>
void fine_tune(Model& model, const Tokens& text, const TuningOptions& options,
               const std::function<void(std::int64_t step, double loss)>& report) {
  check_windows(text, options.length + 1, options.length, model.context());
  const td::Rngs rngs(options.seed);
  td::reseed(model, rngs.next());
  td::nn::train(model);
  td::optim::AdamW optimizer = make_optimizer(model, options);

  const td::Tensor ids = td::tensor(text);
  const td::Tensor offsets = td::arange(options.length + 1);
  for (std::int64_t step = 1; step <= options.steps; ++step) {
    const td::Tensor starts =
        td::random::randint(rngs.next(), {options.batch_size, 1}, 0, ids.size() - options.length);
    const td::Tensor windows = ids[starts + offsets];
    report(step, finite_loss(train_step(model, optimizer, windows), step));
    if (step == options.steps) {
      // No later step would show that the last update went wrong.
      finite_loss(loss(model, windows), step + 1);
    }
  }
}

}  // namespace language
