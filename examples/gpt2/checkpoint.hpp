#pragma once

// A model's folder, as transformers reads and writes it.

#include <filesystem>
#include <map>
#include <string>

#include "model.hpp"
#include "tokenizer.hpp"

namespace gpt2 {

struct Checkpoint {
  std::filesystem::path folder;
  Tokenizer tokenizer;
  Model model;
};

/// Reads config.json, vocab.json, merges.txt and model.safetensors. The model is float32, on the
/// default device and in eval mode. Throws if a file is missing or does not fit the others.
Checkpoint load_checkpoint(const std::filesystem::path& folder);

/// The weights under their published names and in their published layout.
std::map<std::string, td::Tensor> published_weights(const Model& model);

/// Whether saving there would replace a file.
bool holds_checkpoint_files(const std::filesystem::path& folder);

/// Makes the folder if need be. Throws unless it can be written to.
void prepare_folder(const std::filesystem::path& folder);

/// Writes the weights, and copies of the other three files.
void save_checkpoint(const Checkpoint& checkpoint, const std::filesystem::path& folder);

}  // namespace gpt2
