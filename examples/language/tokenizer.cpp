#include "tokenizer.hpp"

#include <algorithm>
#include <functional>
#include <queue>
#include <set>
#include <span>

#include <absl/strings/str_replace.h>

#include "fail.hpp"
#include "text.hpp"

namespace language {

namespace {

/// The tokens of a word before any merge.
Tokens spelling_of(const Tokenizer& tokenizer, std::string_view word) {
  Tokens tokens;
  const auto add_bytes = [&](std::string_view bytes) {
    for (const char byte : bytes) {
      const std::optional<Token> token = tokenizer.token_of_byte[static_cast<unsigned char>(byte)];
      if (!token) {
        fail("the text has the byte 0x", std::hex, int{static_cast<unsigned char>(byte)},
             ", for which the model's vocabulary has no token; remove that character");
      }
      tokens.push_back(*token);
    }
  };
  if (!tokenizer.starts_from_characters) {
    add_bytes(word);
    return tokens;
  }
  static const Pattern any_character("(?s).");
  for (const std::string_view character : any_character.split(word)) {
    const auto found = tokenizer.vocabulary.find(std::string(character));
    found == tokenizer.vocabulary.end() ? add_bytes(character) : tokens.push_back(found->second);
  }
  return tokens;
}

/// Merges the pair of the lowest rank, leftmost first, until none is left. A list and a queue keep
/// that fast for a word of any length.
void add_merged(const Tokenizer& tokenizer, const Tokens& spelling, Tokens& tokens) {
  struct Symbol {
    Token token;
    std::size_t previous;
    std::size_t next;
  };
  constexpr Token kMerged = -1;
  const std::size_t end = spelling.size();
  std::vector<Symbol> symbols(end);
  for (std::size_t i = 0; i < end; ++i) {
    symbols[i] = {spelling[i], i > 0 ? i - 1 : end, i + 1};
  }

  const auto merge_at = [&](std::size_t i) -> const Tokenizer::Merge* {
    if (i == end || symbols[i].next == end) {
      return nullptr;
    }
    const auto found = tokenizer.merges.find({symbols[i].token, symbols[symbols[i].next].token});
    return found == tokenizer.merges.end() ? nullptr : &found->second;
  };
  using RankAndPlace = std::pair<std::size_t, std::size_t>;
  std::priority_queue<RankAndPlace, std::vector<RankAndPlace>, std::greater<>> queue;
  const auto consider = [&](std::size_t i) {
    if (const Tokenizer::Merge* merge = merge_at(i)) {
      queue.emplace(merge->rank, i);
    }
  };
  for (std::size_t i = 0; i < end; ++i) {
    consider(i);
  }

  while (!queue.empty()) {
    const auto [rank, i] = queue.top();
    queue.pop();
    const Tokenizer::Merge* merge = merge_at(i);
    if (merge == nullptr || merge->rank != rank) {
      continue;  // Another merge has taken one of the two.
    }
    Symbol& left = symbols[i];
    Symbol& right = symbols[left.next];
    left.token = merge->result;
    left.next = right.next;
    right.token = kMerged;
    if (left.next != end) {
      symbols[left.next].previous = i;
    }
    consider(left.previous);
    consider(i);
  }

  for (std::size_t i = 0; i != end; i = symbols[i].next) {
    tokens.push_back(symbols[i].token);
  }
}

/// Cuts a piece by each of `cuts` in turn, and adds the tokens of the words that result.
void add_words(const Tokenizer& tokenizer, std::string piece, bool starts_text,
               std::span<const Cut> cuts, Tokens& tokens) {
  if (cuts.empty()) {
    const auto whole = tokenizer.vocabulary.find(piece);
    if (tokenizer.prefers_whole_words && whole != tokenizer.vocabulary.end()) {
      tokens.push_back(whole->second);
    } else {
      add_merged(tokenizer, spelling_of(tokenizer, piece), tokens);
    }
    return;
  }
  const auto& [space, pattern] = cuts.front();
  const bool wants_space =
      space == Cut::Space::unless_there || (space == Cut::Space::start_of_text && starts_text);
  if (space == Cut::Space::always || (wants_space && !piece.starts_with(' '))) {
    piece.insert(piece.begin(), ' ');
  }
  for (const std::string_view part :
       pattern ? pattern->split(piece) : std::vector<std::string_view>{piece}) {
    add_words(tokenizer, std::string(part), std::exchange(starts_text, false), cuts.subspan(1),
              tokens);
  }
}

}  // namespace

Tokens Tokenizer::encode(std::string_view text) const {
  require_utf8(text, "the text");
  std::set<std::size_t, std::greater<>> lengths;
  for (const auto& [content, token] : added) {
    lengths.insert(content.size());
  }
  Tokens tokens = before;
  std::size_t done = 0;
  const auto add_words_up_to = [&](std::size_t end) {
    const std::string piece(text.substr(done, end - done));
    if (!piece.empty()) {
      add_words(*this, starts_from_characters ? absl::StrReplaceAll(piece, {{"▁", " "}}) : piece,
                done == 0, cuts, tokens);
    }
  };
  // Of the added tokens that start first, the longest.
  for (std::size_t at = 0; at < text.size(); at = std::max(at + 1, done)) {
    for (const std::size_t length : lengths) {
      if (const auto found = added.find(text.substr(at, length)); found != added.end()) {
        add_words_up_to(at);
        tokens.push_back(found->second);
        done = at + found->first.size();
        break;
      }
    }
  }
  add_words_up_to(text.size());
  tokens.insert(tokens.end(), after.begin(), after.end());
  return tokens;
}

std::string_view Tokenizer::bytes(Token token) const {
  return token < size() ? std::string_view(token_bytes[static_cast<std::size_t>(token)]) : "";
}

}  // namespace language
