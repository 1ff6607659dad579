#pragma once

#include <string>
#include <string_view>

namespace tendril::detail::dist {

// A summary is the text by which ranks compare a call: its name on the first line, and then a line
// for each part of its tree.

/// Adds the line that says what is at `path`, such as "float32 (2, 3)".
void add_line(std::string& summary, std::string_view path, std::string_view content);

/// The same for static data, which has another way out when it differs.
void add_static_line(std::string& summary, std::string_view path, std::string_view value);

struct RankSummary {
  int rank;
  std::string text;
};

/// The first difference between two unequal summaries, and the way out.
std::string explain_difference(const RankSummary& a, const RankSummary& b);

}  // namespace tendril::detail::dist
