#include <algorithm>
#include <optional>

#include <tendril/io/load.hpp>

#include "io/archive.hpp"
#include "io/errors.hpp"
#include "io/fields.hpp"
#include "io/format.hpp"
#include "io/parts.hpp"

namespace tendril::io {
namespace detail {
namespace {

std::unique_ptr<Archive> open_archive(const FilePath& path, bool memory_map) {
  InputFile file(path.string());
  const Format format = format_of(file);
  if (format == Format::kNpy) {
    fail<FileError>("it is a .npy file, which has no names; read it with io::load_npy");
  }
  return format == Format::kNpz ? open_npz(file) : open_safetensors(std::move(file), memory_map);
}

Tensor read_entry(Archive& archive, std::size_t entry) {
  return in_entry(archive.names()[entry], [&] { return archive.read(entry); });
}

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

/// Pairs the parts of a tree with what a file holds, and gathers every disagreement.
class Matching {
 public:
  Matching(Archive& archive, std::vector<Part>& parts, const LoadIntoOptions& options)
      : archive_(archive), parts_(parts), options_(options), sources_(parts.size()) {
    std::ranges::sort(parts_, {}, &Part::name);
    for (std::size_t entry = 0; entry < archive.names().size(); ++entry) {
      if (const std::optional<std::size_t> part = claim(archive.names()[entry])) {
        match_entry(*part, entry);
      }
    }
    for (const auto& [name, text] : stored_fields(archive.metadata())) {
      if (const std::optional<std::size_t> part = claim(name)) {
        match_text(parts_[*part], text);
      }
    }
    for (std::size_t part = 0; part < parts_.size(); ++part) {
      if (!sources_[part].is_claimed && !is_field(parts_[part]) && !parts_[part].is_optional) {
        report_.missing.push_back(parts_[part].name);
      }
    }
    std::ranges::sort(report_.extra);
    std::ranges::sort(mismatches_);
  }

  /// One line for each kind of name that is not allowed, and one for each mismatch.
  std::string objections() const {
    std::string text;
    if (!options_.allow_missing) {
      text += list("missing from the file (see allow_missing and rename)", report_.missing);
    }
    if (!options_.allow_extra) {
      text += list("extra in the file (see allow_extra and rename)", report_.extra);
    }
    for (const std::string& mismatch : mismatches_) {
      text += "\n  ";
      text += mismatch;
    }
    return text;
  }

  /// Requires that there are no objections. Leaves only the parts that the file has.
  LoadReport load() && {
    std::vector<Part> loaded;
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      Part& part = parts_[i];
      if (!sources_[i].is_claimed) {
        continue;
      }
      if (!is_field(part)) {
        Tensor tensor = read_entry(archive_, sources_[i].entry);
        part.tensor = part.tensor.defined()
                          ? tensor.astype(part.tensor.dtype()).to(part.tensor.device())
                          : std::move(tensor);
      }
      loaded.push_back(std::move(part));
    }
    parts_ = std::move(loaded);
    return std::move(report_);
  }

 private:
  /// Where a part is in the file.
  struct Source {
    bool is_claimed = false;
    std::string name;
    std::size_t entry = 0;
  };

  static std::string list(std::string_view title, const std::vector<std::string>& names) {
    std::string text;
    for (const std::string& name : names) {
      text += text.empty() ? concatenate("\n  ", title, ": ") : ", ";
      text += quote(name);
    }
    return text;
  }

  template <class... Words>
  void object(const Part& part, const Words&... words) {
    mismatches_.push_back(concatenate(quote(part.name), ": ", words...));
  }

  /// The part that a name in the file stands for, unless there is none or it is taken.
  std::optional<std::size_t> claim(const std::string& name) {
    const Part* part = find_part(parts_, options_.rename(name));
    if (part == nullptr) {
      report_.extra.push_back(name);
      return std::nullopt;
    }
    const auto index = static_cast<std::size_t>(part - parts_.data());
    Source& source = sources_[index];
    if (source.is_claimed) {
      object(*part, "both ", quote(source.name), " and ", quote(name), " in the file go to it");
      return std::nullopt;
    }
    source.is_claimed = true;
    source.name = name;
    return index;
  }

  void match_entry(std::size_t index, std::size_t entry) {
    Part& part = parts_[index];
    sources_[index].entry = entry;
    const StoredArray stored =
        in_entry(archive_.names()[entry], [&] { return archive_.describe(entry); });
    if (!is_field(part)) {
      match_tensor(part, stored);
    } else if (stored.shape.empty() && part.field.kind != FieldType::kString) {
      // Python stores a number as a 0-d array.
      match_text(part, format_item(read_entry(archive_, entry)));
    } else {
      object(part, "the file has a tensor of shape ", stored.shape, ", the tree a field of type ",
             to_string(part.field));
    }
  }

  void match_tensor(const Part& part, const StoredArray& stored) {
    const Tensor& present = part.tensor;
    if (!present.defined()) {
      return;
    }
    if (stored.shape != present.shape()) {
      object(part, "the file has shape ", stored.shape, ", the tree ", present.shape());
    }
    if (stored.dtype != present.dtype() && !options_.convert_dtypes) {
      object(part, "the file has dtype ", stored.dtype, ", the tree ", present.dtype(),
             " (see convert_dtypes)");
    }
  }

  void match_text(Part& part, const std::string& text) {
    if (!is_field(part)) {
      object(part, "the file has the field ", quote(text), ", the tree a tensor");
    } else if (!is_value_of(part.field, text)) {
      object(part, "the file has ", quote(text), ", which does not fit a field of type ",
             to_string(part.field));
    }
    part.text = text;
  }

  Archive& archive_;
  std::vector<Part>& parts_;
  const LoadIntoOptions& options_;
  std::vector<Source> sources_;
  LoadReport report_;
  std::vector<std::string> mismatches_;
};

}  // namespace

LoadReport load_parts(const FilePath& path, std::vector<Part>& parts,
                      const LoadIntoOptions& options) {
  constexpr std::string_view kOp = "io::load_into";
  require_distinct_names(kOp, path, parts);
  return in_file(kOp, path, [&] {
    const std::unique_ptr<Archive> archive = open_archive(path, options.memory_map);
    Matching matching(*archive, parts, options);
    if (const std::string objections = matching.objections(); !objections.empty()) {
      fail<TreeError>(about(kOp, path),
                      "it does not match the tree, which is unchanged:", objections);
    }
    return std::move(matching).load();
  });
}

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
    const auto archive = detail::open_archive(path, options.memory_map);
    const std::vector<std::string>& names = archive->names();
    // A fault in the last header should not have to wait for gigabytes to be read.
    for (std::size_t entry = 0; entry < names.size(); ++entry) {
      detail::in_entry(names[entry], [&] { archive->describe(entry); });
    }
    std::map<std::string, Tensor> tensors;
    for (std::size_t entry = 0; entry < names.size(); ++entry) {
      tensors.emplace(names[entry], detail::read_entry(*archive, entry));
    }
    return tensors;
  });
}

Metadata load_metadata(const FilePath& path) {
  return detail::in_file("io::load_metadata", path,
                         [&] { return detail::open_archive(path, false)->metadata(); });
}

}  // namespace tendril::io
