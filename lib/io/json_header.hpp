#pragma once

// The header of a .safetensors file, and the metadata of a .npz file, which is spelled the same.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <tendril/io/file.hpp>
#include <tendril/shape.hpp>

namespace tendril::io::detail {

/// The limit of the safetensors library.
inline constexpr std::uint64_t kMaxJsonBytes = 100'000'000;

inline constexpr std::string_view kMetadataKey = "__metadata__";

struct JsonHeader {
  struct Entry {
    std::string name;
    std::string dtype;
    Shape shape;
    /// In bytes from the end of the header.
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
  };

  std::vector<Entry> entries;
  Metadata metadata;
};

/// Checks the form of the text and that no name is repeated, but not what the entries claim.
JsonHeader parse_json_header(std::string_view text);
Metadata parse_json_metadata(std::string_view text);

/// These require UTF-8, and throw FileError for a result beyond the limit.
std::string format_json_header(const JsonHeader& header);
std::string format_json_metadata(const Metadata& metadata);

bool is_utf8(const std::string& text);

/// Throws FileError beyond the limit.
void check_json_size(std::uint64_t bytes);

}  // namespace tendril::io::detail
