// GPT-2 from its published files: continues a prompt, and fine-tunes on a text. The model is in
// model.cpp. Results go to the standard output, and progress to the standard error.

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <iostream>

#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include <tendril/default_device.hpp>
#include <tendril/io/save.hpp>
#include <tendril/ops/creation.hpp>

#include "checkpoint.hpp"
#include "fail.hpp"
#include "options.hpp"
#include "text.hpp"

namespace gpt2 {
namespace {

using Clock = std::chrono::steady_clock;

double per_second(std::int64_t count, Clock::time_point start) {
  return static_cast<double>(count) / std::chrono::duration<double>(Clock::now() - start).count();
}

void train(Checkpoint& checkpoint, const Options& options) {
  const Tokens text = checkpoint.tokenizer.encode(read_text(options.train));
  if (!options.save.empty()) {
    prepare_folder(options.save);
  }

  const TuningOptions& tuning = options.tuning;
  const Clock::time_point start = Clock::now();
  fine_tune(checkpoint.model, text, tuning, [&](std::int64_t step, double loss) {
    absl::FPrintF(stderr, "step %d/%d   loss %.4f   %.0f tokens/s\n", step, tuning.steps, loss,
                  per_second(step * tuning.batch_size * tuning.length, start));
  });
  nn::eval(checkpoint.model);

  if (!options.save.empty()) {
    save_checkpoint(checkpoint, options.save);
    std::cerr << "Saved in " << options.save << ".\n";
  }
}

void continue_prompt(const Checkpoint& checkpoint, const Tokens& prompt,
                     GenerationOptions options) {
  Utf8Stream text;
  const auto print = [&](Token token) {
    std::cout << text.add(checkpoint.tokenizer.bytes(token)) << std::flush;
  };
  for (const Token token : prompt) {
    print(token);
  }

  options.end_of_text = checkpoint.tokenizer.end_of_text();
  const Clock::time_point start = Clock::now();
  std::int64_t count = 0;
  const Stop stop = generate(checkpoint.model, prompt, options, [&](Token token) {
    print(token);
    ++count;
  });
  std::cout << text.finish() << '\n' << std::flush;
  absl::FPrintF(stderr, "\n%d tokens, %.1f a second%s.\n", count, per_second(count, start),
                stop == Stop::end_of_text       ? "; the model ended the text"
                : stop == Stop::context_is_full ? "; the model's context is full"
                                                : "");
}

void run(const Options& options) {
  const td::DefaultDevice device(options.device);
  Checkpoint checkpoint = load_checkpoint(options.model);

  // Before the training, so that a bad prompt does not waste it.
  const Tokens prompt = checkpoint.tokenizer.encode(options.prompt.value_or(""));
  const bool generates = options.prompt && !options.print_ids && options.logits.empty();
  if (generates || !options.logits.empty()) {
    check_prompt(checkpoint.model, prompt);
  }

  if (!options.train.empty()) {
    train(checkpoint, options);
  }
  if (options.print_ids) {
    std::cout << absl::StrJoin(prompt, " ") << '\n';
  }
  if (!options.logits.empty()) {
    td::io::save_npy(options.logits, checkpoint.model(td::tensor(prompt)));
  }
  if (generates) {
    continue_prompt(checkpoint, prompt, options.generation);
  }
  if (!std::cout.flush()) {
    fail("cannot write to the standard output");
  }
}

}  // namespace
}  // namespace gpt2

int main(int argc, char** argv) {
  try {
    gpt2::run(gpt2::parse_options(argc, argv));
  } catch (const std::exception& error) {
    std::cerr << "gpt2: " << error.what() << '\n';
    return 1;
  }
}
