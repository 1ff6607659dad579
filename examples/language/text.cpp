#include "text.hpp"

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstring>
#include <fstream>
#include <iterator>
#include <utility>

#include <absl/strings/str_replace.h>

#include "fail.hpp"

namespace language {

namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::string_view kReplacement = "\xEF\xBF\xBD";

struct Sequence {
  enum class Kind { character, unfinished, invalid };

  Kind kind;
  std::size_t length;
};

/// The longest start of `bytes` that a character could have, and at least one byte.
Sequence first_sequence(std::string_view bytes) {
  const auto lead = static_cast<unsigned char>(bytes.front());
  if (lead < 0x80) {
    return {Sequence::Kind::character, 1};
  }
  if (lead < 0xC2 || lead > 0xF4) {
    return {Sequence::Kind::invalid, 1};
  }
  const std::size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  // The second byte's range rules out overlong forms, surrogates and all beyond U+10FFFF.
  int low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  int high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  for (std::size_t i = 1; i < length; ++i, low = 0x80, high = 0xBF) {
    if (i == bytes.size()) {
      return {Sequence::Kind::unfinished, i};
    }
    if (const int byte = static_cast<unsigned char>(bytes[i]); byte < low || byte > high) {
      return {Sequence::Kind::invalid, i};
    }
  }
  return {Sequence::Kind::character, length};
}

}  // namespace

void require_utf8(std::string_view text, std::string_view name) {
  for (std::size_t at = 0; at < text.size();) {
    const auto [kind, length] = first_sequence(text.substr(at));
    if (kind != Sequence::Kind::character) {
      fail(name, " is not UTF-8: line ", 1 + std::ranges::count(text.substr(0, at), '\n'),
           " has the byte 0x", std::hex, int{static_cast<unsigned char>(text[at])},
           "; convert it, as with iconv -f WINDOWS-1252 -t UTF-8");
    }
    at += length;
  }
}

std::string read_text(const std::filesystem::path& file) {
  std::ifstream stream(file, std::ios::binary);
  if (!stream) {
    fail("cannot read ", file, ": ", std::strerror(errno));
  }
  if (std::filesystem::is_directory(file)) {
    fail(file, " is a folder, not a file of text");
  }
  std::string text(std::istreambuf_iterator<char>(stream), {});
  // UTF-16 without a mark can be valid UTF-8, but for its null bytes.
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF") ||
      text.find('\0') != std::string::npos) {
    fail(file, " is UTF-16 or binary data, but must be UTF-8 text; see iconv -f UTF-16 -t UTF-8");
  }
  if (text.starts_with(kByteOrderMark)) {
    text.erase(0, kByteOrderMark.size());
  }
  absl::StrReplaceAll({{"\r\n", "\n"}}, &text);
  std::ranges::replace(text, '\r', '\n');
  require_utf8(text, '"' + file.string() + '"');
  return text;
}

std::string Utf8Stream::add(std::string_view bytes) {
  pending_ += bytes;
  std::string text;
  std::string_view rest = pending_;
  while (!rest.empty()) {
    const auto [kind, length] = first_sequence(rest);
    if (kind == Sequence::Kind::unfinished) {
      break;
    }
    text += kind == Sequence::Kind::character ? rest.substr(0, length) : kReplacement;
    rest.remove_prefix(length);
  }
  pending_.erase(0, pending_.size() - rest.size());
  return text;
}

std::string Utf8Stream::finish() {
  return std::string(std::exchange(pending_, {}).empty() ? "" : kReplacement);
}

}  // namespace language
