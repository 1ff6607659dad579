#include "io/names.hpp"

#include "io/parts.hpp"

namespace tendril::io::detail {

Names::Names(const Inventory& inventory, Layout layout) {
  for (std::size_t i = 0; i < inventory.parts.size(); ++i) {
    const Part& part = inventory.parts[i];
    if (!is_layer_parameter(part) || !is_vacant(part) || part.handle.was_popped) {
      parts_.emplace(part.name, i);
    }
  }
  for (const auto& [name, first] : inventory.repeats) {
    aliases_.emplace(name, first);
  }
  if (layout == Layout::tendril) {
    return;
  }
  for (const auto& [layer, members] : inventory.layers) {
    for (const LayerMember& member : members) {
      if (member.role == Role::kSequence) {
        sequences_.emplace(layer, joined(layer, member.name));
      } else if (member.role == Role::kOnlyInTorch) {
        unused_.insert(joined(layer, member.name));
      } else if (member.role == Role::kPacked) {
        packed_.emplace(joined(layer, member.torch_name),
                        packed_paths(layer, members, member.torch_name));
      } else if (member.role == Role::kNumbered) {
        add_numbered(layer, member);
      } else if (!member.torch_name.empty()) {
        aliases_.emplace(joined(layer, member.torch_name), joined(layer, member.name));
      }
    }
  }
}

/// The layer may be the whole stack, or an element of a container that is.
void Names::add_numbered(const std::string& layer, const LayerMember& member) {
  const std::string name(member.torch_name);
  aliases_.emplace(joined(layer, name + "0"), joined(layer, member.name));
  const std::size_t dot = layer.rfind('.');
  const std::string stack = dot == std::string::npos ? "" : layer.substr(0, dot);
  const std::string step = layer.substr(dot == std::string::npos ? 0 : dot + 1);
  if (!step.empty() && step.find_first_not_of("0123456789") == std::string::npos) {
    aliases_.emplace(joined(stack, name + step), joined(layer, member.name));
  }
}

std::vector<std::size_t> Names::find(const std::string& name) const {
  const std::string path = path_of(name);
  const auto packed = packed_.find(path);
  std::vector<std::size_t> places;
  for (const std::string& each : packed != packed_.end() ? packed->second : std::vector{path}) {
    const auto found = parts_.find(each);
    if (found == parts_.end()) {
      return {};
    }
    places.push_back(found->second);
  }
  return places;
}

std::string Names::path_of(std::string name) const {
  // No spelling applies twice, unless keys with dots in them have made a loop.
  std::size_t left = aliases_.size() + sequences_.size();
  while (left > 0 && !parts_.contains(name) && respell(name)) {
    --left;
  }
  return name;
}

bool Names::respell(std::string& name) const {
  for (std::size_t end = name.size();;) {
    const std::string start = name.substr(0, end);
    const std::string rest = end == name.size() ? "" : name.substr(end == 0 ? 0 : end + 1);
    const bool is_numbered = rest.find_first_of("0123456789") == 0;
    if (const auto alias = aliases_.find(start); alias != aliases_.end()) {
      name = rest.empty() ? alias->second : joined(alias->second, rest);
      return true;
    }
    if (const auto layer = sequences_.find(start); layer != sequences_.end() && is_numbered) {
      name = joined(layer->second, rest);
      return true;
    }
    if (end == 0) {
      return false;
    }
    const std::size_t dot = start.rfind('.');
    end = dot == std::string::npos ? 0 : dot;
  }
}

}  // namespace tendril::io::detail
