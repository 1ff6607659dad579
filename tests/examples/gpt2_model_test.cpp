#include <cmath>
#include <limits>
#include <stdexcept>
#include <vector>

#include <tendril/core.hpp>

#include "support/catch.hpp"
#include "support/expect.hpp"
#include "tiny_gpt2.hpp"

namespace gpt2 {

using td::testing::check_throws;
using td::testing::expect_close;

namespace {

Model tiny_model() { return load_checkpoint(tiny::folder()).model; }

void ignore_token(Token /*token*/) {}
void ignore_loss(std::int64_t /*step*/, double /*loss*/) {}

}  // namespace

TEST_CASE("GPT-2 gives the logits of transformers, with and without its cache") {
  Model model = tiny_model();
  const td::Tensor prompt = tiny::answer("prompt");
  expect_close(model(prompt), tiny::answer("logits"), 1e-5);

  nn::start_decoding(model, {.max_length = 6});
  expect_close(td::concat({model(prompt[td::slice(0, 3)]), model(prompt[td::slice(3, 4)]),
                           model(prompt[td::slice(4, 6)])}),
               tiny::answer("logits"), 1e-5);
}

TEST_CASE("Greedy generation gives the tokens of transformers, and leaves the model as it was") {
  Model model = tiny_model();
  nn::train(model);
  const auto expected = tiny::answer("greedy").to_vector<Token>();
  CHECK(tiny::generated(model, {.temperature = 0}) == expected);
  CHECK(tiny::generated(model, {.temperature = 5, .top_k = 1}) == expected);
  CHECK(tiny::generated(model, {.temperature = 1e-300, .top_k = 0}) == expected);
  CHECK(model.dropout.training);
  CHECK(!model.blocks[0].attention.cache.keys.has_value());
}

TEST_CASE("Generation says why it stopped") {
  const Model model = tiny_model();
  const auto stop = [&](const GenerationOptions& options) {
    return generate(model, tiny::prompt(), options, ignore_token);
  };
  CHECK(stop({.tokens = 26}) == Stop::enough_tokens);
  CHECK(stop({.tokens = 27}) == Stop::context_is_full);
  CHECK(stop({.tokens = std::numeric_limits<std::int64_t>::max()}) == Stop::context_is_full);

  const GenerationOptions ended{.temperature = 0,
                                .end_of_text = {tiny::answer("greedy")[0].item<Token>()}};
  CHECK(stop(ended) == Stop::end_of_text);
  CHECK(tiny::generated(model, ended).empty());
}

TEST_CASE("A seed decides the sampled text") {
  const Model model = tiny_model();
  CHECK(tiny::generated(model, {.seed = 1}) == tiny::generated(model, {.seed = 1}));
  CHECK(tiny::generated(model, {.seed = 1}) != tiny::generated(model, {.seed = 2}));
}

TEST_CASE("Tokens are drawn by their tempered probabilities, from the likeliest") {
  const td::Tensor logits = td::log(td::tensor({1.F, 3.F, 2.F}));
  const auto shares = [&](const GenerationOptions& options) {
    constexpr int kDraws = 3000;
    const td::Rngs rngs(0);
    std::vector<double> counts(3);
    for (int i = 0; i < kDraws; ++i) {
      ++counts.at(static_cast<std::size_t>(sample(logits, rngs.next(), options)));
    }
    return td::tensor(counts) / kDraws;
  };
  expect_close(shares({.temperature = 1, .top_k = 0}), td::tensor({1., 3., 2.}) / 6, 0.025);
  expect_close(shares({.temperature = 0.5, .top_k = 9}), td::tensor({1., 9., 4.}) / 14, 0.025);
  expect_close(shares({.temperature = 1, .top_k = 2}), td::tensor({0., 3., 2.}) / 5, 0.025);
}

TEST_CASE("No token is drawn from logits that are not finite") {
  const td::Tensor logits = td::tensor({1.F, GENERATE(NAN, INFINITY), 2.F});
  check_throws<std::runtime_error>(
      [&] { return sample(logits, td::random::key(0), {.temperature = 0}); }, {"not finite"});
}

TEST_CASE("A prompt that is empty or fills the context is refused") {
  const Model model = tiny_model();
  const auto with = [&](std::size_t length) {
    return generate(model, Tokens(length, 1), {}, ignore_token);
  };
  check_throws<std::runtime_error>([&] { return with(0); }, {"prompt is empty"});
  check_throws<std::runtime_error>([&] { return with(32); }, {"32 tokens", "context of 32"});
  CHECK(with(31) == Stop::context_is_full);
}

TEST_CASE("Training steps give the losses of transformers and PyTorch's AdamW") {
  Model model = tiny_model();
  td::optim::AdamW optimizer = make_optimizer(model, tiny::kTuning);
  for (const td::Tensor expected : tiny::answer("losses")) {
    expect_close(train_step(model, optimizer, tiny::answer("windows")), expected, 1e-5);
  }
}

TEST_CASE("Fine-tuning lowers the loss, and a seed decides its course") {
  const td::Tensor window = tiny::answer("windows")[0];
  const auto tuned = [&](std::uint64_t seed) {
    Model model = tiny_model();
    fine_tune(model, window.to_vector<Token>(),
              {.steps = 20, .length = 12, .learning_rate = 0.02, .seed = seed}, ignore_loss);
    nn::eval(model);
    return loss(model, window).item<double>();
  };
  const double after = tuned(0);
  CHECK(after < loss(tiny_model(), window).item<double>() / 2);
  CHECK(tuned(0) == after);
  // The text is one window, so only dropout can differ.
  CHECK(tuned(1) != after);
}

TEST_CASE("Fine-tuning refuses a short text, a long window and a loss that diverges") {
  const auto tune = [&](std::size_t tokens, const TuningOptions& options) {
    return [=] {
      Model model = tiny_model();
      fine_tune(model, Tokens(tokens, 1), options, ignore_loss);
    };
  };
  check_throws<std::runtime_error>(tune(0, {.length = 8}), {"has 0 tokens", "needs 9"});
  check_throws<std::runtime_error>(tune(8, {.length = 8}), {"has 8 tokens", "lower --length"});
  check_throws<std::runtime_error>(tune(99, {.length = 33}), {"is 33", "context is 32"});
  check_throws<std::runtime_error>(tune(99, {.length = 32, .learning_rate = 1e30}),
                                   {"lower --learning_rate"});
  check_throws<std::runtime_error>(tune(99, {.steps = 1, .length = 32, .learning_rate = 1e30}),
                                   {"lower --learning_rate"});
}

}  // namespace gpt2
