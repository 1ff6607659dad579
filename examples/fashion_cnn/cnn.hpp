#pragma once

// The network, its optimizer and one step of training.

#include <cstdint>

#include <tendril/nn.hpp>

namespace td = tendril;

/// Halves the height and the width of images [batch, height, width, channels].
struct Stage {
  td::nn::Conv conv;
  td::nn::BatchNorm norm;

  td::Tensor operator()(const td::Tensor& x) const {
    // Pooling first leaves the other two a quarter of the work.
    return td::relu(norm(td::max_pool2d(conv(x), 2)));
  }
};

inline Stage make_stage(std::int64_t in, std::int64_t out, const td::Rngs& rngs) {
  return {td::nn::Conv(in, out, {3, 3}, rngs, {.padding = 1, .bias = false}),
          td::nn::BatchNorm(out, {.momentum = 0.9})};
}

struct Cnn {
  static constexpr std::int64_t kHidden = 128;

  /// For images of shape [height, width, channels].
  Cnn(const td::Shape& image, std::int64_t width, std::int64_t classes, const td::Rngs& rngs)
      : first(make_stage(image[2], width, rngs)),
        second(make_stage(width, 2 * width, rngs)),
        hidden((image[0] / 4) * (image[1] / 4) * 2 * width, kHidden, rngs),
        output(kHidden, classes, rngs) {}

  td::Tensor operator()(const td::Tensor& images) const {
    const td::Tensor features = td::reshape(second(first(images)), {images.shape()[0], -1});
    return output(td::relu(hidden(features)));
  }

  Stage first;
  Stage second;
  td::nn::Linear hidden;
  td::nn::Linear output;

  TENDRIL_FIELDS(first, second, hidden, output)
};

inline td::Tensor loss(const Cnn& model, const td::Tensor& images, const td::Tensor& labels) {
  return td::nn::crossentropy_loss(model(images), labels);
}

/// For a run of `steps` updates.
inline td::optim::AdamW make_optimizer(const Cnn& model, double rate, std::int64_t steps) {
  return td::optim::AdamW(model, {.learning_rate = rate,
                                  .schedule = td::optim::schedules::warmup_cosine(
                                      {.warmup_steps = steps / 10, .total_steps = steps}),
                                  .weight_decay = 0.1,
                                  .decay_filter = td::path_contains("weight")});
}

/// Updates the weights, the running statistics and the optimizer, and gives the loss before that.
inline td::Tensor train_step(const Cnn& model, const td::optim::AdamW& adam,
                             const td::Tensor& images, const td::Tensor& labels) {
  const auto [value, grads] = td::value_and_grad(loss)(model, images, labels);
  adam.update(model, grads);
  return value;
}
