#pragma once

#include <vector>

#include <tendril/backend.hpp>

#include "program.hpp"

namespace tendril::testing {

/// `function(arguments)`, by recording it and replaying the program. `inferred` gets the spec that
/// the result had while it was recorded.
inline Tensor recorded(detail::FunctionRef<Tensor(const std::vector<Tensor>&)> function,
                       std::vector<Tensor> arguments, backend::Spec& inferred) {
  static constexpr detail::TracerKind kRecording{.transform = "record", .has_real_value = false};
  const auto traced = [&](const std::vector<Tensor>& x) {
    const Tensor result = function(x);
    inferred = backend::spec_of(result);
    return std::vector{result};
  };
  const auto [program, captures] =
      detail::Program::record(kRecording, traced, detail::specs_of(arguments));
  arguments.insert(arguments.end(), captures.begin(), captures.end());
  return program.run(arguments)[0];
}

}  // namespace tendril::testing
