#pragma once

#include <filesystem>

#include "model.hpp"
#include "tokenizer.hpp"

namespace language {

/// What a published folder holds.
template <LanguageModel Model>
struct Checkpoint {
  std::filesystem::path folder;
  Tokenizer tokenizer;
  Tokens end_of_text;
  Model model;
};

}  // namespace language
