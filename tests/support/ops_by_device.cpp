#include "support/ops_by_device.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <tendril/backend.hpp>
#include <tendril/transforms/vjp.hpp>

#include "base/fail.hpp"
#include "debug/monitor.hpp"
#include "support/op_table.hpp"

namespace tendril::testing {
namespace {

using backend::Primitive;

/// The dtypes of a primitive's calls that had a kernel, and of those that had none.
struct Coverage {
  std::set<DType> with_kernel;
  std::set<DType> without;
};

/// Runs each call on the CPU, and asks the module whether it could have.
class Survey final : public detail::Monitor {
 public:
  explicit Survey(Device device) : Monitor(kSurvey), device_(device) {}

  void process(const backend::Call& call, std::span<Tensor> outputs) override {
    Tensors there;
    for (const backend::Input& input : call.inputs) {
      there.push_back(input->to(device_));
    }
    const std::vector<backend::Input> inputs(there.begin(), there.end());
    backend::dispatch(call, outputs);
    const bool has_kernel = backend::module_of(device_).find_kernel(
                                {call.primitive, inputs, call.attributes}) != nullptr;
    Coverage& found = coverage[&call.primitive];
    (has_kernel ? found.with_kernel : found.without)
        .insert(there.empty() ? outputs[0].dtype() : there[0].dtype());
  }

  std::map<const Primitive*, Coverage> coverage;

 private:
  static constexpr detail::TracerKind kSurvey{.transform = "survey", .has_real_value = true};

  Device device_;
};

void run_both_ways(const Sample& sample) {
  const Tensors x = sample.arguments();
  if (is_floating(sample.result_dtype()) && is_floating(sample.dtype) &&
      std::ranges::count(x, sample.dtype, &Tensor::dtype) > 0) {
    const auto [y, pullback] = vjp(sample.row.op, x);
    static_cast<void>(pullback(ones_like(y)));
  }
  // Under vjp, a primitive without a reverse rule gives way to its definition.
  static_cast<void>(sample.row.op(x));
}

std::string on_cpu(const Primitive& primitive) {
  if (primitive.kernel != nullptr) {
    return "kernel";
  }
  if (primitive.definition == nullptr) {
    return "built in";
  }
  return primitive.shortcut != nullptr ? "kernel for some calls; otherwise definition"
                                       : "definition";
}

std::string on_module(const Primitive& primitive, const Coverage& coverage) {
  if (on_cpu(primitive) == "built in") {
    return "built in";
  }
  std::string otherwise = primitive.definition != nullptr ? "definition" : "fallback";
  if (coverage.with_kernel.empty()) {
    return otherwise;
  }
  if (coverage.without.empty()) {
    return "kernel";
  }
  std::string dtypes;
  for (const DType dtype : coverage.with_kernel) {
    dtypes += detail::concatenate(dtypes.empty() ? "" : ", ",
                                  coverage.without.contains(dtype) ? "some " : "", dtype);
  }
  return "kernel for " + dtypes + "; otherwise " + otherwise;
}

}  // namespace

std::string ops_by_device(Device device) {
  Survey survey(device);
  for (const OpRow& row : op_table()) {
    for (const Shapes& shapes : row.calls) {
      for (const DType dtype : kAllDTypes) {
        if (row.traits.takes(dtype)) {
          run_both_ways({row, shapes, dtype});
        }
      }
    }
  }
  std::vector<const Primitive*> sorted(backend::primitives().begin(), backend::primitives().end());
  std::ranges::sort(sorted, {}, &Primitive::name);
  std::string table = detail::concatenate("| op | cpu | ", backend::module_of(device).name(),
                                          " |\n| --- | --- | --- |\n");
  for (const Primitive* primitive : sorted) {
    table += detail::concatenate("| `", primitive->name, "` | ", on_cpu(*primitive), " | ",
                                 on_module(*primitive, survey.coverage[primitive]), " |\n");
  }
  return table;
}

}  // namespace tendril::testing
