#pragma once

// Each function throws if a file is damaged, or describes a tokenizer of a kind that is not
// implemented.

#include <filesystem>

#include "tokenizer.hpp"

namespace language {

/// From the vocab.json and the merges.txt of GPT-2.
Tokenizer read_tokenizer(const std::filesystem::path& vocabulary,
                         const std::filesystem::path& merges);

/// From a tokenizer.json with byte-level tokens, as Llama 3 has, or with SentencePiece's, as
/// Llama 2.
Tokenizer read_tokenizer(const std::filesystem::path& file);

}  // namespace language
