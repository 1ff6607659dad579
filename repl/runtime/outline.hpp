#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tendril/tensor.hpp>

namespace tendril::detail::repl {

/// The text of a value: a line for each node, indented under its parent's.
class Outline {
 public:
  /// Adds words to the current node's line.
  void write(std::string_view words);

  /// Adds the dtype, the shape and the values, fewer of them inside a tree than on their own.
  void write_tensor(const Tensor& tensor);

  /// Adds `text` as a C++ literal between two `quote`s, or as it is if it has several lines and
  /// is the whole value, as a table would be.
  void write_quoted(std::string_view text, char quote);

  /// Starts the line of a child. Returns false, and needs no `leave`, if that is too deep.
  bool enter(std::string_view label);
  void leave();

  /// Whether to leave out child `index` of `count`. A line says so in place of the first such.
  bool omits(std::size_t index, std::size_t count);

  /// Whether the node with this identity has been written. If so, its line says where.
  bool repeats(const void* address, const void* type);

  void print() const;

 private:
  void start_line(std::size_t depth);

  std::string text_;
  std::vector<std::string> path_;
  std::map<std::pair<const void*, const void*>, std::string> first_paths_;
};

/// Whether element `index` of `count` is in the part of a long list that is left out.
bool is_abridged(std::size_t index, std::size_t count);

}  // namespace tendril::detail::repl
