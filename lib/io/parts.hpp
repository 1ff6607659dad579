#pragma once

#include <string_view>
#include <vector>

#include <tendril/io/file.hpp>
#include <tendril/io/parts.hpp>

namespace tendril::io::detail {

/// Throws TreeError if two parts have one name.
void require_distinct_names(std::string_view op, const FilePath& path,
                            const std::vector<Part>& parts);

inline bool is_field(const Part& part) { return part.field.kind != FieldType::kNone; }

}  // namespace tendril::io::detail
