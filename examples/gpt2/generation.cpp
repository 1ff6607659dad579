#include "generation.hpp"

#include <algorithm>

#include <tendril/core.hpp>
#include <tendril/state/split.hpp>

#include "fail.hpp"

namespace gpt2 {

namespace {

td::Tensor draw(const td::Tensor& logits, const td::Tensor& key, double temperature) {
  // The largest becomes 0, so no temperature is low enough to overflow.
  return td::random::categorical(key, (logits - td::max(logits)).astype(td::float64) / temperature);
}

}  // namespace

void check_prompt(const Model& model, const Tokens& prompt) {
  if (prompt.empty()) {
    fail("the prompt is empty; to start a new document, give <|endoftext|>");
  }
  if (std::ssize(prompt) >= model.context()) {
    fail("the prompt has ", prompt.size(), " tokens, but the model's context of ", model.context(),
         " must hold it and a new token; shorten it");
  }
}

Token sample(const td::Tensor& logits, const td::Tensor& key, const GenerationOptions& options) {
  if (options.temperature == 0) {
    return td::argmax(logits).item<Token>();
  }
  if (options.top_k == 0 || options.top_k >= logits.size()) {
    return draw(logits, key, options.temperature).item<Token>();
  }
  const auto [likeliest, ids] = td::topk(logits, options.top_k);
  return ids[draw(likeliest, key, options.temperature)].item<Token>();
}

Stop generate(const Model& model, const Tokens& prompt, const GenerationOptions& options,
              const std::function<void(Token)>& emit) {
  check_prompt(model, prompt);
  const std::int64_t count = std::min(options.tokens, model.context() - std::ssize(prompt));

  // A clone has modes and caches of its own, and copies no weight.
  Model decoder = td::clone(model);
  nn::eval(decoder);
  nn::start_decoding(decoder, {.max_length = std::ssize(prompt) + count});

  const td::Rngs rngs(options.seed);
  Tokens unseen = prompt;
  for (std::int64_t i = 0; i < count; ++i) {
    const td::Tensor last = decoder.features(td::tensor(unseen))[-1];
    const Token next = sample(decoder.tokens.attend(last), rngs.next(), options);
    if (next == options.end_of_text) {
      return Stop::end_of_text;
    }
    emit(next);
    unseen = {next};
  }
  return count < options.tokens ? Stop::context_is_full : Stop::enough_tokens;
}

}  // namespace gpt2
