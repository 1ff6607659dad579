#pragma once

// A tree's numbers and strings in a file's metadata. docs/files.md gives the layout. Every later
// release must read it, so a change needs a new version, and a new fixture beside the old one.

#include <optional>
#include <string>
#include <string_view>

#include <tendril/io/file.hpp>
#include <tendril/io/naming.hpp>
#include <tendril/io/parts.hpp>

namespace tendril::io::detail {

/// The mark of every file that Tendril saves, which says what layout its layers have.
inline constexpr const char* kMarkKey = "tendril.layout";

constexpr const char* mark_of(Layout layout) {
  return layout == Layout::torch ? "torch" : "tendril";
}

/// Tendril's, if the file has no mark.
Layout marked_layout(const Metadata& metadata);

/// What the metadata can say about a path.
enum class Record { kField, kEmpty, kAlternative, kData };

inline Record record_of(Inventory::Fact::Kind kind) {
  return kind == Inventory::Fact::kAlternative ? Record::kAlternative : Record::kData;
}

void store(Metadata& metadata, Record record, std::string_view name, std::string text);

/// The text of each such record by its path. Throws FileError for a layout from a later release.
Metadata stored(const Metadata& metadata, Record record);

/// Whether the file says that it is PyTorch's, and Tendril did not save it.
bool may_be_from_torch(const Metadata& metadata);

/// The text that a field of this type has for that value, or nothing if it is not one.
std::optional<std::string> canonical_text(FieldType type, std::string_view text);

/// The text that a field would have with the value of a 0-d tensor.
std::string format_item(const Tensor& tensor);

/// Such as "int32" or "string".
std::string to_string(FieldType type);

}  // namespace tendril::io::detail
