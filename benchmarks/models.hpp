#pragma once

// The functions that are timed both eagerly and under jit.

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <tendril/core.hpp>

#include "random_input.hpp"
#include "work.hpp"

namespace td = tendril;

inline td::Tensor swing(td::Tensor q, td::Tensor p) {
  for (int step = 0; step < 100; ++step) {
    p -= 0.01 * td::sin(q);
    q += 0.01 * p;
  }
  return td::sum(q * q);
}

/// Each step reads or writes eight vectors, and so does its gradient.
inline Work swing_work(const td::Tensor& q) { return {.bytes = 8 * bytes_of(q), .passes = 200}; }

struct Layer {
  td::Tensor w, b;
};

using Mlp = std::vector<Layer>;

inline Mlp make_mlp(const std::vector<std::int64_t>& widths) {
  Mlp mlp;
  for (std::size_t i = 0; i + 1 < widths.size(); ++i) {
    const td::Tensor w = random_input(static_cast<int>(i) + 2, {widths[i], widths[i + 1]});
    mlp.push_back({w / std::sqrt(widths[i]), td::zeros({widths[i + 1]})});
  }
  return mlp;
}

/// Each layer takes three products, but the first needs no gradient by its input.
inline Work gradient_work(const Mlp& mlp, std::int64_t batch) {
  std::int64_t weights = -mlp[0].w.size();
  for (const Layer& layer : mlp) {
    weights += 3 * layer.w.size();
  }
  return {.flops = flops_of(batch * weights), .bytes = bytes_of(mlp, mlp)};
}

template <class Activation>
td::Tensor predict(const Mlp& mlp, td::Tensor x, Activation activation) {
  for (std::size_t i = 0; i + 1 < mlp.size(); ++i) {
    x = activation(td::matmul(x, mlp[i].w) + mlp[i].b);
  }
  return td::matmul(x, mlp.back().w) + mlp.back().b;
}

inline td::Tensor squared_error(const Mlp& mlp, const td::Tensor& x, const td::Tensor& y) {
  return td::mean(td::square(predict(mlp, x, td::tanh) - y));
}

inline td::Tensor cross_entropy(const Mlp& mlp, const td::Tensor& x, const td::Tensor& labels) {
  return td::mean(td::crossentropy(predict(mlp, x, td::relu), labels));
}
