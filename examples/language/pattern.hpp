#pragma once

#include <memory>
#include <string_view>
#include <vector>

namespace language {

/// A regular expression over Unicode text.
class Pattern {
 public:
  /// Throws if PCRE2 cannot compile it.
  explicit Pattern(std::string_view expression);

  /// Matches just this text.
  static Pattern literal(std::string_view text);

  /// Cuts the text, which must be UTF-8, into the matches and what lies between them.
  std::vector<std::string_view> split(std::string_view text) const;

 private:
  std::shared_ptr<void> code_;
};

}  // namespace language
