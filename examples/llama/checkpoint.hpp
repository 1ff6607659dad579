#pragma once

#include <filesystem>
#include <optional>

#include "language/checkpoint.hpp"
#include "model.hpp"

namespace llama {

using Checkpoint = language::Checkpoint<Model>;

/// Reads config.json, tokenizer.json and the weights, onto the default device. `dtype` is that of
/// the matrices, and by default the file's; with int8 they are quantised, and the activations are
/// float32. Throws if a file is missing or does not fit the others.
Checkpoint load_checkpoint(const std::filesystem::path& folder,
                           std::optional<td::DType> dtype = {});

/// Writes a folder that transformers loads: the published weights in float32, with the adapters of
/// the blocks merged in, and copies of the other files.
void save_checkpoint(const Checkpoint& checkpoint, const std::filesystem::path& folder);

}  // namespace llama
