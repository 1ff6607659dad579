#pragma once

#include <array>
#include <cstdio>
#include <new>

namespace tendril::detail {

/// A `std::bad_alloc` whose message gives the size and the way out. Making it allocates nothing.
class OutOfMemory : public std::bad_alloc {
 public:
  OutOfMemory(double bytes, const char* remedy) {
    std::snprintf(message_.data(), message_.size(),
                  "out of memory: could not allocate %.0f bytes; %s", bytes, remedy);
  }

  const char* what() const noexcept override { return message_.data(); }

 private:
  std::array<char, 224> message_{};
};

}  // namespace tendril::detail
