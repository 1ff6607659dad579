#pragma once

#include <locale>
#include <sstream>
#include <string>

namespace tendril::detail {

/// A stream that ignores the global locale. Its members are never inlined, or hundreds of messages
/// would each have a copy of them.
class TextStream : public std::ostringstream {
 public:
  [[gnu::noinline]] TextStream() { imbue(std::locale::classic()); }
  [[gnu::noinline]] ~TextStream() override = default;

  [[gnu::noinline]] std::string take() { return std::move(*this).str(); }
};

/// Joins streamable parts into one string, whatever the global locale.
template <class... Parts>
std::string concatenate(const Parts&... parts) {
  TextStream text;
  (static_cast<std::ostream&>(text) << ... << parts);
  return text.take();
}

/// Throws `Exception` with the parts as its message. Out of line, to keep callers' hot paths small.
template <std::derived_from<std::exception> Exception, class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Parts&... parts) {
  throw Exception(concatenate(parts...));
}

}  // namespace tendril::detail
