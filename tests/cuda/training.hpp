#pragma once

#include <vector>

#include <tendril/tensor.hpp>

namespace tendril::testing {

/// A small perceptron with relu and cross-entropy, and data that it can learn, all on one device.
class MlpTraining {
 public:
  explicit MlpTraining(Device device);

  /// Draws a batch, takes the gradient and updates the weights. Gives the loss before that.
  Tensor step();

 private:
  std::vector<Tensor> weights_;
  Tensor inputs_;
  Tensor labels_;
  Tensor key_;
};

}  // namespace tendril::testing
