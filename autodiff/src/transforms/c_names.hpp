#pragma once

#include <set>
#include <string>
#include <string_view>

namespace tendril::detail {

/// Throws ValueError unless `name` can be that of an exported function and of its files.
void check_function_name(std::string_view name);

/// An identifier made of the letters and digits of `text`, which begins with a letter. It is not
/// yet among `taken`, and is added.
std::string fresh_identifier(std::string_view text, std::set<std::string>& taken);

}  // namespace tendril::detail
