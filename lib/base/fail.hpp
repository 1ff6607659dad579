#pragma once

#include <locale>
#include <sstream>
#include <string>

namespace tendril::detail {

/// Joins streamable parts into one string, whatever the global locale.
template <class... Parts>
std::string concatenate(const Parts&... parts) {
  std::ostringstream stream;
  stream.imbue(std::locale::classic());
  (stream << ... << parts);
  return std::move(stream).str();
}

/// Throws `Exception` with the parts as its message. Out of line, to keep callers' hot paths small.
template <std::derived_from<std::exception> Exception, class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Parts&... parts) {
  throw Exception(concatenate(parts...));
}

}  // namespace tendril::detail
