#include <algorithm>
#include <vector>

#include <tendril/nan_check.hpp>
#include <tendril/ops/elementwise.hpp>
#include <tendril/ops/reduction.hpp>

#include "base/fail.hpp"
#include "core/tracer.hpp"
#include "debug/monitor.hpp"

namespace tendril::detail {
namespace {

constexpr TracerKind kNanCheck{.transform = "NanCheck", .has_real_value = true};

/// Under vmap it looks at the whole batch.
bool holds_nan(const Tensor& tensor) {
  if (!has_derivative(tensor.dtype())) {
    return false;
  }
  if (!is_tracer(tensor)) {
    const ChainScope unwatched(nullptr);
    return static_cast<bool>(any(isnan(tensor.to(tendril::cpu))));
  }
  const TracerHeader& tracer = tracer_of(tensor);
  if (!tracer.value.defined()) {
    fail<TransformError>("NanCheck: there are no values to check while ", tracer.kind->transform,
                         " records a function; make the NanCheck outside that call");
  }
  return holds_nan(tracer.value);
}

[[noreturn]] void throw_nan(const backend::Call& call) {
  std::string inputs;
  std::string earlier;
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    inputs += concatenate(i == 0 ? " from " : ", ", call[i].dtype(), " ", call[i].shape());
    if (earlier.empty() && holds_nan(call[i])) {
      earlier = concatenate("; input ", i, " already held one, from data or from before the check");
    }
  }
  fail<NanError>(call.primitive.name, ": the op produced a NaN", inputs, earlier);
}

}  // namespace

class NanMonitor final : public Monitor {
 public:
  NanMonitor() : Monitor(kNanCheck) {}

  void process(const backend::Call& call, std::span<Tensor> outputs) override {
    // No input is donated, so that the message can describe them and the caller loses none.
    std::vector<backend::Input> kept;
    kept.reserve(call.inputs.size());
    for (const backend::Input& input : call.inputs) {
      kept.emplace_back(*input);
    }
    pass_on({call.primitive, kept, call.attributes}, outputs);
    if (std::ranges::any_of(outputs, holds_nan)) {
      throw_nan(call);
    }
  }
};

}  // namespace tendril::detail

namespace tendril {

NanCheck::NanCheck() : monitor_(std::make_unique<detail::NanMonitor>()) {}

NanCheck::~NanCheck() = default;

}  // namespace tendril
