#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "pattern.hpp"
#include "token.hpp"

namespace language {

/// One stage of cutting a text into words. It is applied to each piece that the stage before gave.
struct Cut {
  /// Which pieces get a space before them. All but `always` skip a piece that starts with one.
  enum class Space { never, start_of_text, unless_there, always };

  Space space = Space::never;
  std::optional<Pattern> pattern{};
};

/// Byte-pair encoding, as tokenizer_files.hpp reads it.
struct Tokenizer {
  struct Merge {
    std::size_t rank;
    Token result;
  };

  /// Each of the added tokens in the text is one token. Throws unless the text is UTF-8, and the
  /// vocabulary can spell it.
  Tokens encode(std::string_view text) const;

  /// The bytes that a token stands for, which need not be whole characters. A model may have more
  /// tokens than its tokenizer, and those stand for nothing.
  std::string_view bytes(Token token) const;

  std::int64_t size() const { return std::ssize(token_bytes); }

  std::vector<std::string> token_bytes;
  /// The tokens that words are made of, by their bytes.
  std::unordered_map<std::string, Token> vocabulary;
  /// Tokens such as "<|endoftext|>", which are found before the text is cut.
  std::map<std::string, Token, std::less<>> added;
  std::array<std::optional<Token>, 256> token_of_byte{};
  std::map<std::pair<Token, Token>, Merge> merges;

  std::vector<Cut> cuts;
  /// As in SentencePiece: merging starts from characters, bytes stand in only for those that the
  /// vocabulary lacks, and U+2581 is a space.
  bool starts_from_characters = false;
  /// A word that is in the vocabulary is one token, even if no merges lead to it.
  bool prefers_whole_words = false;
  /// What goes around the tokens of every text.
  Tokens before;
  Tokens after;
};

}  // namespace language
