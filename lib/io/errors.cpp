#include "io/errors.hpp"

#include <cerrno>
#include <system_error>

#include <absl/strings/escaping.h>

namespace tendril::io {

FilePath::FilePath(const char* text) {
  if (text == nullptr) {
    detail::fail<ValueError>("io: the path of a file is a null pointer");
  }
  text_ = text;
}

std::string detail::quote(std::string_view text) {
  constexpr std::size_t kMaxBytes = 512;
  const std::string shown(text.substr(0, kMaxBytes));
  return '"' + absl::Utf8SafeCHexEscape(shown) + (text.size() > kMaxBytes ? "...\"" : "\"");
}

void detail::fail_with_errno(std::string_view action) {
  const int code = errno;
  fail<FileError>("cannot ", action, ": ", std::generic_category().message(code));
}

std::string detail::about(std::string_view op, const FilePath& path) {
  return concatenate(op, ": ", quote(path.string()), ": ");
}

}  // namespace tendril::io
