#pragma once

#include <string>

#include <tendril/detail/model_state.hpp>

namespace tendril::nn {

/// A table with the path, kind, dtype, shape and size of each Variable and plain tensor of a model,
/// and totals by kind. A shared cell counts once, and its other paths are listed at the end.
template <class T>
[[nodiscard]] std::string summary(const T& model) {
  return tendril::detail::tabulate(tendril::detail::flat_model("summary", model));
}

}  // namespace tendril::nn
