#include "tokenizer_files.hpp"

#include <algorithm>
#include <iterator>
#include <sstream>
#include <unordered_map>

#include <absl/strings/ascii.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_replace.h>

#include "settings.hpp"
#include "text.hpp"

namespace language {

namespace fs = std::filesystem;

namespace {

constexpr std::string_view kGpt2Words =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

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

/// Fills a tokenizer's tables from the spellings in its files.
class Tables {
 public:
  /// `vocabulary` maps spellings to ids. There are `more` tokens at most besides those.
  Tables(Tokenizer& tokenizer, const Json& vocabulary, std::size_t more, fs::path file)
      : tokenizer_(tokenizer),
        vocabulary_(vocabulary),
        file_(std::move(file)),
        most_(vocabulary.size() + more) {
    for (const auto& [spelling, id] : vocabulary.items()) {
      const std::string bytes = tokenizer.starts_from_characters
                                    ? absl::StrReplaceAll(spelling, {{"▁", " "}})
                                    : unspell(spelling, file_);
      tokenizer.vocabulary[bytes] = place(spelling, id, bytes);
    }
    for (std::size_t byte = 0; byte < tokenizer.token_of_byte.size(); ++byte) {
      const std::string bytes{static_cast<char>(byte)};
      const auto found = tokenizer.vocabulary.find(
          tokenizer.starts_from_characters ? absl::StrFormat("<0x%02X>", byte) : bytes);
      if (found != tokenizer.vocabulary.end()) {
        tokenizer.token_of_byte[byte] = found->second;
        tokenizer.token_bytes[static_cast<std::size_t>(found->second)] = bytes;
      }
    }
  }

  void add_token(const std::string& content, const Json& id) {
    const auto found = vocabulary_.find(content);
    tokenizer_.added[content] =
        found != vocabulary_.end() && *found == id ? id.get<Token>() : place(content, id, content);
  }

  /// `where` names the merge in messages.
  void add_merge(const std::string& left, const std::string& right, std::string_view where) {
    const auto id = [&](const std::string& spelling) {
      const auto found = vocabulary_.find(spelling);
      if (found == vocabulary_.end()) {
        fail(where, " needs '", spelling, "', which is not in the vocabulary of ", file_);
      }
      return found->get<Token>();
    };
    tokenizer_.merges[{id(left), id(right)}] = {merge_count_++, id(left + right)};
  }

  void add_merge(const std::string& line, std::string_view where) {
    const std::size_t space = line.find(' ');
    if (std::ranges::count(line, ' ') != 1) {
      fail(where, " must be two tokens, but is '", line, "'");
    }
    add_merge(line.substr(0, space), line.substr(space + 1), where);
  }

 private:
  Token place(const std::string& spelling, const Json& id, const std::string& bytes) {
    std::vector<std::string>& all = tokenizer_.token_bytes;
    if (!id.is_number_unsigned() || id >= most_ ||
        (id < all.size() && !all[id.get<std::size_t>()].empty())) {
      fail(file_, ": '", spelling, "' has the id ", id,
           ", but each token needs its own, from 0 to ", most_ - 1);
    }
    all.resize(std::max(all.size(), id.get<std::size_t>() + 1));
    all[id.get<std::size_t>()] = bytes;
    return id;
  }

