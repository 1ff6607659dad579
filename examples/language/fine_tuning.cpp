#include "fine_tuning.hpp"

#include "fail.hpp"

namespace language {

void check_windows(const Tokens& text, std::int64_t least, std::int64_t length,
                   std::int64_t context) {
  if (length > context) {
    fail("--length is ", length, ", but the model's context is ", context);
  }
  if (std::ssize(text) < least) {
    fail("the text has ", text.size(), " tokens, but needs ", least, "; give more text",
         least > 2 ? " or a lower --length" : "");
  }
}

double finite_loss(const td::Tensor& loss, std::int64_t step) {
  const auto value = loss.item<double>();
  if (!std::isfinite(value)) {
    fail("the loss is ", value, " at step ", step, "; try a lower --learning_rate");
  }
  return value;
}

td::optim::AdamWOptions optimizer_options(const TuningOptions& options, const td::Filter& trained) {
  return {.learning_rate = options.learning_rate,
          .schedule = td::optim::schedules::warmup_cosine({.warmup_steps = options.steps / 10,
                                                           .total_steps = options.steps,
                                                           .from = 0.1,
                                                           .to = 0.1}),
          .clip_norm = 1.0,
          .filter = trained,
          .decay_filter = [](const td::Candidate& weight) { return weight.value().ndim() > 1; }};
}

}  // namespace language
