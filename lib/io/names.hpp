#pragma once

// The names by which a file may call the parts of a tree.

#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <tendril/io/load.hpp>

namespace tendril::io::detail {

/// A part goes by its path, by a path through any other place of a shared pointer, and in
/// PyTorch's layout also by PyTorch's names for the members of layers.
class Names {
 public:
  /// The inventory must outlive this.
  Names(const Inventory& inventory, Layout layout);

  /// The position of the part, or those of the parts that PyTorch packs under this name, or none.
  /// A parameter that a layer was made without has no name.
  std::vector<std::size_t> find(const std::string& name) const;

  /// Whether it is an entry of PyTorch's layer that Tendril's has no use for.
  bool is_unused(const std::string& name) const { return unused_.contains(path_of(name)); }

 private:
  void add_numbered(const std::string& layer, const LayerMember& member);

  std::string path_of(std::string name) const;

  /// Replaces the longest start of `name` that has another spelling. Returns false if none has.
  bool respell(std::string& name) const;

  std::map<std::string_view, std::size_t> parts_;
  std::map<std::string, std::string> aliases_;
  /// The path of the elements of each layer whose elements PyTorch numbers directly.
  std::map<std::string, std::string> sequences_;
  std::map<std::string, std::vector<std::string>> packed_;
  std::set<std::string> unused_;
};

}  // namespace tendril::io::detail
