#pragma once

// The trees in the fixtures release_0.1.*, which `write_release_fixtures` saved when it was built
// against that release. Neither they nor the files may ever change.

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <tendril/nn.hpp>

namespace tendril::testing {

/// `seed`, `seed + 1`... in row-major order, which no release can compute differently.
inline Tensor counting_from(int seed, const Shape& shape, DType dtype = float32) {
  return (reshape(arange(zeros(shape).size()), shape) + seed).astype(dtype);
}

/// Every layer, tied and shared weights, and static data that the release did not save.
struct ReleaseModel {
  nn::Embedding embedding;
  Param head;
  nn::Linear square;
  nn::Linear unbiased;
  nn::Conv conv;
  nn::LayerNorm layer_norm;
  nn::RMSNorm rms_norm;
  nn::BatchNorm batch_norm;
  nn::Dropout dropout;
  nn::MultiHeadAttention attention;
  nn::GRUCell gru;
  nn::LSTMCell lstm;
  nn::Sequential<nn::Linear, nn::Activation> sequence;
  std::shared_ptr<nn::Linear> shared;
  std::shared_ptr<nn::Linear> again;
  Static<Tensor> table = ones({2});
  Shape image = {28, 28};
  Flag calibrated = true;
};

struct ReleaseProgress {
  int epoch;
  double best;
  Static<float> temperature;
  bool done;
  std::string name;
  std::vector<double> losses;
  std::optional<std::uint64_t> seed;
  std::variant<int, std::string> stage;
  std::map<std::string, Tensor> by_dtype;
};

/// All that a run of training saves. Each value that a file holds depends on `seed`.
struct ReleaseRun {
  ReleaseModel model;
  optim::Optimizer adam;
  optim::Optimizer sgd;
  Rngs rngs;
  ReleaseProgress progress;
};

inline ReleaseRun release_run(int seed) {
  const Rngs rngs(0, {{"dropout", 1}});
  const nn::Embedding embedding(3, 2, rngs);
  const auto shared = std::make_shared<nn::Linear>(1, 2, rngs);
  const ReleaseModel model{embedding,
                           tied(embedding.weight),
                           {2, 2, rngs},
                           {2, 3, rngs, {.bias = false, .dtype = bfloat16}},
                           {2, 2, {2, 2}, rngs, {.stride = 2, .padding = 1, .groups = 2}},
                           nn::LayerNorm(2, {.eps = 1e-3}),
                           nn::RMSNorm(2),
                           nn::BatchNorm(2, {.momentum = 0.9}),
                           {0.25, rngs},
                           {2, 2, rngs, {.causal = true}},
                           {1, 1, rngs},
                           {1, 1, rngs},
                           nn::Sequential<nn::Linear, nn::Activation>{{2, 1, rngs}, relu},
                           shared,
                           shared};
  ReleaseRun run{model,
                 optim::AdamW(model),
                 optim::SGD(model, {.momentum = 0.9}),
                 rngs,
                 {.epoch = seed,
                  .best = 0.1 * seed,
                  .temperature = 0.5F * static_cast<float>(seed),
                  .done = seed != 0,
                  .name = "caf\xc3\xa9 " + std::to_string(seed),
                  .losses = {1.5 * seed, -0.25 * seed},
                  .seed = static_cast<std::uint64_t>(-seed),
                  .stage = std::to_string(seed),
                  .by_dtype = {}}};
  for (const DType dtype : {bool_, int8, int16, int32, int64, uint8, uint16, uint32, uint64,
                            float16, bfloat16, float32, float64}) {
    run.progress.by_dtype[std::string(to_string(dtype))] = zeros({2}, dtype);
  }
  update(run, tree::map_with_path(
                  [seed](const std::string& path, const Tensor& like) {
                    return counting_from(seed * static_cast<int>(path.size()), like.shape(),
                                         like.dtype());
                  },
                  state(run)));
  return run;
}

/// It has no field, so the release wrote nothing of its own into the metadata.
inline nn::Linear release_linear(int seed, int outputs) {
  nn::Linear layer(2, outputs, Rngs(0));
  layer.weight.set(counting_from(seed, {2, outputs}));
  layer.bias.set(counting_from(-seed, {outputs}));
  return layer;
}

}  // namespace tendril::testing
