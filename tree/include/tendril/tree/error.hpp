#pragma once

#include <stdexcept>

namespace tendril {

/// The base of Tendril's exceptions. A failed allocation is a `std::bad_alloc` instead.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Trees that should match do not, or a tree cannot be walked.
class TreeError : public Error {
 public:
  using Error::Error;
};

}  // namespace tendril
