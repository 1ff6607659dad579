#include "words.hpp"

#include <array>
#include <memory>
#include <new>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "fail.hpp"

namespace gpt2 {

namespace {

// White space is spelled out, because PCRE2's \s has U+180E and the reference's has not.
constexpr std::string_view kPattern = R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+)"
                                      R"(| ?[^\t-\r\x85\p{Z}\p{L}\p{N}]+)"
                                      R"(|[\t-\r\x85\p{Z}]+(?![^\t-\r\x85\p{Z}]))"
                                      R"(|[\t-\r\x85\p{Z}])";

using Pattern = std::unique_ptr<pcre2_code, void (*)(pcre2_code*)>;
using Match = std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)>;

PCRE2_SPTR bytes_of(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

[[noreturn]] void fail_with_code(int code) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(code, message.data(), message.size());
  fail("PCRE2 cannot split the text: ", message.data());
}

Pattern compile() {
  int code = 0;
  PCRE2_SIZE offset = 0;
  Pattern pattern(pcre2_compile(bytes_of(kPattern), kPattern.size(), PCRE2_UTF | PCRE2_ANCHORED,
                                &code, &offset, nullptr),
                  pcre2_code_free);
  if (!pattern) {
    fail_with_code(code);
  }
  return pattern;
}

}  // namespace

std::vector<std::string_view> split_into_words(std::string_view text) {
  static const Pattern pattern = compile();
  const Match match(pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  if (!match) {
    throw std::bad_alloc();
  }

  std::vector<std::string_view> words;
  while (!text.empty()) {
    // A check of the rest of the text at each word would take quadratic time.
    const int code = pcre2_match(pattern.get(), bytes_of(text), text.size(), 0, PCRE2_NO_UTF_CHECK,
                                 match.get(), nullptr);
    if (code < 0) {
      fail_with_code(code);
    }
    words.push_back(text.substr(0, pcre2_get_ovector_pointer(match.get())[1]));
    text.remove_prefix(words.back().size());
  }
  return words;
}

}  // namespace gpt2
