#pragma once

#include <concepts>
#include <cstdint>
#include <utility>

#include <tendril/detail/traced_call.hpp>

namespace tendril {

struct AssociativeScanOptions {
  /// Starts from the last slice. The function's first argument is then the later part.
  bool reverse = false;
  std::int64_t axis = 0;
};

namespace detail {

/// `arguments` has the tree twice, once for each argument of the function.
Tensors scan_prefixes(FlatFunction function, const FlatTrees& arguments,
                      const AssociativeScanOptions& options);

}  // namespace detail

/// The running combination of the slices of the tree `xs`: x0, f(x0, x1), f(f(x0, x1), x2) and so
/// on. `function` must be associative. It is given two trees that each hold many slices along their
/// first axis, and is called about 2 log2(n) times. A result that differs from its arguments in
/// structure, shape or dtype is an error naming the path.
template <class F, tree::Tree Xs>
[[nodiscard]] auto associative_scan(F&& function, const Xs& xs,
                                    const AssociativeScanOptions& options = {}) {
  using namespace detail;
  static_assert(!HoldsVariable<Xs>,
                "associative_scan: pass the values of Variables, and not the Variables");
  const auto call =
      trace_call<Tracing::plain, std::index_sequence<0, 1>>("associative_scan", function, xs, xs);
  static_assert(std::same_as<ResultOf<decltype(call)>, Rebuilt<Xs>>,
                "associative_scan: the function must return the type of its arguments");
  return call.inputs().template rebuild<Rebuilt<Xs>>(
      0, scan_prefixes(flattened(call), call.inputs(), options));
}

}  // namespace tendril
