#pragma once

#include <sstream>
#include <stdexcept>

namespace language {

/// Throws std::runtime_error with the parts as a stream prints them, so a path is in quotes.
template <class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  std::ostringstream message;
  (message << ... << parts);
  throw std::runtime_error(message.str());
}

}  // namespace language
