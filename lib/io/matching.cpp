// Pairing the parts of a tree with what a file holds, for `load_into`.

#include <algorithm>
#include <functional>
#include <list>
#include <map>
#include <numeric>
#include <optional>
#include <set>

#include <tendril/core.hpp>
#include <tendril/io/load.hpp>

#include "io/archive.hpp"
#include "io/errors.hpp"
#include "io/fields.hpp"
#include "io/names.hpp"
#include "io/parts.hpp"
#include "io/placement.hpp"
#include "io/torch_layout.hpp"

namespace tendril::io::detail {
namespace {

constexpr std::string_view kOp = "io::load_into";

Shape shape_from_torch(const Shape& stored) {
  Shape shape;
  for (const std::int64_t axis : axes_from_torch(stored.size())) {
    shape.push_back(stored[axis]);
  }
  return shape;
}

/// A layer's stride, for one, is the same whether it is given once or for each axis.
std::string without_repeats(const std::string& text) {
  Shape shape;
  const bool is_uniform = parse_shape(text, shape) && !shape.empty() &&
                          std::ranges::adjacent_find(shape, std::not_equal_to()) == shape.end();
  return is_uniform ? field_text(Shape{shape[0]}) : text;
}

/// A part that loading does not change.
bool is_setting(const Part& part) {
  return part.treatment.role == Role::kSetting || part.treatment.is_fixed;
}

/// Gathers every disagreement between a tree and a file, and then loads the values.
class Matching {
 public:
  Matching(const FilePath& path, Archive& archive, const Inventory& inventory,
           const LoadIntoOptions& options)
      : path_(path),
        archive_(archive),
        inventory_(inventory),
        parts_(inventory.parts),
        options_(options),
        layout_(options.layout.value_or(marked_layout(archive.metadata()))),
        names_(inventory, layout_),
        first_(first_places(parts_)),
        sources_(parts_.size()) {
    if (!options.layout && layout_ == Layout::tendril && !inventory.layers.empty()) {
      torch_names_.emplace(inventory, Layout::torch);
      is_ambiguous_ = archive.may_have_torch_layout();
    }
    if (layout_ == Layout::torch) {
      require_unstacked(kOp, inventory);
    }
    for (std::size_t entry = 0; entry < archive.names().size(); ++entry) {
      for (Source* source : claim(archive.names()[entry])) {
        match_entry(*source, entry);
      }
    }
    const bool has_matched_entry = !claimed_.empty();
    for (const auto& [name, text] : stored(archive.metadata(), Record::kField)) {
      for (Source* source : claim(name)) {
        match_text(*source, text);
      }
    }
    match_facts();
    find_missing_tensors();
    matches_nothing_ = !report_.missing.empty() &&
                       (archive.names().empty() ? claimed_.empty() : !has_matched_entry);
    find_missing_elements();
    std::ranges::sort(report_.missing);
    report_.missing.erase(std::ranges::unique(report_.missing).begin(), report_.missing.end());
    std::ranges::sort(report_.extra);
  }

  /// Throws TreeError, with a line for each kind of name that is not allowed and for each mismatch.
  void require_agreement() const {
    std::string text;
    if (!options_.allow_missing) {
      text += list("missing from the file (see allow_missing and rename)", report_.missing);
    }
    if (!options_.allow_extra) {
      text += list("extra in the file (see allow_extra and rename)", report_.extra);
    }
    for (const std::string& mismatch : mismatches_) {
      text += "\n  " + mismatch;
    }
    if (text.empty() && matches_nothing_) {
      text =
          concatenate("\n  nothing would be loaded (see rename): the tree has names such as ",
                      quote(report_.missing.front()), ", the file ",
                      report_.extra.empty() ? "none" : "such as " + quote(report_.extra.front()));
    }
    if (text.empty()) {
      return;
    }
    if (is_ambiguous_ || suggests_torch_) {
      text +=
          "\n  if PyTorch wrote the file, pass .layout = io::Layout::torch; if its layers have "
          "Tendril's names and order of axes, .layout = io::Layout::tendril";
    }
    fail<TreeError>(about(kOp, path_), "it does not match the tree, which is unchanged:", text);
  }

