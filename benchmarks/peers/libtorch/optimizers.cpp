// Adam through the fused kernel behind Python's `fused=True`, which is quicker than the
// `torch::optim::Adam` of C++.

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include <torch/autograd.h>
#include <torch/types.h>
#include <torch/utils.h>

#include "workload.hpp"

namespace {

using torch::Tensor;
using Tensors = std::vector<Tensor>;

class FusedAdam {
 public:
  explicit FusedAdam(Tensors parameters)
      : parameters_(std::move(parameters)), steps_(parameters_.size(), torch::zeros({})) {
    for (const Tensor& parameter : parameters_) {
      first_.push_back(torch::zeros_like(parameter));
      second_.push_back(torch::zeros_like(parameter));
    }
  }

  void update(const Tensors& gradients) {
    const torch::NoGradGuard no_grad;
    // One count stands for all.
    steps_[0].add_(1);
    at::_fused_adam_(parameters_, gradients, first_, second_, {}, steps_, 1e-3, 0.9, 0.999, 0, 1e-8,
                     false, false);
  }

 private:
  Tensors parameters_;
  Tensors first_;
  Tensors second_;
  Tensors steps_;
};

void adam_update(benchmark::State& state, std::int64_t size, torch::Dtype dtype = torch::kFloat32) {
  const c10::InferenceMode inference;
  FusedAdam adam({torch::randn({size}, dtype)});
  const Tensors gradients{torch::randn({size}, dtype)};
  measure(state, [&] {
    adam.update(gradients);
    return 0;
  });
}

WORKLOAD(adam_update_16m, adam_update, 1 << 24);
WORKLOAD(adam_update_odd, adam_update, 100'003);
WORKLOAD(adam_update_f64, adam_update, 1'000'003, torch::kFloat64);

void adam_step(benchmark::State& state, const std::vector<std::int64_t>& widths, int batch) {
  Tensors mlp;
  for (std::size_t i = 0; i + 1 < widths.size(); ++i) {
    mlp.push_back(torch::randn({widths[i], widths[i + 1]}) / std::sqrt(widths[i]));
    mlp.push_back(torch::zeros({widths[i + 1]}));
  }
  for (Tensor& parameter : mlp) {
    parameter.requires_grad_();
  }
  FusedAdam adam(mlp);
  const Tensor inputs = torch::randn({batch, widths.front()});
  const Tensor targets = torch::randn({batch, widths.back()});
  measure(state, [&] {
    Tensor x = inputs;
    for (std::size_t i = 0; i < mlp.size(); i += 2) {
      x = torch::addmm(mlp[i + 1], x, mlp[i]);
      if (i + 2 < mlp.size()) {
        x.tanh_();
      }
    }
    Tensor loss = torch::mse_loss(x, targets);
    adam.update(torch::autograd::grad({loss}, mlp));
    return loss;
  });
}

WORKLOAD(tiny_mlp_adam, adam_step, {16, 32, 32, 1}, 32);
// libtorch has no other way to take this step.
WORKLOAD(tiny_mlp_adam_jit, adam_step, {16, 32, 32, 1}, 32);

}  // namespace
