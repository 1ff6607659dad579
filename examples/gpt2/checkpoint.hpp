#pragma once

// A model's folder, as transformers reads and writes it.

#include <filesystem>
#include <map>
#include <string>

#include "language/checkpoint.hpp"
#include "model.hpp"

namespace gpt2 {

using Checkpoint = language::Checkpoint<Model>;

/// Reads config.json, vocab.json, merges.txt and model.safetensors. The model is float32, on the
/// default device and in eval mode. Throws if a file is missing or does not fit the others.
Checkpoint load_checkpoint(const std::filesystem::path& folder);

/// The weights under their published names and in their published layout.
std::map<std::string, td::Tensor> published_weights(const Model& model);

/// Writes the weights, and copies of the other files.
void save_checkpoint(const Checkpoint& checkpoint, const std::filesystem::path& folder);

}  // namespace gpt2
