#pragma once

#include "io/input_file.hpp"

namespace tendril::io::detail {

enum class Format { kNpy, kNpz, kSafetensors, kShardIndex };

/// Goes by a file's first bytes. Throws FileError for any other, and says what it seems to be.
Format format_of(const InputFile& file);

[[noreturn]] void fail_on_pickle();

}  // namespace tendril::io::detail
