// A .npy header is refused, or else fits its file and is read the same after it is written again.

#include "io/npy_header.hpp"

#include <cstdint>
#include <cstdlib>
#include <string_view>

#include <tendril/io/file.hpp>

namespace {

using tendril::io::detail::NpyHeader;

NpyHeader parse(std::string_view bytes, std::uint64_t size) {
  return tendril::io::detail::read_npy_header(size, [&](void* to, std::size_t count) {
    if (bytes.copy(static_cast<char*>(to), count) != count) {
      std::abort();
    }
    bytes.remove_prefix(count);
  });
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  NpyHeader header;
  try {
    header = parse({reinterpret_cast<const char*>(data), size}, size);
  } catch (const tendril::FileError&) {
    return 0;
  }
  const std::string text =
      tendril::io::detail::format_npy_header(header.array.dtype, header.array.shape);
  const NpyHeader again = parse(text, text.size() + header.end - header.begin);
  if (header.end > size || again.array.dtype != header.array.dtype ||
      again.array.shape != header.array.shape) {
    std::abort();
  }
  return 0;
}
