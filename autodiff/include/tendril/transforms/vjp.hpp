#pragma once

#include <memory>
#include <utility>

#include <tendril/detail/traced_call.hpp>

namespace tendril {

namespace detail {

/// A call that has run, with its tape. Copies share the tape, which pulling never changes.
class FlatPullback {
 public:
  FlatPullback(FlatFunction function, const FlatTrees& primals, Tensors& results);

  // A move copies, so that there is never one without a tape.
  FlatPullback(const FlatPullback&) = default;
  FlatPullback& operator=(const FlatPullback&) = default;

  // The structures alone, without leaves.
  const FlatTrees& primals() const;
  const FlatTrees& results() const;
  Tensors operator()(const FlatTrees& cotangents) const;

 private:
  struct State;

  std::shared_ptr<const State> state_;
};

}  // namespace detail

/// The result of `function(primals...)` and its pullback. The pullback takes a cotangent like the
/// result and gives one like the argument, or a tuple for several. It can be called many times,
/// from any thread and under any transform. A cotangent that does not match is an error naming the
/// path.
template <class F, class... Primals>
  requires(sizeof...(Primals) > 0)
[[nodiscard]] auto vjp(F&& function, const Primals&... primals) {
  using namespace detail;
  const auto call = trace_primals("vjp", function, primals...);
  Tensors results;
  const FlatPullback pullback(flattened(call), call.inputs(), results);
  return std::pair(Rebuilder(pullback.results(), results, Rebuilder::Cells::kept)
                       .make<ResultOf<decltype(call)>>(0),
                   [pullback]<tree::Tree Cotangent>(const Cotangent& cotangent) {
                     FlatTrees cotangents;
                     cotangents.add_lifted(cotangent);
                     return rebuild_all<Primal<Primals>...>(pullback.primals(),
                                                            pullback(cotangents));
                   });
}

}  // namespace tendril
