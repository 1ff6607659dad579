#pragma once

#include <cstdint>
#include <vector>

namespace language {

/// A position in the vocabulary.
using Token = std::int64_t;
using Tokens = std::vector<Token>;

}  // namespace language
