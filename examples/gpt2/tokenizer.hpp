#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "token.hpp"

namespace gpt2 {

/// Byte-level byte-pair encoding.
class Tokenizer {
 public:
  /// Reads a vocab.json and a merges.txt. Throws if either is damaged, or they do not agree.
  Tokenizer(const std::filesystem::path& vocabulary, const std::filesystem::path& merges);

  /// "<|endoftext|>" in the text is one token. Throws unless the text is UTF-8.
  Tokens encode(std::string_view text) const;

  /// The bytes that a token stands for, which need not be whole characters.
  const std::string& bytes(Token token) const { return bytes_.at(static_cast<std::size_t>(token)); }

  std::int64_t size() const { return std::ssize(bytes_); }
  std::optional<Token> end_of_text() const { return end_of_text_; }

 private:
  struct Merge {
    std::size_t rank;
    Token result;
  };

  void encode_word(std::string_view word, Tokens& tokens) const;

  std::vector<std::string> bytes_;
  std::array<Token, 256> token_of_byte_{};
  std::map<std::pair<Token, Token>, Merge> merges_;
  std::optional<Token> end_of_text_;
};

}  // namespace gpt2
