#include "support/reordering.hpp"

#include <set>
#include <string_view>

#include <tendril/backend/interpreter.hpp>

#include "base/thread_state.hpp"

namespace tendril::testing {
namespace {

class Observer final : public detail::Interpreter {
 public:
  Observer() : Interpreter(kObserving, true) {}

  void process(const backend::Call& call, std::span<Tensor> outputs) override {
    static const std::set<std::string_view> names{"sum",
                                                  "prod",
                                                  "mean",
                                                  "mean_square",
                                                  "root_mean_square",
                                                  "var",
                                                  "std",
                                                  "lp_norm",
                                                  "matmul",
                                                  "cholesky",
                                                  "lu",
                                                  "solve",
                                                  "solve_triangular",
                                                  "softmax",
                                                  "log_softmax",
                                                  "crossentropy",
                                                  "crossentropy_backward",
                                                  "logsumexp"};
    has_seen = has_seen || (names.contains(call.primitive.name) && is_floating(call[0].dtype()));
    backend::dispatch(call, outputs);
  }

  bool has_seen = false;

 private:
  static constexpr detail::TracerKind kObserving{.transform = "observe", .has_real_value = true};
};

}  // namespace

bool may_reorder(const std::function<void()>& run) {
  Observer observer;
  const detail::ChainScope scope(&observer);
  run();
  return observer.has_seen;
}

}  // namespace tendril::testing
