// Llama and its relatives from their published files: continues a prompt, and fine-tunes with LoRA.
// The model is in model.cpp, and what it shares with GPT-2 is in ../language.

#include <cstdint>
#include <exception>
#include <iostream>
#include <optional>
#include <string>
#include <utility>

#include <absl/flags/flag.h>

#include <tendril/default_device.hpp>
#include <tendril/nn/lora.hpp>

#include "checkpoint.hpp"
#include "language/program.hpp"

ABSL_FLAG(std::string, dtype, "",
          "of the weights: float32, bfloat16, float16 or int8; by default the file's");
ABSL_FLAG(std::int64_t, rank, 8, "of the adapters that --train adds");

namespace llama {
namespace {

std::optional<td::DType> dtype_flag() {
  const std::string name = absl::GetFlag(FLAGS_dtype);
  for (const td::DType dtype : {td::float32, td::bfloat16, td::float16, td::int8}) {
    if (name == td::to_string(dtype)) {
      return dtype;
    }
  }
  if (!name.empty()) {
    language::fail("--dtype is '", name, "', but must be float32, bfloat16, float16 or int8");
  }
  return std::nullopt;
}

void run(const language::Options& options) {
  const td::DefaultDevice device(options.device);
  Checkpoint checkpoint = load_checkpoint(options.model, dtype_flag());
  if (!options.train.empty()) {
    const std::int64_t rank = absl::GetFlag(FLAGS_rank);
    nn::add_lora(checkpoint.model.model.layers, td::Rngs(options.tuning.seed),
                 {.rank = rank, .alpha = 2 * static_cast<double>(rank)});
  }
  language::run(std::move(checkpoint), options);
}

}  // namespace
}  // namespace llama

int main(int argc, char** argv) {
  try {
    llama::run(language::parse_options(
        argc, argv,
        "continues a prompt with a model of the Llama family, or fine-tunes it on a text\n"
        "  llama --model FOLDER --prompt TEXT --dtype int8\n"
        "  llama --model FOLDER --train FILE --save FOLDER"));
  } catch (const std::exception& error) {
    std::cerr << "llama: " << error.what() << '\n';
    return 1;
  }
}
