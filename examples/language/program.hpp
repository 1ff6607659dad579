#pragma once

// What both programs do with a model. Results go to the standard output, and progress to the
// standard error.

#include <chrono>
#include <cstdint>
#include <iostream>

#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include <tendril/io/save.hpp>

#include "checkpoint.hpp"
#include "fail.hpp"
#include "folder.hpp"
#include "options.hpp"
#include "text.hpp"

namespace language {

using Clock = std::chrono::steady_clock;

inline double seconds_between(Clock::time_point start, Clock::time_point end) {
  return std::chrono::duration<double>(end - start).count();
}

template <LanguageModel Model>
void train(Checkpoint<Model>& checkpoint, const Options& options) {
  const Tokens text = checkpoint.tokenizer.encode(read_text(options.train));
  if (!options.save.empty()) {
    prepare_folder(options.save);
  }

  const TuningOptions& tuning = options.tuning;
  const Clock::time_point start = Clock::now();
  fine_tune(checkpoint.model, text, tuning, [&](std::int64_t step, double loss) {
    const auto tokens = static_cast<double>(step * tuning.batch_size * tuning.length);
    absl::FPrintF(stderr, "step %d/%d   loss %.4f   %.0f tokens/s\n", step, tuning.steps, loss,
                  tokens / seconds_between(start, Clock::now()));
  });
  td::nn::eval(checkpoint.model);

  if (!options.save.empty()) {
    save_checkpoint(checkpoint, options.save);
    std::cerr << "Saved in " << options.save << ".\n";
  }
}

template <LanguageModel Model>
void continue_prompt(const Checkpoint<Model>& checkpoint, const Tokens& prompt,
                     GenerationOptions options) {
  options.end_of_text = checkpoint.end_of_text;
  Utf8Stream text;
  std::int64_t count = 0;
  const Clock::time_point start = Clock::now();
  Clock::time_point first = start;
  const Stop stop = generate(checkpoint.model, prompt, options, [&](Token token) {
    first = ++count == 1 ? Clock::now() : first;
    std::cout << text.add(checkpoint.tokenizer.bytes(token)) << std::flush;
  });
  // Reading the prompt gives the first token, so the rate is that of the others.
  const double rate = count > 1
                          ? static_cast<double>(count - 1) / seconds_between(first, Clock::now())
                          : static_cast<double>(count) / seconds_between(start, Clock::now());
  std::cout << text.finish() << '\n' << std::flush;
  absl::FPrintF(stderr, "\n%d tokens, %.1f a second%s.\n", count, rate,
                stop == Stop::end_of_text       ? "; the model ended the text"
                : stop == Stop::context_is_full ? "; the model's context is full"
                                                : "");
  if (count > 0) {
    absl::FPrintF(stderr, "The prompt of %d took %.3f s.\n", prompt.size(),
                  seconds_between(start, first));
  }
}

/// Does what the options ask. The model's namespace has a `save_checkpoint(checkpoint, folder)`.
template <LanguageModel Model>
void run(Checkpoint<Model> checkpoint, const Options& options) {
  const Model& model = checkpoint.model;
  // Before the training, so that a bad prompt or text does not waste it.
  const Tokens prompt = checkpoint.tokenizer.encode(options.prompt.value_or(""));
  const bool generates = options.prompt && !options.print_ids && options.logits.empty();
  if (generates || !options.logits.empty()) {
    check_prompt(prompt, model.context());
  }
  const Tokens scored =
      checkpoint.tokenizer.encode(options.perplexity.empty() ? "" : read_text(options.perplexity));

  if (!options.train.empty()) {
    train(checkpoint, options);
  }
  if (!options.perplexity.empty()) {
    std::cout << absl::StrFormat("perplexity %.4f over %d tokens\n",
                                 perplexity(model, scored, options.tuning.length),
                                 scored.size() - 1);
  }
  if (options.print_ids) {
    std::cout << absl::StrJoin(prompt, " ") << '\n';
  }
  if (!options.logits.empty()) {
    td::io::save_npy(options.logits, model.logits(model.features(td::tensor(prompt))));
  }
  if (generates) {
    std::cout << options.prompt.value_or("") << std::flush;
    continue_prompt(checkpoint, prompt, options.generation);
  }
  if (!std::cout.flush()) {
    fail("cannot write to the standard output");
  }
}

}  // namespace language