  /// The parts that are to change, with the file's values. Some mismatches show only now.
  std::vector<Part> load() {
    std::vector<Part> loaded;
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      if (sources_[i].empty() || (is_setting(parts_[i]) && options_.keep_settings)) {
        continue;
      }
      Part part = parts_[i];
      const Source& first = sources_[i].front();
      part.text = first.text;
      part.tensor = is_field(part) ? Tensor() : read(first);
      if (!is_field(part) && !part.tensor.defined()) {
        continue;
      }
      for (const Source& other : sources_[i]) {
        if (&other == &first) {
          continue;
        }
        if (is_field(part) ? other.text != part.text : !holds(other, part.tensor)) {
          object(part, "it is shared, but ", quote(first.name), " and ", quote(other.name),
                 " in the file differ");
        }
      }
      if (!is_setting(part)) {
        loaded.push_back(std::move(part));
      } else if (!is_field(part) &&
                 !(parts_[i].tensor.defined() && same_bits(part.tensor, parts_[i].tensor))) {
        object(part, "it cannot be assigned to, and the file has other values (see keep_settings)");
      }
    }
    std::ranges::sort(loaded, {}, &Part::name);
    return loaded;
  }

  const LoadReport& report() const { return report_; }

 private:
  /// Something in the file that stands for a part.
  struct Source {
    std::string name;
    /// Which of the part's places it is for.
    const Part* place;
    /// Which of how many equal pieces of the entry it is, along the first axis.
    std::int64_t piece = 0;
    std::int64_t pieces = 1;
    std::size_t entry = 0;
    std::string text = {};
  };

  static std::string list(std::string_view title, const std::vector<std::string>& names) {
    std::string text;
    for (const std::string& name : names) {
      text += text.empty() ? concatenate("\n  ", title, ": ") : ", ";
      text += quote(name);
    }
    return text;
  }

  template <class Named, class... Words>
  void object(const Named& part, const Words&... words) {
    mismatches_.insert(concatenate(quote(part.name), ": ", words...));
  }

  bool is_transposed(const Part& part) const { return layout_ == Layout::torch && is_weight(part); }

  /// Records that a name in the file stands for some parts: none, if it is unknown or they are
  /// taken.
  std::vector<Source*> claim(const std::string& name) {
    const std::string path = options_.rename(name);
    const std::vector<std::size_t> places = names_.find(path);
    if (places.empty()) {
      reject(name, path);
      return {};
    }
    if (const auto [earlier, is_new] = claimed_.emplace(path, name); !is_new) {
      object(parts_[places[0]], "both ", quote(earlier->second), " and ", quote(name),
             " in the file go to it");
      return {};
    }
    std::vector<Source*> claimed;
    claimed.reserve(places.size());
    for (const std::size_t place : places) {
      claimed.push_back(&sources_[first_[place]].emplace_back(
          Source{name, &parts_[place], std::ssize(claimed), std::ssize(places)}));
    }
    return claimed;
  }

  void reject(const std::string& name, const std::string& path) {
    const auto meant = torch_names_ ? torch_names_->find(path) : std::vector<std::size_t>();
    suggests_torch_ = suggests_torch_ || !meant.empty();
    if (is_ambiguous_ && !meant.empty()) {
      object(parts_[meant[0]], "the file has ", quote(name), ", which is PyTorch's name for it");
    } else if (!names_.is_unused(path)) {
      report_.extra.push_back(name);
    }
  }

  void match_entry(Source& source, std::size_t entry) {
    const Part& part = *source.place;
    source.entry = entry;
    StoredArray array = describe_entry(archive_, entry);
    if (source.pieces > 1) {
      if (array.shape.empty() || array.shape[0] % source.pieces != 0) {
        return object(part, quote(source.name), " in the file has shape ", array.shape,
                      ", which is not ", source.pieces, " equal parts along its first axis");
      }
      array.shape[0] /= source.pieces;
    }
    if (!is_field(part)) {
      match_tensor(part, array);
    } else if (array.shape.empty() && part.field.kind != FieldType::kString) {
      // Python stores a number as a 0-d array.
      match_text(source, format_item(read_entry(archive_, entry)));
    } else {
      object(part, "the file has a tensor of shape ", array.shape, ", the tree a field of type ",
             to_string(part.field));
    }
  }

