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
  // One read gives both answers, since each read waits for a GPU.
  const auto checked = [&](const td::Tensor& choice) {
    const auto token = td::where(td::isfinite(td::max(logits)), choice, -1).item<std::int64_t>();
    if (token < 0) {
      fail(
          "the model's logits are not finite; its weights are damaged, or too large for its "
          "--dtype");
    }
    return static_cast<Token>(token);
  };
  if (options.temperature == 0) {
    return checked(td::argmax(logits));
  }
  if (options.top_k == 0 || options.top_k >= logits.size()) {
    return checked(draw(logits, key, options.temperature));
  }
  const auto [likeliest, ids] = td::topk(logits, options.top_k);
  return checked(ids[draw(likeliest, key, options.temperature)]);
}

}  // namespace language
