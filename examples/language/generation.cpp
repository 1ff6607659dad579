#include "generation.hpp"

#include <tendril/core.hpp>

#include "fail.hpp"

namespace language {

namespace {

td::Tensor draw(const td::Tensor& logits, const td::Tensor& key, double temperature) {
  // The largest becomes 0, so no temperature is low enough to overflow.
  return td::random::categorical(key, (logits - td::max(logits)).astype(td::float64) / temperature);
}

}  // namespace

void check_prompt(const Tokens& prompt, std::int64_t context) {
  if (prompt.empty()) {
    fail("the prompt is empty; to start a new document, give a token such as <|endoftext|>");
  }
  if (std::ssize(prompt) >= context) {
    fail("the prompt has ", prompt.size(), " tokens, but the model's context of ", context,
         " must hold it and a new token; shorten it");
  }
}

Token sample(const td::Tensor& logits, const td::Tensor& key, const GenerationOptions& options) {
  if (!td::isfinite(td::max(logits))) {
    fail(
        "the model's logits are not finite; its weights are damaged, or too large for its --dtype");
  }
  if (options.temperature == 0) {
    return td::argmax(logits).item<Token>();
  }
  if (options.top_k == 0 || options.top_k >= logits.size()) {
    return draw(logits, key, options.temperature).item<Token>();
  }
  const auto [likeliest, ids] = td::topk(logits, options.top_k);
  return ids[draw(likeliest, key, options.temperature)].item<Token>();
}

}  // namespace language
