#pragma once

// The index of a checkpoint that is split over several files, as Hugging Face's libraries write it:
// {"weight_map": {"head.weight": "model-00002-of-00002.safetensors", ...}, ...}

#include <map>
#include <string>

#include "io/input_file.hpp"

namespace tendril::io::detail {

/// For each name, the path of its shard from the folder of the index.
using ShardIndex = std::map<std::string, std::string>;

/// Throws FileError for a path that leaves that folder, since an index is usually downloaded.
ShardIndex read_shard_index(const InputFile& file);

}  // namespace tendril::io::detail
