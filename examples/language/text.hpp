#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace language {

/// Throws, with the line and the byte, unless `text` is UTF-8. `name` starts the message.
void require_utf8(std::string_view text, std::string_view name);

/// The UTF-8 text of a file or a pipe, without a byte order mark and with "\n" at line ends.
std::string read_text(const std::filesystem::path& file);

/// Makes UTF-8 of bytes that come in pieces, since a token can end inside a character. What is
/// not UTF-8 becomes U+FFFD.
class Utf8Stream {
 public:
  /// The characters that are now whole.
  std::string add(std::string_view bytes);

  /// What stands for an unfinished character, if there is one.
  std::string finish();

 private:
  std::string pending_;
};

}  // namespace language
