#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "model.hpp"
#include "token.hpp"

namespace gpt2 {

struct GenerationOptions {
  /// The most tokens to add.
  std::int64_t tokens = 50;
  /// Divides the logits. With 0 the likeliest token is taken.
  double temperature = 0.8;
  /// Only this many of the likeliest tokens can be drawn. With 0 all can.
  std::int64_t top_k = 40;
  std::uint64_t seed = 0;
  /// Drawing this token ends the text; it is not emitted.
  std::optional<Token> end_of_text{};
};

enum class Stop { enough_tokens, end_of_text, context_is_full };

/// Throws unless the prompt has a token, and leaves room in the context for another.
void check_prompt(const Model& model, const Tokens& prompt);

/// Draws a token from logits [vocabulary].
Token sample(const td::Tensor& logits, const td::Tensor& key, const GenerationOptions& options);

/// Continues the prompt, and calls `emit` with each new token. The model is on the default device,
/// and is left as it was.
Stop generate(const Model& model, const Tokens& prompt, const GenerationOptions& options,
              const std::function<void(Token)>& emit);

}  // namespace gpt2
