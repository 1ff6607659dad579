#include <tendril/core.hpp>
#include <tendril/nn/losses.hpp>
#include <tendril/ops/moments.hpp>
#include <tendril/ops/validation.hpp>

#include "parameters.hpp"

namespace tendril::nn {

using namespace detail;

namespace {

/// Predictions and targets of one shape, in the dtype of their loss.
struct Compared {
  Compared(std::string_view op, const Tensor& given, const Tensor& wanted) {
    if (given.shape() != wanted.shape()) {
      fail<ShapeError>(op, ": the predictions have shape ", given.shape(), ", but the targets ",
                       wanted.shape(), "; reshape or broadcast one to the other");
    }
    const DType dtype = at_least_single(result_type(given.dtype(), wanted.dtype()));
    predictions = given.astype(dtype);
    targets = wanted.astype(dtype);
  }

  Tensor error() const { return predictions - targets; }

  /// It cannot overflow, as the whole can where a loss that grows linearly does not.
  Tensor half_error() const { return 0.5 * predictions - 0.5 * targets; }

  Tensor predictions;
  Tensor targets;
};

Tensor reduced(const Tensor& losses, Reduction reduction) {
  if (reduction == Reduction::none) {
    return losses;
  }
  return reduction == Reduction::sum || losses.size() == 0 ? sum(losses) : mean(losses);
}

/// How far a probability may stray from its range, as by rounding or by finite differences.
constexpr double kSlack = 0.01;

Tensor checked_targets(const Tensor& targets, const Tensor& invalid, std::string_view complaint,
                       std::string_view remedy) {
  try {
    return tendril::detail::validated(targets, invalid, complaint);
  } catch (const IndexError&) {
    fail<ValueError>(complaint, "; ", remedy);
  }
}

void require_classes(std::string_view op, const Tensor& logits) {
  if (logits.ndim() == 0 || logits.shape()[-1] == 0) {
    fail<ShapeError>(op, ": logits are [..., classes] with at least one class, not ",
                     logits.shape());
  }
}

/// `weights * logarithms`, in which a weight of 0 cancels a logarithm of -inf.
Tensor weighted(const Tensor& weights, const Tensor& logarithms) {
  return weights * where(logical_and(weights == 0, isinf(logarithms)), 0, logarithms);
}

Tensor against_probabilities(const Tensor& logits, const Tensor& targets,
                             const CrossentropyOptions& options) {
  if (options.ignore_label) {
    fail<ValueError>("crossentropy_loss: ignore_label needs integer labels, but the targets are ",
                     targets.dtype());
  }
  const Compared both("crossentropy_loss", logits, targets);
  const double smoothing = options.label_smoothing;
  const Tensor shares = checked_targets(
      both.targets, both.targets < -kSlack, "crossentropy_loss: a target is negative",
      "floating targets are probabilities, and labels are integers");
  const Tensor smoothed =
      (1 - smoothing) * shares + smoothing / static_cast<double>(logits.shape()[-1]);
  return reduced(-sum(weighted(smoothed, log_softmax(both.predictions)), -1), options.reduction);
}

Tensor explained_crossentropy(const Tensor& logits, const Tensor& labels) {
  const std::int64_t classes = logits.shape()[-1];
  try {
    return crossentropy(logits, labels.dtype() == bool_ ? labels.astype(uint8) : labels);
  } catch (const IndexError&) {
    fail<IndexError>("crossentropy_loss: a label is not from 0 to ", classes - 1,
                     ", as logits of shape ", logits.shape(),
                     " need; for padding, set ignore_label");
  }
}

Tensor against_labels(const Tensor& logits, const Tensor& labels, double smoothing) {
  Tensor losses = explained_crossentropy(logits, labels);
  if (smoothing == 0) {
    return losses;
  }
  return (1 - smoothing) * std::move(losses) - smoothing * mean(log_softmax(logits), -1);
}

}  // namespace

Tensor mse_loss(const Tensor& predictions, const Tensor& targets, const LossOptions& options) {
  Tensor error = Compared("mse_loss", predictions, targets).error();
  if (options.reduction == Reduction::mean && error.size() > 0) {
    return tendril::detail::mean_square(error, static_cast<double>(error.size()));
  }
  return reduced(square(std::move(error)), options.reduction);
}

Tensor l1_loss(const Tensor& predictions, const Tensor& targets, const LossOptions& options) {
  return 2 *
         reduced(abs(Compared("l1_loss", predictions, targets).half_error()), options.reduction);
}

Tensor huber_loss(const Tensor& predictions, const Tensor& targets, const HuberOptions& options) {
  if (!(options.delta > 0)) {
    fail<ValueError>("huber_loss: delta must be above 0, not ", options.delta);
  }
  const Tensor half = Compared("huber_loss", predictions, targets).half_error();
  const Tensor near = clip(2 * half, -options.delta, options.delta);
  return 2 * reduced(near * (half - 0.25 * near), options.reduction);
}

Tensor hinge_loss(const Tensor& predictions, const Tensor& targets, const LossOptions& options) {
  const Compared both("hinge_loss", predictions, targets);
  const Tensor signs =
      checked_targets(both.targets, abs(both.targets) != 1, "hinge_loss: a target is not -1 or 1",
                      "for labels 0 and 1, pass 2 * labels - 1");
  return reduced(maximum(1 - both.predictions * signs, 0), options.reduction);
}

Tensor binary_crossentropy_loss(const Tensor& logits, const Tensor& targets,
                                const LossOptions& options) {
  const auto [x, given] = Compared("binary_crossentropy_loss", logits, targets);
  const Tensor y = checked_targets(given, abs(given - 0.5) > 0.5 + kSlack,
                                   "binary_crossentropy_loss: a target is not from 0 to 1",
                                   "for labels -1 and 1, pass labels > 0");
  return reduced(weighted(y, softplus(-x)) + weighted(1 - y, softplus(x)), options.reduction);
}

Tensor crossentropy_loss(const Tensor& logits, const Tensor& targets,
                         const CrossentropyOptions& options) {
  require_classes("crossentropy_loss", logits);
  fraction("crossentropy_loss", "label_smoothing", options.label_smoothing);
  if (is_floating(targets.dtype())) {
    return against_probabilities(logits, targets, options);
  }
  const Tensor scores = logits.astype(at_least_single(logits.dtype()));
  if (!options.ignore_label) {
    return reduced(against_labels(scores, targets, options.label_smoothing), options.reduction);
  }
  const Tensor counts = targets != *options.ignore_label;
  const Tensor losses =
      where(counts, against_labels(scores, where(counts, targets, 0), options.label_smoothing), 0);
  return options.reduction == Reduction::mean ? sum(losses / maximum(sum(counts), 1))
                                              : reduced(losses, options.reduction);
}

Tensor kl_div_loss(const Tensor& logits, const Tensor& targets, const LossOptions& options) {
  require_classes("kl_div_loss", logits);
  const auto [x, p] = Compared("kl_div_loss", logits, targets);
  return reduced(sum(weighted(p, log(where(p == 0, 1, p)) - log_softmax(x)), -1),
                 options.reduction);
}

}  // namespace tendril::nn
