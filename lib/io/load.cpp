#include <optional>

#include <tendril/io/load.hpp>

#include "io/archive.hpp"
#include "io/errors.hpp"
#include "io/fields.hpp"

namespace tendril::io {
namespace detail {
namespace {

std::optional<std::string> apply_rule(const Rename::Rule& rule, std::string_view name) {
  if (name == rule.from) {
    return rule.to;
  }
  const std::string from =
      rule.from.empty() || rule.from.ends_with('.') ? rule.from : rule.from + '.';
  const std::string to = rule.to.empty() || rule.to.ends_with('.') ? rule.to : rule.to + '.';
  if (!name.starts_with(from)) {
    return std::nullopt;
  }
  return to + std::string(name.substr(from.size()));
}

/// Whether a tensor can hold an entry. Throws FileError for one that is damaged.
bool is_supported(Archive& archive, std::size_t entry) {
  return in_entry(archive.names()[entry], [&] {
    try {
      archive.describe(entry);
      return true;
    } catch (const UnsupportedEntry&) {
      return false;
    }
  });
}

}  // namespace
}  // namespace detail

Rename::Rename(std::initializer_list<Rule> rules)
    : Rename([list = std::vector(rules)](const std::string& name) {
        for (const Rule& rule : list) {
          if (std::optional<std::string> renamed = detail::apply_rule(rule, name)) {
            return *std::move(renamed);
          }
        }
        return name;
      }) {}

std::string Rename::operator()(const std::string& name) const {
  return function_ == nullptr ? name : call_(function_.get(), name);
}

std::map<std::string, Tensor> load(const FilePath& path, const LoadOptions& options) {
  return detail::in_file("io::load", path, [&] {
    const auto archive = detail::open_archive(path.string(), options.memory_map);
    const std::vector<std::string>& names = archive->names();
    // A fault in the last header should not have to wait for gigabytes to be read.
    std::map<std::string, Tensor> tensors;
    std::vector<std::size_t> supported;
    for (std::size_t entry = 0; entry < names.size(); ++entry) {
      tensors.emplace(names[entry], Tensor());
      if (detail::is_supported(*archive, entry)) {
        supported.push_back(entry);
      }
    }
    if (supported.empty() && !names.empty()) {
      detail::describe_entry(*archive, 0);  // It throws, and says why.
    }
    for (const std::size_t entry : supported) {
      tensors[names[entry]] = detail::read_entry(*archive, entry);
    }
    return tensors;
  });
}

Metadata load_metadata(const FilePath& path) {
  Metadata metadata = detail::in_file("io::load_metadata", path, [&] {
    return detail::open_archive(path.string(), false)->metadata();
  });
  metadata.erase(detail::kMarkKey);
  return metadata;
}

}  // namespace tendril::io
