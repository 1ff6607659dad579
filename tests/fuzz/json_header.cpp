// A .safetensors header is refused, or else is read the same after it is written again.

#include "io/json_header.hpp"

#include <cstdint>
#include <cstdlib>
#include <string_view>

#include <tendril/io/file.hpp>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace tendril::io::detail;
  // Without the length in front, so that whole files serve as seeds.
  std::string_view text(reinterpret_cast<const char*>(data), size);
  text.remove_prefix(size < 8 ? size : 8);
  text = text.substr(0, text.rfind("}}") == std::string_view::npos ? size : text.rfind("}}") + 2);

  JsonHeader header;
  try {
    header = parse_json_header(text);
  } catch (const tendril::FileError&) {
    return 0;
  }
  const JsonHeader again = parse_json_header(format_json_header(header));
  if (again.entries.size() != header.entries.size() || again.metadata != header.metadata ||
      parse_json_metadata(format_json_metadata(header.metadata)) != header.metadata) {
    std::abort();
  }
  return 0;
}
