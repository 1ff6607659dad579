#pragma once

#include <optional>
#include <vector>

#include <tendril/tendril.hpp>

namespace tendril::testing {

struct Layer {
  Tensor w;
  Tensor b;
};

struct Net {
  std::vector<Layer> layers;
  std::optional<Tensor> gain;
  int depth;
};

inline Tensor sample(int seed, const Shape& shape) {
  return random::normal(random::key(seed), shape, float64);
}

/// Three inputs, four hidden units, two outputs.
inline Net small_net() {
  return {
      {{sample(1, {3, 4}), sample(2, {4})}, {sample(3, {4, 2}), sample(4, {2})}}, tensor(0.5), 2};
}

inline Tensor predict(const Net& net, Tensor x) {
  for (const Layer& layer : net.layers) {
    x = tanh(matmul(x, layer.w) + layer.b);
  }
  return net.gain ? x * *net.gain : x;
}

inline Tensor net_loss(const Net& net, const Tensor& x, const Tensor& y) {
  return sum(square(predict(net, x) - y));
}

}  // namespace tendril::testing
