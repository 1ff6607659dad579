#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <tendril/detail/flat_trees.hpp>
#include <tendril/state/filter.hpp>

namespace tendril::detail {

/// Whether `path` is at or under a dotted pattern, in which `*` stands for any one step.
bool is_at_or_under(std::string_view path, std::string_view pattern);

/// Puts filters to the leaves of flat trees, which must outlive it. Paths are made only for a
/// filter that reads them.
class Selection {
 public:
  explicit Selection(const FlatTrees& flat) : flat_(flat) {}

  /// `value` stands in for the leaf's own.
  bool matches(const Filter& filter, std::size_t leaf, const Tensor& value);

  bool matches(const Filter& filter, std::size_t leaf) {
    return matches(filter, leaf, flat_.leaves[leaf]);
  }

  /// Throws TreeError if the filter has a path or a tag that no leaf has.
  void require_names(std::string_view op, const Filter& filter);

  /// From the root of the leaf's own tree.
  const std::string& path(std::size_t leaf);

 private:
  const FlatTrees& flat_;
  std::vector<std::string> paths_;
};

}  // namespace tendril::detail
