#include "tokenizer.hpp"

#include <functional>
#include <queue>
#include <sstream>
#include <unordered_map>

#include "json_file.hpp"
#include "words.hpp"

namespace gpt2 {

namespace {

constexpr std::string_view kEndOfText = "<|endoftext|>";

/// The files spell each byte as a visible character: its own in Latin-1 if that is visible, and
/// otherwise the next from U+0100 on.
std::unordered_map<std::string, char> bytes_by_spelling() {
  std::unordered_map<std::string, char> bytes;
  for (int byte = 0, spare = 0x100; byte < 256; ++byte) {
    const bool visible = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    const int code = visible ? byte : spare++;
    const std::string spelling = code < 0x80 ? std::string{static_cast<char>(code)}
                                             : std::string{static_cast<char>(0xC0 | code >> 6),
                                                           static_cast<char>(0x80 | (code & 0x3F))};
    bytes[spelling] = static_cast<char>(byte);
  }
  return bytes;
}

std::string unspell(const std::string& spelling, const std::filesystem::path& file) {
  static const std::unordered_map<std::string, char> table = bytes_by_spelling();
  std::string bytes;
  for (std::size_t at = 0; at < spelling.size();) {
    const std::size_t length = static_cast<unsigned char>(spelling[at]) < 0x80 ? 1 : 2;
    const auto found = table.find(spelling.substr(at, length));
    if (found == table.end()) {
      fail(file, ": '", spelling, "' is not a token of a byte-level vocabulary");
    }
    bytes += found->second;
    at += length;
  }
  return bytes;
}

std::vector<std::string> read_vocabulary(const std::filesystem::path& file) {
  const nlohmann::json json = read_json_object(file);
  std::vector<std::string> tokens(json.size());
  for (const auto& [spelling, id] : json.items()) {
    if (!id.is_number_unsigned() || id >= tokens.size() || !tokens[id.get<std::size_t>()].empty()) {
      fail(file, ": '", spelling, "' has the id ", id, ", but each token needs its own, from 0 to ",
           tokens.size() - 1);
    }
    tokens[id.get<std::size_t>()] = unspell(spelling, file);
  }
  return tokens;
}

}  // namespace

Tokenizer::Tokenizer(const std::filesystem::path& vocabulary, const std::filesystem::path& merges)
    : bytes_(read_vocabulary(vocabulary)) {
  std::unordered_map<std::string_view, Token> ids;
  for (Token token = 0; token < size(); ++token) {
    ids[bytes(token)] = token;
  }
  for (std::size_t byte = 0; byte < token_of_byte_.size(); ++byte) {
    const auto found = ids.find(std::string{static_cast<char>(byte)});
    if (found == ids.end()) {
      fail(vocabulary, " has no token for the byte ", byte, ", so it cannot spell every text");
    }
    token_of_byte_[byte] = found->second;
  }
  if (ids.contains(kEndOfText)) {
    end_of_text_ = ids.at(kEndOfText);
  }

  std::istringstream lines(read_text(merges));
  std::string line;
  for (std::size_t number = 1; std::getline(lines, line); ++number) {
    if (line.empty() || (number == 1 && line.starts_with("#version"))) {
      continue;
    }
    const auto id = [&](const std::string& spelling) {
      const auto found = ids.find(unspell(spelling, merges));
      if (found == ids.end()) {
        fail(merges, ": line ", number, " needs '", spelling, "', which is not in ", vocabulary);
      }
      return found->second;
    };
    std::istringstream fields(line);
    std::string left;
    std::string right;
    if (std::string extra; !(fields >> left >> right) || fields >> extra) {
      fail(merges, ": line ", number, " must be two tokens, but is '", line, "'");
    }
    merges_[{id(left), id(right)}] = {number, id(left + right)};
  }

  // With a part of its merges a model would still run, and quietly get worse.
  if (const std::int64_t needed = size() - 256 - (end_of_text_ ? 1 : 0);
      std::ssize(merges_) < needed) {
    fail(merges, " has ", merges_.size(), " merges, but ", vocabulary, " needs ", needed,
         "; it may have been cut short");
  }
}

Tokens Tokenizer::encode(std::string_view text) const {
  require_utf8(text, "the text");
  Tokens tokens;
  while (true) {
    const std::size_t end = end_of_text_ ? text.find(kEndOfText) : std::string_view::npos;
    for (const std::string_view word : split_into_words(text.substr(0, end))) {
      encode_word(word, tokens);
    }
    if (!end_of_text_ || end == std::string_view::npos) {
      return tokens;
    }
    tokens.push_back(*end_of_text_);
    text.remove_prefix(end + kEndOfText.size());
  }
}

/// Merges the pair of the lowest rank, leftmost first, until none is left. A list and a queue keep
/// that fast for a word of any length.
void Tokenizer::encode_word(std::string_view word, Tokens& tokens) const {
  struct Symbol {
    Token token;
    std::size_t previous;
    std::size_t next;
  };
  constexpr Token kMerged = -1;
  const std::size_t end = word.size();
  std::vector<Symbol> symbols(end);
  for (std::size_t i = 0; i < end; ++i) {
    symbols[i] = {token_of_byte_[static_cast<unsigned char>(word[i])], i > 0 ? i - 1 : end, i + 1};
  }

  const auto merge_at = [&](std::size_t i) -> const Merge* {
    if (i == end || symbols[i].next == end) {
      return nullptr;
    }
    const auto found = merges_.find({symbols[i].token, symbols[symbols[i].next].token});
    return found == merges_.end() ? nullptr : &found->second;
  };
  using RankAndPlace = std::pair<std::size_t, std::size_t>;
  std::priority_queue<RankAndPlace, std::vector<RankAndPlace>, std::greater<>> queue;
  const auto consider = [&](std::size_t i) {
    if (const Merge* merge = merge_at(i)) {
      queue.emplace(merge->rank, i);
    }
  };
  for (std::size_t i = 0; i < end; ++i) {
    consider(i);
  }

  while (!queue.empty()) {
    const auto [rank, i] = queue.top();
    queue.pop();
    const Merge* merge = merge_at(i);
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

}  // namespace gpt2
