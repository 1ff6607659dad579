#pragma once

#include <sstream>

#include <tendril/error.hpp>

namespace tendril::optim::detail {

/// Throws `Exception` with the parts, streamed one after the other, as its message.
template <class Exception = ValueError, class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void refuse(const Parts&... parts) {
  std::ostringstream message;
  (message << ... << parts);
  throw Exception(message.str());
}

}  // namespace tendril::optim::detail
