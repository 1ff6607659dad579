#include "pattern.hpp"

#include <array>
#include <new>
#include <string>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <pcre2.h>

#include "fail.hpp"

namespace language {

namespace {

using Match = std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)>;

PCRE2_SPTR bytes_of(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

std::string message_of(int code) {
  std::array<char, 256> message{};
  pcre2_get_error_message(code, reinterpret_cast<PCRE2_UCHAR*>(message.data()), message.size());
  return message.data();
}

}  // namespace

Pattern::Pattern(std::string_view expression) {
  // PCRE2's own \s has U+180E, which tokenizers do not take for white space.
  const std::string spelled = absl::StrReplaceAll(
      std::string(expression),
      {{R"(\\)", R"(\\)"}, {R"(\s)", R"(\p{White_Space})"}, {R"(\S)", R"(\P{White_Space})"}});
  int error = 0;
  PCRE2_SIZE offset = 0;
  code_ =
      std::shared_ptr<pcre2_code>(pcre2_compile(bytes_of(spelled), spelled.size(),
                                                PCRE2_UTF | PCRE2_UCP, &error, &offset, nullptr),
                                  pcre2_code_free);
  if (code_.get() == nullptr) {
    fail("PCRE2 cannot compile the tokenizer's pattern ", expression, ": ", message_of(error));
  }
}

Pattern Pattern::literal(std::string_view text) {
  std::string expression;
  for (const char byte : text) {
    if (absl::ascii_ispunct(static_cast<unsigned char>(byte))) {
      expression += '\\';
    }
    expression += byte;
  }
  return Pattern(expression);
}

std::vector<std::string_view> Pattern::split(std::string_view text) const {
  const Match match(pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  if (!match) {
    throw std::bad_alloc();
  }
  std::vector<std::string_view> pieces;
  std::size_t done = 0;
  const auto cut_at = [&](std::size_t end) {
    if (end > done) {
      pieces.push_back(text.substr(done, end - done));
      done = end;
    }
  };
  while (done < text.size()) {
    // A check of the rest of the text at each piece would take quadratic time.
    const int result =
        pcre2_match(static_cast<const pcre2_code*>(code_.get()), bytes_of(text), text.size(), done,
                    PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY, match.get(), nullptr);
    if (result == PCRE2_ERROR_NOMATCH) {
      cut_at(text.size());
    } else if (result < 0) {
      fail("PCRE2 cannot split the text: ", message_of(result));
    } else {
      cut_at(pcre2_get_ovector_pointer(match.get())[0]);
      cut_at(pcre2_get_ovector_pointer(match.get())[1]);
    }
  }
  return pieces;
}

}  // namespace language
