#pragma once

#include <filesystem>
#include <string_view>
#include <utility>

#include <tendril/detail/traced_call.hpp>

namespace tendril {
namespace detail {

void export_flat(const std::filesystem::path& directory, std::string_view name,
                 FlatFunction function, const FlatTrees& arguments);

}  // namespace detail

/// Writes `name`.h and `name`.c into `directory`, which is made if need be. They hold a C99
/// function that computes `function` for tensors like the `arguments`, and needs only libm. It
/// takes a pointer for each tensor of the arguments, then of the result, and then working memory.
///
/// Whatever else the function reads is fixed at its present value. Throws TransformError, and
/// writes nothing, for an op that cannot be exported or a write to a Variable; ValueError for a
/// name that C would not take; and FileError if the files cannot be written.
template <class F, class... Arguments>
void export_c(const std::filesystem::path& directory, std::string_view name, F&& function,
              Arguments&&... arguments) {
  using namespace detail;
  const auto call = trace_call<Tracing::plain, TreePositions<Arguments...>>(
      "export_c", function, std::forward<Arguments>(arguments)...);
  export_flat(directory, name, flattened(call), call.inputs());
}

}  // namespace tendril
