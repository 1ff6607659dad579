// GPT-2 from its published files: continues a prompt, and fine-tunes on a text. The model is in
// model.cpp, and what it shares with Llama is in ../language.

#include <exception>
#include <iostream>

#include <tendril/default_device.hpp>

#include "checkpoint.hpp"
#include "language/program.hpp"

int main(int argc, char** argv) {
  try {
    const language::Options options =
        language::parse_options(argc, argv,
                                "continues a prompt with GPT-2, or fine-tunes it on a text\n"
                                "  gpt2 --model FOLDER --prompt TEXT\n"
                                "  gpt2 --model FOLDER --train FILE --save FOLDER");
    const tendril::DefaultDevice device(options.device);
    language::run(gpt2::load_checkpoint(options.model), options);
  } catch (const std::exception& error) {
    std::cerr << "gpt2: " << error.what() << '\n';
    return 1;
  }
}
