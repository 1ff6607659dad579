#include <tendril/core.hpp>

#include "examples/tiny_gpt2.hpp"
#include "support/catch.hpp"
#include "support/expect.hpp"

namespace gpt2 {

TEST_CASE("GPT-2 generates on the GPU what it does on the CPU, with no fallback") {
  const GenerationOptions sampling{.tokens = 3, .top_k = GENERATE(0, 5)};
  const Tokens sampled = tiny::generated(load_checkpoint(tiny::folder()).model, sampling);
  const auto greedy = tiny::answer("greedy")[td::slice(0, 3)].to_vector<Token>();

  const td::DefaultDevice device(td::cuda());
  const td::metrics::CounterWatch watch;
  const Model model = load_checkpoint(tiny::folder()).model;
  CHECK(tiny::generated(model, {.tokens = 3, .temperature = 0}) == greedy);
  CHECK(tiny::generated(model, sampling) == sampled);
  watch.expect_changed("cuda::matmul");
  watch.expect_unchanged("fallback::*");
}

TEST_CASE("GPT-2 is fine-tuned on the GPU as on the CPU, with dropout and no fallback") {
  const auto text = tiny::answer("windows").to_vector<Token>();
  const auto losses_on = [&](td::Device where) {
    const td::DefaultDevice device(where);
    Model model = load_checkpoint(tiny::folder()).model;
    std::vector<double> losses;
    fine_tune(model, text, {.steps = 2, .batch_size = 2, .length = 5, .learning_rate = 0.01},
              [&](std::int64_t /*step*/, double loss) { losses.push_back(loss); });
    return losses;
  };
  const td::metrics::CounterWatch watch;
  const std::vector<double> losses = losses_on(td::cuda());
  watch.expect_changed("cuda::matmul");
  watch.expect_unchanged("fallback::*");
  td::testing::expect_values(td::tensor(losses), {2}, losses_on(td::cpu), 1e-4);
}

}  // namespace gpt2