  void match_tensor(const Part& part, const StoredArray& array) {
    const Tensor& present = part.tensor;
    const auto fits = [&](const Shape& shape) {
      return !present.defined() || shape == present.shape();
    };
    const bool fits_from_torch = is_weight(part) && fits(shape_from_torch(array.shape));
    if (is_transposed(part) ? !fits_from_torch : !fits(array.shape)) {
      object(part, "the file has shape ", array.shape,
             is_transposed(part) ? " in PyTorch's order of axes" : "", ", the tree ",
             present.shape());
      suggests_torch_ = suggests_torch_ || fits_from_torch;
    } else if (is_ambiguous_ && fits_from_torch &&
               std::ranges::count_if(array.shape, [](auto size) { return size > 1; }) > 1) {
      object(part, "the file says format=pt, and shape ", array.shape,
             " fits both PyTorch's order of axes and Tendril's");
    }
    if (present.defined() && array.dtype != present.dtype() && !options_.convert_dtypes) {
      object(part, "the file has dtype ", array.dtype, ", the tree ", present.dtype(),
             " (see convert_dtypes)");
    }
  }

  void match_text(Source& source, const std::string& text) {
    const Part& part = *source.place;
    if (!is_field(part)) {
      return object(part, "the file has the field ", quote(text), ", the tree a tensor");
    }
    const std::optional<std::string> value = canonical_text(part.field, text);
    if (!value) {
      return object(part, "the file has ", quote(text), ", which does not fit a field of type ",
                    to_string(part.field));
    }
    source.text = *value;
    if (is_setting(part) && (part.treatment.role != Role::kSetting ||
                             without_repeats(*value) != without_repeats(part.text))) {
      match_setting(part, *value);
    }
  }

  template <class Setting>
  void match_setting(const Setting& setting, const std::string& text) {
    if (text != setting.text && !options_.keep_settings) {
      object(setting, "the file has the setting ", quote(text), ", the tree ", quote(setting.text),
             " (see keep_settings)");
    }
  }

  /// The records of one kind, by their paths in the tree.
  Metadata renamed(Record record) const {
    Metadata found;
    for (const auto& [name, text] : stored(archive_.metadata(), record)) {
      found.emplace(options_.rename(name), text);
    }
    return found;
  }

  void match_facts() {
    const Metadata alternatives = renamed(Record::kAlternative);
    const Metadata data = renamed(Record::kData);
    for (const Inventory::Fact& fact : inventory_.facts) {
      const Metadata& saved = fact.kind == Inventory::Fact::kData ? data : alternatives;
      const auto found = saved.find(fact.name);
      if (found == saved.end() || found->second == fact.text || options_.keep_settings) {
        continue;
      }
      if (fact.kind == Inventory::Fact::kData) {
        match_setting(fact, found->second);
      } else {
        object(fact, "the file has alternative ", quote(found->second),
               " of this variant, the tree ", quote(fact.text), " (see keep_settings)");
      }
    }
  }

  bool is_found(std::size_t part) const { return !sources_[first_[part]].empty(); }

  void find_missing_tensors() {
    std::set<std::size_t> reported;
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      const Part& part = parts_[i];
      const bool is_optional =
          is_field(part) || is_vacant(part) || part.handle.may_be_missing ||
          part.treatment.is_static ||
          (layout_ == Layout::torch && part.treatment.role == Role::kNotInTorch);
      if (is_optional || is_found(i) || !reported.insert(first_[i]).second) {
        continue;
      }
      report_.missing.push_back(part.name);
    }
  }

