#include <set>

#include <tendril/io/save.hpp>

#include "core/tracer.hpp"
#include "io/archive.hpp"
#include "io/errors.hpp"
#include "io/fields.hpp"
#include "io/json_header.hpp"
#include "io/parts.hpp"
#include "io/torch_layout.hpp"

namespace tendril::io::detail {
namespace {

constexpr std::string_view kOp = "io::save";

void require_utf8(const FilePath& path, const std::string& name, const std::string& text) {
  if (!is_utf8(name) || !is_utf8(text)) {
    fail<ValueError>(about(kOp, path), "the name or the text of ", quote(name),
                     " is not UTF-8; keep binary data in a uint8 tensor");
  }
}

/// The tensors to write, by their names before `rename`.
std::vector<NamedArray> arrays_of(const FilePath& path, const Inventory& inventory, Layout layout) {
  std::vector<NamedArray> arrays;
  const std::string prefix = about(kOp, path);
  const std::vector<std::size_t> first = first_places(inventory.parts);
  for (std::size_t i = 0; i < inventory.parts.size(); ++i) {
    const Part& part = inventory.parts[i];
    if (!is_field(part) && !is_vacant(part) && (first[i] == i || layout == Layout::torch)) {
      arrays.push_back(
          {part.name, tendril::detail::concrete(prefix + quote(part.name), part.tensor)});
    }
  }
  const tendril::detail::ChainScope untraced(nullptr);
  return layout == Layout::torch ? state_dict_of(inventory, arrays) : arrays;
}

}  // namespace

void save_parts(const FilePath& path, const Inventory& inventory, const SaveOptions& options) {
  const bool is_npz = path.string().ends_with(".npz");
  if (!is_npz && !path.string().ends_with(".safetensors")) {
    fail<ValueError>(about(kOp, path),
                     "the path must end in .safetensors or .npz; for one tensor in a .npy file, "
                     "use io::save_npy");
  }
  if (!is_npz && options.compress) {
    fail<ValueError>(about(kOp, path), "a .safetensors file cannot be compressed; save a .npz");
  }
  require_distinct_names(kOp, path, inventory.parts);

  Metadata metadata = options.metadata;
  for (const auto& [key, text] : metadata) {
    require_utf8(path, key, text);
  }
  std::set<std::string> names;
  const auto new_name = [&](const std::string& given) {
    std::string name = options.rename(given);
    require_utf8(path, name, "");
    if (!names.insert(name).second) {
      fail<TreeError>(about(kOp, path), quote(given),
                      " and another part of the tree would both be ", "called ", quote(name),
                      " in the file; change the rename, or a field's name");
    }
    return name;
  };
  const auto record = [&](Record kind, const std::string& given, const std::string& text) {
    const std::string name = kind == Record::kField ? new_name(given) : options.rename(given);
    require_utf8(path, name, text);
    store(metadata, kind, name, text);
  };
  for (const Inventory::Container& container : inventory.containers) {
    if (container.bounds.size() == 1) {
      record(Record::kEmpty, container.name, "");
    }
  }
  for (const Inventory::Fact& fact : inventory.facts) {
    record(record_of(fact.kind), fact.name, fact.text);
  }
  for (const Part& part : inventory.parts) {
    if (is_field(part)) {
      record(Record::kField, part.name, part.text);
    }
  }
  std::vector<NamedArray> arrays = arrays_of(path, inventory, options.layout);
  for (NamedArray& named : arrays) {
    named.name = new_name(named.name);
  }

  in_file(kOp, path, [&] {
    Replacement file(path.string());
    if (is_npz) {
      write_npz(file, std::move(arrays), metadata, options.layout, options.compress);
    } else {
      write_safetensors(file, std::move(arrays), metadata, options.layout);
    }
    file.commit();
  });
}

}  // namespace tendril::io::detail
