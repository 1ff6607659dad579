#include "io/parts.hpp"

#include <algorithm>
#include <set>

#include <tendril/io/restore.hpp>

#include "io/errors.hpp"

namespace tendril::io::detail {

void add_tensor(std::vector<Part>& parts, const tree::detail::Path& path, const Tensor& tensor) {
  parts.push_back({to_string(path), tensor, {}, {}});
}

void add_field(std::vector<Part>& parts, const tree::detail::Path& path, FieldType type,
               std::string_view text) {
  parts.push_back({to_string(path), {}, type, std::string(text)});
}

const Part* find_part(const std::vector<Part>& parts, std::string_view name) {
  const auto found = std::ranges::lower_bound(parts, name, {}, &Part::name);
  return found != parts.end() && found->name == name ? &*found : nullptr;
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
