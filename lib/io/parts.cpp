#include "io/parts.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <tendril/io/restore.hpp>

#include "io/errors.hpp"

namespace tendril::io::detail {

Treatment Treatment::of_member(std::span<const LayerMember> members, std::string_view name) const {
  Treatment treatment = *this;
  if (const auto member = std::ranges::find(members, name, &LayerMember::name);
      member != members.end()) {
    treatment.role = member->role;
  }
  return treatment;
}

Inventory::Inventory() = default;
Inventory::Inventory(Inventory&& other) noexcept = default;
Inventory::~Inventory() = default;

void Inventory::add_tensor(const tree::detail::Path& path, const Treatment& treatment,
                           Tensor tensor, Handle handle) {
  parts.push_back({to_string(path), std::move(tensor), {}, {}, treatment, std::move(handle)});
}

void Inventory::add_field(const tree::detail::Path& path, const Treatment& treatment,
                          FieldType type, std::string text) {
  if (treatment.role != Role::kMode) {
    parts.push_back({to_string(path), {}, type, std::move(text), treatment});
  }
}

void Inventory::add_repeat(const tree::detail::Path& path, const std::string& first) {
  repeats.push_back({to_string(path), first});
}

void Inventory::add_layer(const tree::detail::Path& path, std::span<const LayerMember> members) {
  layers.push_back({to_string(path), members});
}

void Inventory::add_container(const tree::detail::Path& path, std::vector<std::size_t> bounds) {
  containers.push_back({to_string(path), std::move(bounds)});
}

void Inventory::add_fact(const tree::detail::Path& path, Fact::Kind kind, std::string text) {
  std::string name = to_string(path);
  // A variant that holds another variant has the same path.
  if (!facts.empty() && facts.back().kind == kind && facts.back().name == name) {
    facts.back().text += ", " + text;
  } else {
    facts.push_back({kind, std::move(name), std::move(text)});
  }
}

void fail_on_unlisted_values(const tree::detail::Path& path, std::string_view name) {
  fail<TreeError>("io::save: the ", name, " at ", tree::detail::place(to_string(path)),
                  " has members that TENDRIL_FIELDS does not list, so their values would be lost; "
                  "list them, in a Static if they are not trees");
}

std::vector<std::size_t> first_places(const std::vector<Part>& parts) {
  std::map<const void*, std::size_t> seen;
  std::vector<std::size_t> first;
  for (const Part& part : parts) {
    const void* identity = part.handle.identity;
    first.push_back(identity == nullptr ? first.size()
                                        : seen.emplace(identity, first.size()).first->second);
  }
  return first;
}

std::vector<std::string> packed_paths(const std::string& layer,
                                      std::span<const LayerMember> members,
                                      std::string_view whole) {
  std::vector<std::string> paths;
  for (const LayerMember& member : members) {
    if (member.role == Role::kPacked && member.torch_name == whole) {
      paths.push_back(joined(layer, member.name));
    }
  }
  return paths;
}

const Part* find_part(const std::vector<Part>& parts, std::string_view name) {
  const auto found = std::ranges::lower_bound(parts, name, {}, &Part::name);
  return found != parts.end() && found->name == name ? &*found : nullptr;
}

bool has_part_under(const std::vector<Part>& parts, const std::string& name) {
  const std::string prefix = joined(name, "");
  const auto next = std::ranges::lower_bound(parts, prefix, {}, &Part::name);
  return find_part(parts, name) != nullptr ||
         (next != parts.end() && next->name.starts_with(prefix));
}

void set_handles(const std::vector<Part>& parts) {
  for (const Part& part : parts) {
    if (is_handle(part)) {
      part.handle.set(part.handle.copy.get(), part.tensor);
    }
  }
}

void require_distinct_names(std::string_view op, const FilePath& path,
                            const std::vector<Part>& parts) {
  std::set<std::string_view> seen;
  for (const Part& part : parts) {
    if (!seen.insert(part.name).second) {
      fail<TreeError>(about(op, path), "two parts of the tree have the path ", quote(part.name),
                      ", so their names would collide; rename a key or a field");
    }
  }
}

}  // namespace tendril::io::detail
