#pragma once

#include <algorithm>
#include <string>
#include <vector>

namespace tendril::detail {

using TextRows = std::vector<std::vector<std::string>>;

/// Rows of equal length as lines, with the first column aligned left and the others right.
inline std::string aligned(const TextRows& rows) {
  std::vector<std::size_t> widths(rows.at(0).size());
  for (const std::vector<std::string>& row : rows) {
    for (std::size_t i = 0; i < widths.size(); ++i) {
      widths[i] = std::max(widths[i], row[i].size());
    }
  }
  std::string text;
  for (const std::vector<std::string>& row : rows) {
    text.append(row[0]).append(widths[0] - row[0].size(), ' ');
    for (std::size_t i = 1; i < widths.size(); ++i) {
      text.append(2 + widths[i] - row[i].size(), ' ').append(row[i]);
    }
    text += '\n';
  }
  return text;
}

}  // namespace tendril::detail
