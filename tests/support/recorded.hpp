#pragma once

#include <vector>

#include <tendril/backend.hpp>

#include "interpreters/recorder.hpp"
#include "program/replay.hpp"

namespace tendril::testing {

struct Recorded {
  Tensor value;
  /// What the result looked like while it was recorded.
  backend::Spec inferred;
};

/// `function(arguments)`, by recording it and replaying the program.
inline Recorded recorded(detail::FunctionRef<Tensor(const std::vector<Tensor>&)> function,
                         const std::vector<Tensor>& arguments) {
  static constexpr detail::TracerKind kRecording{.transform = "record", .has_real_value = false};
  backend::Spec inferred;
  const auto traced = [&](const detail::Tensors& x) {
    const Tensor result = function({x.begin(), x.end()});
    inferred = backend::spec_of(result);
    return detail::Tensors{result};
  };
  detail::Tensors inputs(arguments.begin(), arguments.end());
  const auto [program, captures] = detail::record(kRecording, traced, detail::specs_of(inputs));
  inputs.insert(inputs.end(), captures.begin(), captures.end());
  return {detail::replay(program, inputs)[0], inferred};
}

}  // namespace tendril::testing
