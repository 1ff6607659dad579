#pragma once

// A tree's numbers and strings in a file's metadata. docs/files.md gives the layout. Every later
// release must read it, so a change needs a new version, and a new fixture beside the old one.

#include <string>
#include <string_view>

#include <tendril/io/file.hpp>
#include <tendril/io/parts.hpp>

namespace tendril::io::detail {

void store_field(Metadata& metadata, std::string_view name, std::string text);

/// The text of each field by its name. Throws FileError for a layout from a later release.
Metadata stored_fields(const Metadata& metadata);

bool is_value_of(FieldType type, std::string_view text);

/// The text that a field would have with the value of a 0-d tensor.
std::string format_item(const Tensor& tensor);

/// Such as "int32" or "string".
std::string to_string(FieldType type);

}  // namespace tendril::io::detail
