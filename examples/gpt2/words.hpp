#pragma once

#include <string_view>
#include <vector>

namespace gpt2 {

/// Cuts text as GPT-2 does before it merges bytes: into contractions, white space, and runs of
/// letters, digits or other signs, each with the space before it. The text must be valid UTF-8.
std::vector<std::string_view> split_into_words(std::string_view text);

}  // namespace gpt2
