#pragma once

#include <cstdint>
#include <optional>

#include <tendril/tensor.hpp>

// Nothing is broadcast: predictions [n, 1] against targets [n] are a ShapeError, and not the mean
// of n² differences. An option out of its range is a ValueError. Half types give float32.
// Targets that a loss is not defined for are a ValueError; under `jit` and on a GPU, an IndexError.

namespace tendril::nn {

/// What is made of the losses of the elements or examples. The mean of none is 0.
enum class Reduction { mean, sum, none };

struct LossOptions {
  Reduction reduction = Reduction::mean;
};

/// `(predictions - targets)²`.
Tensor mse_loss(const Tensor& predictions, const Tensor& targets, const LossOptions& options = {});

/// `|predictions - targets|`.
Tensor l1_loss(const Tensor& predictions, const Tensor& targets, const LossOptions& options = {});

struct HuberOptions {
  double delta = 1;
  Reduction reduction = Reduction::mean;
};

/// Half the squared error up to an error of `delta`, and linear beyond.
Tensor huber_loss(const Tensor& predictions, const Tensor& targets,
                  const HuberOptions& options = {});

/// `max(1 - predictions * targets, 0)`, for targets of -1 and 1.
Tensor hinge_loss(const Tensor& predictions, const Tensor& targets,
                  const LossOptions& options = {});

/// The cross-entropy of `sigmoid(logits)`, for targets from 0 to 1. Large logits do not overflow.
Tensor binary_crossentropy_loss(const Tensor& logits, const Tensor& targets,
                                const LossOptions& options = {});

struct CrossentropyOptions {
  /// The share of each target that is spread evenly over the classes.
  double label_smoothing = 0;
  /// Examples with this integer label, such as padding, have loss 0 and do not count in the mean.
  std::optional<std::int64_t> ignore_label{};
  Reduction reduction = Reduction::mean;
};

/// The cross-entropy of `softmax(logits)`, which are [..., classes]. The targets are integer labels
/// [...] or floating probabilities [..., classes]. Throws IndexError for a label out of range.
Tensor crossentropy_loss(const Tensor& logits, const Tensor& targets,
                         const CrossentropyOptions& options = {});

/// The divergence of `softmax(logits)` from the probabilities `targets`, both [..., classes].
Tensor kl_div_loss(const Tensor& logits, const Tensor& targets, const LossOptions& options = {});

}  // namespace tendril::nn
