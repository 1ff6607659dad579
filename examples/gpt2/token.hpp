#pragma once

#include <cstdint>
#include <vector>

namespace gpt2 {

/// A position in the vocabulary.
using Token = std::int64_t;
using Tokens = std::vector<Token>;

}  // namespace gpt2
