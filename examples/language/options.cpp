#include "options.hpp"

#include <cmath>
#include <cstdint>

#include <absl/flags/flag.h>

#include "command_line.hpp"
#include "fail.hpp"
#include "folder.hpp"
#include "text.hpp"

namespace {

/// Tells an empty prompt from none.
struct OptionalText {
  std::optional<std::string> text;

  friend bool AbslParseFlag(absl::string_view given, OptionalText* flag, std::string* /*error*/) {
    flag->text = std::string(given);
    return true;
  }
  friend std::string AbslUnparseFlag(const OptionalText& flag) { return flag.text.value_or(""); }
};

constexpr language::TuningOptions kTuning;

}  // namespace

ABSL_FLAG(std::string, model, "", "the folder of the model's published files");
ABSL_FLAG(std::uint64_t, seed, 0, "decides the sampling, the examples and dropout");

ABSL_FLAG(OptionalText, prompt, {}, "the text to continue");
ABSL_FLAG(std::string, prompt_file, "", "a file with that text; its last line end is left out");
ABSL_FLAG(std::int64_t, tokens, language::GenerationOptions().tokens,
          "the most tokens to generate");
ABSL_FLAG(double, temperature, language::GenerationOptions().temperature,
          "0 always takes the likeliest token");
ABSL_FLAG(std::int64_t, top_k, language::GenerationOptions().top_k,
          "how many tokens to draw from; 0 for all");
ABSL_FLAG(bool, ids, false, "print the prompt's token ids instead of continuing it");
ABSL_FLAG(std::string, logits, "", "write the prompt's logits to this .npy file instead");

ABSL_FLAG(std::string, train, "", "a file of UTF-8 text to fine-tune on, before any prompt");
ABSL_FLAG(std::int64_t, steps, kTuning.steps, "how many updates to make");
ABSL_FLAG(std::int64_t, batch_size, kTuning.batch_size, "examples per step");
ABSL_FLAG(std::int64_t, length, kTuning.length,
          "tokens per example, and per window of --perplexity");
ABSL_FLAG(double, learning_rate, kTuning.learning_rate, "the peak, after a warm-up");
ABSL_FLAG(std::string, save, "", "a folder for the fine-tuned model, which --model can then name");
ABSL_FLAG(bool, overwrite, false, "let --save replace a model");
ABSL_FLAG(std::string, perplexity, "", "a file of UTF-8 text whose perplexity to print");

namespace language {

namespace {

template <class T>
T not_negative(const absl::Flag<T>& flag, const char* name) {
  const T value = absl::GetFlag(flag);
  if (value < 0 || !std::isfinite(value)) {
    fail("--", name, " must be finite and not negative, but is ", value);
  }
  return value;
}

template <class T>
T positive(const absl::Flag<T>& flag, const char* name) {
  if (absl::GetFlag(flag) <= 0) {
    fail("--", name, " must be positive, but is ", absl::GetFlag(flag));
  }
  return not_negative(flag, name);
}

std::optional<std::string> prompt() {
  std::optional<std::string> given = absl::GetFlag(FLAGS_prompt).text;
  const std::string file = absl::GetFlag(FLAGS_prompt_file);
  if (file.empty()) {
    require_utf8(given.value_or(""), "the prompt");
    return given;
  }
  if (given) {
    fail("give --prompt or --prompt_file, not both");
  }
  std::string text = read_text(file);
  if (text.ends_with('\n')) {
    text.pop_back();
  }
  return text;
}

void check_together(const Options& options) {
  if (options.model.empty()) {
    fail("name the model's folder with --model; see --help");
  }
  if (!options.prompt && (options.print_ids || !options.logits.empty())) {
    fail("--ids and --logits need a --prompt");
  }
  if (!options.prompt && options.train.empty() && options.perplexity.empty()) {
    fail("give a --prompt to continue, a text to --train on, or one to find the --perplexity of");
  }
  if (!options.save.empty() && options.train.empty()) {
    fail("--save needs a text to --train on");
  }
  if (!options.save.empty() && !absl::GetFlag(FLAGS_overwrite) &&
      holds_checkpoint_files(options.save)) {
    fail(options.save, " holds a model's files; --save to another folder, or pass --overwrite");
  }
}

}  // namespace

Options parse_options(int argc, char** argv, const std::string& usage) {
  const tendril::Device device = parse_command_line(argc, argv, usage);
  Options options{.model = absl::GetFlag(FLAGS_model),
                  .device = device,
                  .train = absl::GetFlag(FLAGS_train),
                  .tuning = {.steps = positive(FLAGS_steps, "steps"),
                             .batch_size = positive(FLAGS_batch_size, "batch_size"),
                             .length = positive(FLAGS_length, "length"),
                             .learning_rate = positive(FLAGS_learning_rate, "learning_rate"),
                             .seed = absl::GetFlag(FLAGS_seed)},
                  .save = absl::GetFlag(FLAGS_save),
                  .perplexity = absl::GetFlag(FLAGS_perplexity),
                  .prompt = prompt(),
                  .generation = {.tokens = positive(FLAGS_tokens, "tokens"),
                                 .temperature = not_negative(FLAGS_temperature, "temperature"),
                                 .top_k = not_negative(FLAGS_top_k, "top_k"),
                                 .seed = absl::GetFlag(FLAGS_seed)},
                  .print_ids = absl::GetFlag(FLAGS_ids),
                  .logits = absl::GetFlag(FLAGS_logits)};
  check_together(options);
  return options;
}

}  // namespace language
