#pragma once

#include <tendril/error.hpp>

namespace tendril::dist {

/// The ranks of a World disagree about a call, one of them has failed or left, or MPI cannot run.
class WorldError : public Error {
 public:
  using Error::Error;
};

}  // namespace tendril::dist
