#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

#include <tendril/nn/mode.hpp>
#include <tendril/ops/creation.hpp>
#include <tendril/state/rngs.hpp>
#include <tendril/state/split.hpp>

#include "model.hpp"
#include "token.hpp"

namespace language {

struct GenerationOptions {
  /// The most tokens to add.
  std::int64_t tokens = 50;
  /// Divides the logits. With 0 the likeliest token is taken.
  double temperature = 0.8;
  /// Only this many of the likeliest tokens can be drawn. With 0 all can.
  std::int64_t top_k = 40;
  std::uint64_t seed = 0;
  /// Drawing one of these ends the text; it is not emitted.
  Tokens end_of_text{};
};

enum class Stop { enough_tokens, end_of_text, context_is_full };

/// Throws unless the prompt has a token, and leaves room in the context for another.
void check_prompt(const Tokens& prompt, std::int64_t context);

/// Draws a token from logits [vocabulary]. Throws if one is NaN or +inf.
Token sample(const td::Tensor& logits, const td::Tensor& key, const GenerationOptions& options);

/// Continues the prompt, and calls `emit` with each new token. The model is on the default device,
/// and is left as it was.
template <LanguageModel Model>
Stop generate(const Model& model, const Tokens& prompt, const GenerationOptions& options,
              const std::function<void(Token)>& emit) {
  check_prompt(prompt, model.context());
  const std::int64_t count = std::min(options.tokens, model.context() - std::ssize(prompt));

  // A clone has modes and caches of its own, and copies no weight.
  Model decoder = td::clone(model);
  td::nn::eval(decoder);
  decoder.start_decoding(std::ssize(prompt) + count);

  const td::Rngs rngs(options.seed);
  Tokens unseen = prompt;
  for (std::int64_t i = 0; i < count; ++i) {
    const td::Tensor last = decoder.features(td::tensor(unseen))[-1];
    const Token next = sample(decoder.logits(last), rngs.next(), options);
    if (std::ranges::count(options.end_of_text, next) > 0) {
      return Stop::end_of_text;
    }
    emit(next);
    unseen = {next};
  }
  return count < options.tokens ? Stop::context_is_full : Stop::enough_tokens;
}

}  // namespace language