  /// A file need not have a field or a static tensor. But if it has some of a container's, or says
  /// that the container was empty, then an element of which it has nothing is missing.
  void find_missing_elements() {
    const Metadata empty = renamed(Record::kEmpty);
    for (const auto& [name, bounds] : inventory_.containers) {
      bool is_in_file = empty.contains(name);
      std::vector<std::string> absent;
      for (std::size_t element = 0; element + 1 < bounds.size(); ++element) {
        bool has_any = false;
        std::vector<std::string> optional;
        for (std::size_t i = bounds[element]; i < bounds[element + 1]; ++i) {
          has_any = has_any || is_found(i);
          if (is_field(parts_[i]) || (parts_[i].treatment.is_static && !is_vacant(parts_[i]))) {
            is_in_file = is_in_file || is_found(i);
            optional.push_back(parts_[i].name);
          }
        }
        if (!has_any) {
          absent.insert(absent.end(), optional.begin(), optional.end());
        }
      }
      if (is_in_file) {
        report_.missing.insert(report_.missing.end(), absent.begin(), absent.end());
      }
    }
  }

  /// The order in which the tree has the axes of an entry.
  Shape axes_of(const Source& source) {
    Shape axes = describe_entry(archive_, source.entry).shape;
    std::iota(axes.begin(), axes.end(), 0);
    return is_transposed(*source.place) ? axes_from_torch(axes.size()) : axes;
  }

  /// The pieces of a packed entry are views of one tensor.
  std::optional<Tensor> read_piece(const Source& source, DType dtype) {
    const auto whole = [&] {
      return read_as(archive_, source.entry, axes_of(source), dtype, options_.memory_map);
    };
    if (source.pieces == 1) {
      return whole();
    }
    std::optional<Tensor>& packed = packed_[{source.entry, dtype}];
    packed = packed ? packed : whole();
    if (!packed) {
      return std::nullopt;
    }
    return split(*packed, source.pieces, -1)[static_cast<std::size_t>(source.piece)];
  }

  bool holds(const Source& source, const Tensor& tensor) {
    if (source.pieces == 1) {
      return entry_equals(archive_, source.entry, axes_of(source), tensor);
    }
    const std::optional<Tensor> piece = read_piece(source, tensor.dtype());
    return piece && same_bits(*piece, tensor);
  }

  /// Undefined if the values do not fit the tree's dtype.
  Tensor read(const Source& source) {
    const Tensor& present = source.place->tensor;
    const DType stored = describe_entry(archive_, source.entry).dtype;
    const DType dtype = present.defined() ? present.dtype() : stored;
    const std::optional<Tensor> tensor = read_piece(source, dtype);
    if (!tensor) {
      object(*source.place, "the file has values of ", stored, " that do not fit the tree's ",
             dtype, "; give the tree a dtype that holds them");
      return {};
    }
    return present.defined() ? tensor->to(present.device()) : *tensor;
  }

  const FilePath& path_;
  Archive& archive_;
  const Inventory& inventory_;
  const std::vector<Part>& parts_;
  const LoadIntoOptions& options_;
  Layout layout_;
  Names names_;
  /// Set if neither the caller nor the file has chosen PyTorch's layout, nor the caller Tendril's.
  std::optional<Names> torch_names_;
  /// The file says that it is PyTorch's, and the caller has given no layout.
  bool is_ambiguous_ = false;
  std::vector<std::size_t> first_;
  /// At the first place of each part.
  std::vector<std::list<Source>> sources_;
  std::map<std::pair<std::size_t, DType>, std::optional<Tensor>> packed_;
  /// The name in the file that went to each path.
  std::map<std::string, std::string> claimed_;
  LoadReport report_;
  std::set<std::string> mismatches_;
  bool matches_nothing_ = false;
  bool suggests_torch_ = false;
};

}  // namespace

LoadReport load_parts(const FilePath& path, Inventory& inventory, const LoadIntoOptions& options) {
  require_distinct_names(kOp, path, inventory.parts);
  expect_second_biases(inventory);
  return in_file(kOp, path, [&] {
    const std::unique_ptr<Archive> archive = open_archive(path.string(), options.memory_map);
    Matching matching(path, *archive, inventory, options);
    matching.require_agreement();
    std::vector<Part> loaded = matching.load();
    matching.require_agreement();
    inventory.parts = std::move(loaded);
    return matching.report();
  });
}

}  // namespace tendril::io::detail
