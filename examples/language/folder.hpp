#pragma once

// A model's folder, as transformers reads and writes it.

#include <filesystem>
#include <initializer_list>
#include <string_view>

namespace language {

inline constexpr const char* kConfig = "config.json";
inline constexpr const char* kWeights = "model.safetensors";
/// Takes the place of kWeights where the weights are in several files.
inline constexpr const char* kWeightsIndex = "model.safetensors.index.json";

/// Throws, with the advice, unless it is a folder that has these files.
void require_files(const std::filesystem::path& folder, std::initializer_list<const char*> names,
                   std::string_view advice);

/// Whether saving there would replace a file.
bool holds_checkpoint_files(const std::filesystem::path& folder);

/// Makes the folder if need be. Throws unless it can be written to.
void prepare_folder(const std::filesystem::path& folder);

/// Puts a file in place of another, all at once.
void replace_file(const std::filesystem::path& file, std::string_view content);

/// Copies the settings and the tokenizer, and removes those of any other model that was there.
void copy_all_but_weights(const std::filesystem::path& from, const std::filesystem::path& to);

}  // namespace language
