// The GPT-2 example at the sizes of GPT-2 small, with random weights.

#include <cstddef>
#include <cstdint>

#include <tendril/ops/random.hpp>

#include "gpt2/model.hpp"
#include "language/fine_tuning.hpp"
#include "language/generation.hpp"
#include "work.hpp"
#include "workload.hpp"

namespace td = tendril;

namespace {

constexpr gpt2::Config kSmall;
constexpr std::int64_t kBlockWeights =
    kSmall.layers * kSmall.features * (4 * kSmall.features + 2 * kSmall.hidden);
constexpr std::int64_t kWeights = kBlockWeights + kSmall.vocabulary * kSmall.features;

/// Forward with dropout, backward, clipping and AdamW.
void train(benchmark::State& state, std::int64_t batch, std::int64_t length) {
  gpt2::Model model = gpt2::make_model(kSmall, td::Rngs(0));
  td::optim::AdamW optimizer = language::make_optimizer(model, {});
  const td::Tensor windows =
      td::random::randint(td::random::key(1), {batch, length + 1}, 0, kSmall.vocabulary);
  report(state, {.flops = flops_of(3 * kWeights * batch * length)});
  measure(state, [&] { return language::train_step(model, optimizer, windows); });
}

/// Reads a prompt, and draws each new token from the likeliest 40.
void generate(benchmark::State& state, std::size_t prompt_length, std::int64_t tokens) {
  const gpt2::Model model = gpt2::make_model(kSmall, td::Rngs(0));
  const language::Tokens prompt =
      td::random::randint(td::random::key(1), {prompt_length}, 0, kSmall.vocabulary)
          .to_vector<language::Token>();
  report(state, {.flops = flops_of(kBlockWeights * std::ssize(prompt)),
                 .bytes = kWeights * sizeof(float),
                 .passes = static_cast<double>(tokens)});
  measure(state, [&] {
    return language::generate(model, prompt, {.tokens = tokens, .top_k = 40},
                              [](language::Token) {});
  });
}

WORKLOAD(gpt2_step, train, 2, 128);
WORKLOAD(gpt2_generate, generate, 8, 32);
WORKLOAD(gpt2_prompt, generate, 512, 1);

}  // namespace