  Tokenizer& tokenizer_;
  const Json& vocabulary_;
  fs::path file_;
  std::size_t most_;
  std::size_t merge_count_ = 0;
};

/// The stages of a section such as "normalizer", which may be one, or a Sequence of `list`.
std::vector<Settings> stages_of(const Settings& stage, const std::string& list) {
  if (stage["type"] != "Sequence") {
    return stage["type"].is_null() ? std::vector<Settings>() : std::vector{stage};
  }
  std::vector<Settings> stages;
  for (const Json& inner : stage.list(list)) {
    std::ranges::move(stages_of(stage.element(list, inner), list), std::back_inserter(stages));
  }
  return stages;
}

Cut read_normalizer(const Settings& stage) {
  if (stage.one_of("type", {"Prepend", "Replace"}) == "Prepend") {
    stage.one_of("prepend", {"▁"});
    return {.space = Cut::Space::always};
  }
  stage.section("pattern").one_of("Regex", {nullptr});
  stage.section("pattern").one_of("String", {" "});
  stage.one_of("content", {"▁"});
  return {};
}

Cut read_pre_tokenizer(const Settings& stage) {
  using enum Cut::Space;
  const Json type = stage.one_of("type", {"ByteLevel", "Digits", "Metaspace", "Split"});
  const auto pattern_if = [&](const char* name, std::string_view expression) {
    return stage.flag(name, true) ? std::optional(Pattern(expression)) : std::nullopt;
  };
  if (type == "ByteLevel") {
    return {stage.flag("add_prefix_space", true) ? unless_there : never,
            pattern_if("use_regex", kGpt2Words)};
  }
  if (type == "Digits") {
    return {never, Pattern(stage.flag("individual_digits", false) ? R"(\p{N})" : R"(\p{N}+)")};
  }
  if (type == "Metaspace") {
    stage.one_of("replacement", {"▁"});
    const Json scheme = stage.one_of("prepend_scheme", {"always", "first", "never"});
    const bool prepends = scheme != "never" && stage.flag("add_prefix_space", true);
    return {!prepends           ? never
            : scheme == "first" ? start_of_text
                                : unless_there,
            pattern_if("split", " [^ ]*")};
  }
  stage.one_of("behavior", {"Isolated"});
  const Settings pattern = stage.section("pattern");
  return {never, pattern["Regex"].is_null() ? Pattern::literal(pattern.text("String"))
                                            : Pattern(pattern.text("Regex"))};
}

void read_template(const Settings& stage, Tokenizer& tokenizer) {
  Tokens* side = &tokenizer.before;
  for (const Json& item : stage.list("single")) {
    const Settings part = stage.element("single", item);
    if (part["SpecialToken"].is_null()) {
      side = &tokenizer.after;
      continue;
    }
    const Settings special =
        stage.section("special_tokens").section(part.section("SpecialToken").text("id"));
    for (const Json& id : special.list("ids")) {
      if (!id.is_number_unsigned() || id >= tokenizer.size()) {
        special.refuse("ids", "there are ", tokenizer.size(), " tokens");
      }
      side->push_back(id);
    }
  }
}

void read_cuts(const Settings& settings, Tokenizer& tokenizer) {
  bool has_bytes = false;
  bool marks_spaces = false;
  for (const Settings& stage : stages_of(settings.section("normalizer"), "normalizers")) {
    tokenizer.cuts.push_back(read_normalizer(stage));
    marks_spaces = marks_spaces || stage["type"] == "Replace";
  }
  for (const Settings& stage : stages_of(settings.section("pre_tokenizer"), "pretokenizers")) {
    if (has_bytes) {
      stage.refuse("type", "this program implements no stage after ByteLevel");
    }
    tokenizer.cuts.push_back(read_pre_tokenizer(stage));
    has_bytes = stage["type"] == "ByteLevel";
    marks_spaces = marks_spaces || stage["type"] == "Metaspace";
  }
  if (has_bytes == marks_spaces) {
    settings.refuse("pre_tokenizer",
                    "this program needs either ByteLevel, or spaces spelled as U+2581");
  }
  tokenizer.starts_from_characters = marks_spaces;
}

}  // namespace

Tokenizer read_tokenizer(const fs::path& vocabulary, const fs::path& merges) {
  constexpr const char* kEndOfText = "<|endoftext|>";
  const Json spellings = read_json_object(vocabulary);
  Tokenizer tokenizer;
  tokenizer.cuts.push_back({.pattern = Pattern(kGpt2Words)});
  Tables tables(tokenizer, spellings, 0, vocabulary);
  if (const auto* lacking = std::ranges::find(tokenizer.token_of_byte, std::optional<Token>());
      lacking != tokenizer.token_of_byte.end()) {
    fail(vocabulary, " has no token for the byte ", lacking - tokenizer.token_of_byte.begin(),
         ", so it cannot spell every text");
  }
  if (spellings.contains(kEndOfText)) {
    tables.add_token(kEndOfText, spellings[kEndOfText]);
  }

  std::istringstream lines(read_text(merges));
  std::string line;
  for (std::size_t number = 1; std::getline(lines, line); ++number) {
    absl::RemoveExtraAsciiWhitespace(&line);
    std::ranges::replace(line, '\t', ' ');
    if (!line.empty() && (number > 1 || !line.starts_with("#version"))) {
      tables.add_merge(line, absl::StrFormat("\"%s\": line %d", merges.string(), number));
    }
  }

  // With a part of its merges a model would still run, and quietly get worse.
  if (const std::int64_t needed = tokenizer.size() - 256 - std::ssize(tokenizer.added);
      std::ssize(tokenizer.merges) < needed) {
    fail(merges, " has ", tokenizer.merges.size(), " merges, but ", vocabulary, " needs ", needed,
         "; it may have been cut short");
  }
  return tokenizer;
}

Tokenizer read_tokenizer(const fs::path& file) {
  const Json json = read_json_object(file);
  const Settings settings(file, json);
  const Settings model = settings.section("model");
  model.one_of("type", {"BPE"});
  model.one_of("dropout", {0});
  model.one_of("continuing_subword_prefix", {""});
  model.one_of("end_of_word_suffix", {""});
  if (!model["vocab"].is_object()) {
    model.refuse("vocab", "must map tokens to ids");
  }

  Tokenizer tokenizer;
  read_cuts(settings, tokenizer);
  tokenizer.prefers_whole_words = model.flag("ignore_merges", false);
  Tables tables(tokenizer, model["vocab"], settings.list("added_tokens").size(), file);
  if (tokenizer.starts_from_characters && !model.flag("byte_fallback", false)) {
    tokenizer.token_of_byte = {};
  }
  for (const Json& entry : settings.list("added_tokens")) {
    const Settings token = settings.element("added_tokens", entry);
    for (const char* name : {"single_word", "lstrip", "rstrip"}) {
      token.one_of(name, {false});
    }
    if (!stages_of(settings.section("normalizer"), "normalizers").empty()) {
      token.one_of("normalized", {false});
    }
    if (token.text("content").empty()) {
      token.refuse("content", "a token needs some text");
    }
    tables.add_token(token.text("content"), token["id"]);
  }
  const std::string where = absl::StrFormat("\"%s\": a merge", file.string());
  for (const Json& merge : model.list("merges")) {
    if (merge.is_array() && merge.size() == 2 && merge[0].is_string() && merge[1].is_string()) {
      tables.add_merge(merge[0], merge[1], where);
    } else {
      tables.add_merge(merge.is_string() ? merge.get<std::string>() : merge.dump(), where);
    }
  }
  for (const Settings& stage : stages_of(settings.section("post_processor"), "processors")) {
    if (stage.one_of("type", {"ByteLevel", "TemplateProcessing"}) != "ByteLevel") {
      read_template(stage, tokenizer);
    }
  }
  return tokenizer;
}

}  // namespace language
