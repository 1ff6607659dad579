#include "training.hpp"

#include <tendril/transforms/grad.hpp>

#include "gpu.hpp"

namespace tendril::testing {
namespace {

constexpr int kExamples = 64;

Tensor loss(const Tensors& weights, const Tensor& inputs, const Tensor& labels) {
  const Tensor hidden = relu(matmul(inputs, weights[0]) + weights[1]);
  return mean(crossentropy(matmul(hidden, weights[2]) + weights[3], labels));
}

}  // namespace

MlpTraining::MlpTraining(Device device)
    : weights_(to(Tensors{varied({20, 32}) / 16, zeros({32}), varied({32, 10}) / 16, zeros({10})},
                  device)),
      inputs_(varied({kExamples, 20}, float32, 1).to(device)),
      labels_(argmax(inputs_(slice(), slice(0, 10)), -1)),
      key_(random::key(0).to(device)) {}

Tensor MlpTraining::step() {
  key_ = random::fold_in(key_, 1);
  const Tensor batch = random::permutation(key_, kExamples)[slice(0, 48)];
  const auto [value, gradient] = value_and_grad(loss)(weights_, inputs_[batch], labels_[batch]);
  weights_ =
      tree::map([](const Tensor& w, const Tensor& g) { return w - 0.1 * g; }, weights_, gradient);
  return value;
}

}  // namespace tendril::testing
