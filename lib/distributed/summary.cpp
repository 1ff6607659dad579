#include "distributed/summary.hpp"

#include <algorithm>
#include <optional>
#include <set>
#include <vector>

#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>

#include "base/fail.hpp"

namespace tendril::detail::dist {
namespace {

constexpr std::string_view kStatic = "the static value ";

/// Without the tab and the line end that separate the parts of a summary.
std::string escaped(std::string_view text) {
  return text.find_first_of("\t\n") == std::string_view::npos
             ? std::string(text)
             : absl::Utf8SafeCEscape({text.data(), text.size()});
}

/// A path and what is there.
using Line = std::pair<std::string, std::string>;
using Lines = std::vector<Line>;

Lines lines_of(const std::string& summary) {
  const std::vector<std::string> texts = absl::StrSplit(summary, '\n');
  Lines lines;
  for (std::size_t i = 1; i < texts.size(); ++i) {
    const std::size_t tab = texts[i].find('\t');
    lines.emplace_back(texts[i].substr(0, tab), texts[i].substr(tab + 1));
  }
  return lines;
}

Lines without(Lines lines, const Lines& others) {
  const std::set<Line> known(others.begin(), others.end());
  std::erase_if(lines, [&](const Line& line) { return known.contains(line); });
  return lines;
}

std::string content_at(const Lines& lines, const std::string& path) {
  const auto found = std::ranges::find(lines, path, &Line::first);
  return found != lines.end() ? found->second : "nothing";
}

std::string explain_order(int a, const Lines& in_a, int b, const Lines& in_b) {
  const auto [of_a, of_b] = std::ranges::mismatch(in_a, in_b);
  return concatenate("the ranks' trees are in different orders: rank ", a, " has ",
                     of_a != in_a.end() ? of_a->first : "nothing", " where rank ", b, " has ",
                     of_b != in_b.end() ? of_b->first : "nothing", "; build them alike");
}

std::string explain_trees(int a, const Lines& in_a, int b, const Lines& in_b) {
  const Lines only_a = without(in_a, in_b);
  const Lines only_b = without(in_b, in_a);
  if (only_a.empty() && only_b.empty()) {
    return explain_order(a, in_a, b, in_b);
  }
  const auto& [path, content] = only_a.empty() ? only_b[0] : only_a[0];
  return concatenate(
      "the ranks' trees differ", path.empty() ? "" : " at ", path, ": rank ", a, " has ",
      content_at(only_a, path), ", and rank ", b, " has ", content_at(only_b, path),
      content.starts_with(kStatic) ? "; only tensors are sent, so make it a Tensor or leave it out"
                                   : "; give every rank the same paths, shapes and dtypes");
}

std::string_view call_name(std::string_view summary) {
  return summary.substr(0, summary.find('\n'));
}

}  // namespace

void add_line(std::string& summary, std::string_view path, std::string_view content) {
  summary.append("\n").append(escaped(path)).append("\t").append(escaped(content));
}

void add_static_line(std::string& summary, std::string_view path, std::string_view value) {
  add_line(summary, path, std::string(kStatic).append(value));
}

std::string explain_difference(const RankSummary& a, const RankSummary& b) {
  if (call_name(a.text) == call_name(b.text)) {
    return explain_trees(a.rank, lines_of(a.text), b.rank, lines_of(b.text));
  }
  return concatenate("the ranks' calls differ: rank ", a.rank, " is in ", call_name(a.text),
                     ", and rank ", b.rank, " in ", call_name(b.text),
                     "; every rank must make the same calls in the same order, and under a "
                     "derivative must trace the argument and use the result of each");
}

}  // namespace tendril::detail::dist
