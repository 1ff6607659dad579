#pragma once

#include <span>
#include <string>

#include "scalar/builder.hpp"
#include "scalar/statement_printer.hpp"

namespace tendril::detail::scalar {

/// C99 with nothing but libm.
Target c_target();

struct CBody {
  /// What must come before the function, and its statements.
  std::string preamble;
  std::string statements;
  std::int64_t work_bytes = 0;
};

/// The C of code that is arranged for `c_target`. It is the body of a function that returns an int,
/// and whose parameters are pointers with these names and a `void* work`. Outputs may lie over
/// inputs, and a failure leaves them as they were. Throws TransformError for a call that C lacks.
CBody print_c(Code code, std::span<const std::string> inputs, std::span<const std::string> outputs);

}  // namespace tendril::detail::scalar
