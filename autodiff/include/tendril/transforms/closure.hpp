#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include <tendril/detail/traced_call.hpp>

namespace tendril {
namespace detail {

struct FlatClosure {
  /// Of the arguments' leaves and the captures. It checks their shapes and dtypes.
  std::function<FlatTrees(const FlatTrees& arguments, const std::vector<Tensor>& captures)>
      function;
  std::vector<Tensor> captures;
  bool holds_everywhere;
};

enum class Reading : bool { refused, allowed };

FlatClosure convert_closure(std::string_view op, FlatFunction function, const FlatTrees& arguments,
                            Reading reading);

}  // namespace detail

/// A recorded function, with the traced tensors that it captured as one more argument.
template <class Result, class... Arguments>
struct ConvertedClosure {
  /// It refers to nothing outside itself, and takes only the recorded shapes and dtypes.
  std::function<Result(const Arguments&..., const std::vector<Tensor>& captures)> function;
  std::vector<Tensor> captures;
  /// False if the function read values, so that the recording is right only near the arguments.
  bool holds_everywhere;
};

namespace detail {

template <class F, class... Arguments>
auto convert_typed(std::string_view op, Reading reading, F& function,
                   const Arguments&... arguments) {
  const auto call =
      trace_call<Tracing::plain, std::index_sequence_for<Arguments...>>(op, function, arguments...);
  using Result = ResultOf<decltype(call)>;
  FlatClosure flat = convert_closure(op, flattened(call), call.inputs(), reading);
  const auto typed = [run = std::move(flat.function)](const Rebuilt<Arguments>&... given,
                                                      const std::vector<Tensor>& captures) {
    FlatTrees trees;
    (trees.add(given, static_cast<int>(trees.trees.size())), ...);
    const FlatTrees results = run(trees, captures);
    return results.rebuild<Result>(0, results.leaves);
  };
  return ConvertedClosure<Result, Rebuilt<Arguments>...>{typed, std::move(flat.captures),
                                                         flat.holds_everywhere};
}

}  // namespace detail

/// Records `function` for tensors like the `arguments`, so that a custom rule can take derivatives
/// by what it captures. Reading a traced value or writing to a Variable is a TransformError.
template <class F, tree::Tree... Arguments>
[[nodiscard]] auto closure_convert(F&& function, const Arguments&... arguments) {
  return detail::convert_typed("closure_convert", detail::Reading::refused, function, arguments...);
}

/// The same for derivatives at these very arguments. The function may read values wherever they
/// can be read, and its writes to Variables are left out.
template <class F, tree::Tree... Arguments>
[[nodiscard]] auto closure_at(F&& function, const Arguments&... arguments) {
  return detail::convert_typed("closure_at", detail::Reading::allowed, function, arguments...);
}

}  // namespace tendril
