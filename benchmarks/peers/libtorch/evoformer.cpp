// A training step of one Evoformer block, with scaled_dot_product_attention and the fused Adam.

#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include <torch/autograd.h>
#include <torch/types.h>

#include "workload.hpp"

namespace {

using torch::Tensor;

constexpr std::int64_t kWidth = 32;

/// Makes each parameter at its first use, and finds it by its turn afterwards.
class Block {
 public:
  std::pair<Tensor, Tensor> operator()(Tensor m, Tensor z, const Tensor& msa_mask,
                                       const Tensor& pair_mask) {
    next_ = 0;
    const Tensor bias = pair_bias(norm(z), 8);
    m = m + dropout(attention(norm(m), 8, msa_mask, bias), 0.15);
    m = m + attention(norm(m.transpose(0, 1)), 8, msa_mask.t(), {}).transpose(0, 1);
    m = m + transition(m);
    z = z + outer_product_mean(m, msa_mask);
    z = z + dropout(triangle_multiplication(z, pair_mask, /*outgoing=*/true), 0.25);
    z = z + dropout(triangle_multiplication(z, pair_mask, /*outgoing=*/false), 0.25);
    z = z + dropout(triangle_attention(z, pair_mask), 0.25);
    z = z + dropout(triangle_attention(z.transpose(0, 1), pair_mask.t()), 0.25).transpose(0, 1);
    return {m, z + transition(z)};
  }

  const std::vector<Tensor>& params() const { return params_; }

 private:
  Tensor param(torch::IntArrayRef shape, double mean, double deviation) {
    if (next_ == params_.size()) {
      params_.push_back((mean + deviation * torch::randn(shape)).requires_grad_());
    }
    return params_[next_++];
  }

  Tensor linear(const Tensor& x, std::int64_t size, bool bias = true) {
    const Tensor weight = param({size, x.size(-1)}, 0, 1 / std::sqrt(x.size(-1)));
    return torch::linear(x, weight, bias ? param({size}, 0, 0) : Tensor());
  }

  Tensor norm(const Tensor& x) {
    const Tensor scale = param({x.size(-1)}, 1, 0);
    return torch::layer_norm(x, {x.size(-1)}, scale, param({x.size(-1)}, 0, 0));
  }

  static Tensor dropout(const Tensor& x, double rate) {
    return x * torch::dropout(torch::ones({1, x.size(1), x.size(2)}), rate, /*train=*/true);
  }

  Tensor pair_bias(const Tensor& z, std::int64_t heads) {
    return linear(z, heads, false).permute({2, 0, 1}).contiguous();
  }

  Tensor attention(const Tensor& x, std::int64_t heads, const Tensor& mask, const Tensor& bias) {
    const auto project = [&] {
      return linear(x, heads * kWidth, false).unflatten(-1, {heads, kWidth}).transpose(1, 2);
    };
    const Tensor q = project();
    const Tensor k = project();
    const Tensor v = project();
    const Tensor hiding = ((mask - 1) * 1e9).contiguous().unsqueeze(1).unsqueeze(1);
    const Tensor attended =
        torch::scaled_dot_product_attention(q, k, v, bias.defined() ? hiding + bias : hiding);
    const Tensor gate = linear(x, heads * kWidth).sigmoid();
    return linear(gate * attended.transpose(1, 2).flatten(-2), x.size(-1));
  }

  Tensor transition(const Tensor& x) {
    return linear(linear(norm(x), 4 * x.size(-1)).relu(), x.size(-1));
  }

  Tensor outer_product_mean(const Tensor& m, const Tensor& mask) {
    const Tensor x = norm(m);
    const Tensor a = linear(x, 32) * mask.unsqueeze(-1);
    const Tensor b = linear(x, 32) * mask.unsqueeze(-1);
    const Tensor total = linear(torch::einsum("sic,sjd->ijcd", {a, b}).flatten(-2), 128);
    return total / (1e-3 + mask.t().matmul(mask)).unsqueeze(-1);
  }

  Tensor triangle_multiplication(const Tensor& z, const Tensor& mask, bool outgoing) {
    const Tensor x = norm(z);
    const auto factor = [&] {
      const Tensor gate = linear(x, 128).sigmoid();
      return (gate * linear(x, 128) * mask.unsqueeze(-1)).permute({2, 0, 1}).contiguous();
    };
    const Tensor a = factor();
    const Tensor b = factor();
    const Tensor product = outgoing ? a.bmm(b.mT()) : a.mT().bmm(b);
    const Tensor update = linear(norm(product.permute({1, 2, 0})), 128);
    return update * linear(x, 128).sigmoid();
  }

  Tensor triangle_attention(const Tensor& z, const Tensor& mask) {
    const Tensor x = norm(z);
    return attention(x, 4, mask, pair_bias(x, 4));
  }

  std::vector<Tensor> params_;
  std::size_t next_ = 0;
};

void block_step(benchmark::State& state, std::int64_t sequences, std::int64_t residues) {
  const Tensor m = torch::randn({sequences, residues, 256});
  const Tensor z = torch::randn({residues, residues, 128});
  const Tensor msa_mask = (torch::rand({sequences, residues}) < 0.9).to(torch::kFloat32);
  const Tensor pair_mask = (torch::rand({residues, residues}) < 0.9).to(torch::kFloat32);
  Block block;
  const Tensor count = torch::zeros({});
  std::vector<Tensor> first;
  std::vector<Tensor> second;

  measure(state, [&] {
    const auto [msa, pair] = block(m, z, msa_mask, pair_mask);
    const Tensor loss = msa.square().mean() + pair.square().mean();
    std::vector<Tensor> grads = torch::autograd::grad({loss}, block.params());
    const torch::NoGradGuard no_grad;
    for (std::size_t i = 0; i < grads.size(); ++i) {
      grads[i] = grads[i].contiguous();
      if (i == first.size()) {
        first.push_back(torch::zeros_like(grads[i]));
        second.push_back(torch::zeros_like(grads[i]));
      }
    }
    const std::vector<Tensor> counts(grads.size(), count.add_(1));
    torch::_fused_adam_(block.params(), grads, first, second, {}, counts, 1e-4, 0.9, 0.999, 0, 1e-8,
                        /*amsgrad=*/false, /*maximize=*/false);
    return loss.detach();
  });
}

WORKLOAD(evoformer_block, block_step, 64, 96);
WORKLOAD(evoformer_block_jit, block_step, 64, 96);
WORKLOAD(evoformer_block_odd, block_step, 19, 43);

}  // namespace
