// GPT-2 small with one projection for queries, keys and values, fused attention, a cache that is
// allocated once, and the fused AdamW, which also applies the clipping.

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <torch/autograd.h>
#include <torch/types.h>
#include <torch/utils.h>

#include "workload.hpp"

namespace {

using torch::Tensor;
using Tensors = std::vector<Tensor>;

constexpr std::int64_t kVocabulary = 50257;
constexpr std::int64_t kFeatures = 768;
constexpr std::int64_t kHeads = 12;
constexpr std::size_t kLayers = 12;

/// The weight is [out, in], as in torch.nn.Linear.
struct Linear {
  Linear(std::int64_t in, std::int64_t out)
      : weight(torch::randn({out, in}) * 0.02), bias(torch::zeros({out})) {}

  Tensor operator()(const Tensor& x) const { return torch::linear(x, weight, bias); }

  Tensor weight;
  Tensor bias;
};

struct Norm {
  Tensor operator()(const Tensor& x) const {
    return torch::layer_norm(x, {kFeatures}, scale, bias);
  }

  Tensor scale = torch::ones({kFeatures});
  Tensor bias = torch::zeros({kFeatures});
};

struct Block {
  /// Without a cache it trains. With one, `x` is a whole prompt or else one token at `start`.
  Tensor operator()(Tensor x, std::int64_t start) const {
    const bool training = !cache.defined();
    const std::int64_t length = x.size(1);
    const Tensor qkv =
        project(first(x)).view({x.size(0), length, 3, kHeads, -1}).permute({2, 0, 3, 1, 4});
    Tensors parts = qkv.unbind();
    if (!training) {
      cache.narrow(3, start, length).copy_(qkv.narrow(0, 1, 2));
      parts[1] = cache[0].narrow(2, 0, start + length);
      parts[2] = cache[1].narrow(2, 0, start + length);
    }
    const Tensor attended =
        torch::scaled_dot_product_attention(parts[0], parts[1], parts[2], {}, 0, length > 1);
    x = x + torch::dropout(out(attended.transpose(1, 2).flatten(2)), 0.1, training);
    return x + torch::dropout(narrow(torch::gelu(widen(second(x)), "tanh")), 0.1, training);
  }

  Norm first;
  Linear project{kFeatures, 3 * kFeatures};
  Linear out{kFeatures, kFeatures};
  Norm second;
  Linear widen{kFeatures, 4 * kFeatures};
  Linear narrow{4 * kFeatures, kFeatures};
  /// [2, batch, heads, length, width].
  Tensor cache;
};

struct Model {
  Tensor features(const Tensor& ids, std::int64_t start = 0) const {
    Tensor x = torch::embedding(tokens, ids) + positions.narrow(0, start, ids.size(1));
    x = torch::dropout(x, 0.1, !blocks[0].cache.defined());
    for (const Block& block : blocks) {
      x = block(x, start);
    }
    return norm(x);
  }

  Tensors parameters() const {
    Tensors all{tokens, positions, norm.scale, norm.bias};
    for (const Block& block : blocks) {
      all.insert(all.end(),
                 {block.first.scale, block.first.bias, block.second.scale, block.second.bias});
      for (const Linear* layer : {&block.project, &block.out, &block.widen, &block.narrow}) {
        all.insert(all.end(), {layer->weight, layer->bias});
      }
    }
    return all;
  }

  Tensor tokens = torch::randn({kVocabulary, kFeatures}) * 0.02;
  Tensor positions = torch::randn({1024, kFeatures}) * 0.02;
  std::array<Block, kLayers> blocks;
  Norm norm;
};

void train(benchmark::State& state, std::int64_t batch, std::int64_t length) {
  const Model model;
  Tensors parameters = model.parameters();
  Tensors first;
  Tensors second;
  for (Tensor& parameter : parameters) {
    first.push_back(torch::zeros_like(parameter));
    second.push_back(torch::zeros_like(parameter));
    parameter.requires_grad_();
  }
  const Tensors steps(parameters.size(), torch::zeros({}));
  const Tensor windows = torch::randint(kVocabulary, {batch, length + 1}, torch::kInt64);
  measure(state, [&] {
    const Tensor logits = torch::linear(model.features(windows.narrow(1, 0, length)), model.tokens);
    Tensor loss =
        torch::cross_entropy_loss(logits.flatten(0, 1), windows.narrow(1, 1, length).flatten());
    const Tensors gradients = torch::autograd::grad({loss}, parameters);
    const torch::NoGradGuard no_grad;
    const Tensor divisor = torch::stack(torch::_foreach_norm(gradients)).norm().clamp_min(1);
    steps[0].add_(1);
    torch::_fused_adamw_(parameters, gradients, first, second, {}, steps, 1e-4, 0.9, 0.999, 0.01,
                         1e-8, false, false, divisor);
    return loss;
  });
}

void generate(benchmark::State& state, std::int64_t prompt_length, std::int64_t tokens) {
  const c10::InferenceMode inference;
  Model model;
  const Tensor prompt = torch::randint(kVocabulary, {1, prompt_length}, torch::kInt64);
  measure(state, [&] {
    for (Block& block : model.blocks) {
      block.cache = torch::empty({2, 1, kHeads, prompt_length + tokens, kFeatures / kHeads});
    }
    Tensor unseen = prompt;
    for (std::int64_t i = 0, start = 0; i < tokens; ++i) {
      const Tensor last = model.features(unseen, start).select(1, -1);
      start += unseen.size(1);
      const auto [likeliest, ids] = torch::linear(last, model.tokens).topk(40);
      unseen = ids.gather(1, (likeliest / 0.8).softmax(-1).multinomial(1));
    }
    return unseen;
  });
}

WORKLOAD(gpt2_step, train, 2, 128);
WORKLOAD(gpt2_generate, generate, 8, 32);
WORKLOAD(gpt2_prompt, generate, 512, 1);

}  // namespace
