#include "core/evaluate.hpp"

#include <algorithm>
#include <vector>

#include <absl/container/inlined_vector.h>

#include <tendril/backend/device_module.hpp>

#include "base/counters.hpp"
#include "base/fail.hpp"
#include "core/array.hpp"
#include "core/fallback.hpp"
#include "core/registered_kernels.hpp"
#include "core/transfer.hpp"

namespace tendril::detail {
namespace {

using backend::Call;
using backend::Input;
using backend::Reuse;
using backend::Spec;

Device common_device(const Call& call) {
  const Device device = call.inputs.empty() ? Device{} : header_of(call[0]).device;
  for (const Input& input : call.inputs) {
    if (header_of(*input).device != device) {
      fail<DeviceError>(call.primitive.name, ": the tensors are on different devices, ", device,
                        " and ", input->device(), "; move one with .to(device)");
    }
  }
  return device;
}

/// A primitive that only stands for other calls, as a hook does, may span several devices.
Device device_of_call(const Call& call) {
  const bool spans = call.primitive.kernel == nullptr && call.primitive.shortcut == nullptr;
  return spans && !call.inputs.empty() ? header_of(call[0]).device : common_device(call);
}

bool can_hold(const Input& input, const Spec& output) {
  const ArrayHeader& array = array_of(*input);
  return input.donated() && array.dtype == output.dtype && is_reusable(array) &&
         same_sizes(sizes_of(array), output.shape);
}

/// The donated input that the only output can overwrite, or null.
const Input* find_donor(const Call& call, const Spec& output) {
  const bool any = call.primitive.reuse == Reuse::any_input;
  for (const Input& input : call.inputs.first(any ? call.inputs.size() : 1)) {
    const ArrayHeader& array = array_of(*input);
    if (!can_hold(input, output)) {
      continue;
    }
    // Only an elementwise kernel may read, through another input, the memory that it writes.
    const auto is_same = [&](const Input& other) { return &array_of(*other) == &array; };
    if (any || std::ranges::none_of(call.inputs.subspan(1), is_same)) {
      return &input;
    }
  }
  return nullptr;
}

void allocate_outputs(const backend::Primitive& primitive, std::span<const Spec> specs,
                      std::span<Tensor> outputs) {
  for (std::size_t i = 0; i < outputs.size() && !primitive.data_dependent_shape; ++i) {
    outputs[i] = allocate(primitive.name, specs[i].shape, specs[i].dtype, specs[i].device);
  }
}

/// Each of several outputs may overwrite the input in its own position.
[[gnu::noinline]] void launch_over_inputs(backend::Kernel kernel, const Call& call,
                                          std::span<const Spec> specs, std::span<Tensor> outputs) {
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const auto is_same = [&](const Input& other) {
      return &array_of(*other) == &array_of(call[i]);
    };
    const bool reused = i < call.inputs.size() && can_hold(call.inputs[i], specs[i]) &&
                        std::ranges::count_if(call.inputs, is_same) == 1;
    outputs[i] =
        reused ? call[i]
               : allocate(call.primitive.name, specs[i].shape, specs[i].dtype, specs[i].device);
  }
  kernel(call, outputs);
  for (std::size_t i = 0; i < std::min(outputs.size(), call.inputs.size()); ++i) {
    if (&array_of(call[i]) == &array_of(outputs[i])) {
      donor(call.inputs[i]) = Tensor();
    }
  }
}

void launch(backend::Kernel kernel, const Call& call, std::span<const Spec> specs,
            std::span<Tensor> outputs) {
  const backend::Primitive& primitive = call.primitive;
  if (primitive.reuse != Reuse::never) {
    if (outputs.size() > 1) {
      launch_over_inputs(kernel, call, specs, outputs);
      return;
    }
    if (const Input* reused = find_donor(call, specs[0])) {
      outputs[0] = **reused;
      kernel(call, outputs);
      donor(*reused) = Tensor();
      return;
    }
  }
  allocate_outputs(primitive, specs, outputs);
  kernel(call, outputs);
}

/// Runs a registered kernel or else the module's own, if there is one.
[[gnu::noinline]] bool launch_counted(const Call& call, Device device, std::span<const Spec> specs,
                                      std::span<Tensor> outputs) {
  const backend::Kernel registered = find_registered_kernel(call, device);
  const backend::Kernel own = registered == nullptr && device != tendril::cpu
                                  ? backend::module_of(device).find_kernel(call)
                                  : nullptr;
  if (registered == nullptr && own == nullptr) {
    return false;
  }
  common_device(call);
  count_event(group_of(device), call.primitive.name);
  if (registered != nullptr) {
    allocate_outputs(call.primitive, specs, outputs);
    registered(call, outputs);
  } else {
    launch(own, call, specs, outputs);
  }
  return true;
}

void fall_back(const Call& call, Device device, std::span<const Spec> inferred,
               std::span<Tensor> outputs) {
  note_fallback(call, device);
  std::vector<Tensor> copies;
  copies.reserve(call.inputs.size());
  std::vector<Input> inputs;
  for (const Input& input : call.inputs) {
    inputs.emplace_back(std::move(copies.emplace_back(transfer(*input, tendril::cpu))));
  }
  absl::InlinedVector<Spec, 3> specs(inferred.begin(), inferred.end());
  for (Spec& spec : specs) {
    spec.device = tendril::cpu;
  }
  const Call on_host{call.primitive, inputs, call.attributes};
  if (!launch_counted(on_host, tendril::cpu, specs, outputs)) {
    launch(call.primitive.kernel, on_host, specs, outputs);
  }
  for (Tensor& output : outputs) {
    output = transfer(output, device);
  }
}

void evaluate_with_specs(const Call& call, std::span<Spec> specs, std::span<Tensor> outputs) {
  const backend::Primitive& primitive = call.primitive;
  if (primitive.infer == nullptr && primitive.definition != nullptr) {
    primitive.definition(call, outputs);
    return;
  }
  infer(call, specs);
  evaluate_inferred(call, specs, outputs);
}

}  // namespace

void evaluate_inferred(const Call& call, std::span<const Spec> specs, std::span<Tensor> outputs) {
  const backend::Primitive& primitive = call.primitive;
  const Device device = specs.empty() ? device_of_call(call) : specs[0].device;
  if ((device != tendril::cpu || any_registered_cpu_kernel()) &&
      launch_counted(call, device, specs, outputs)) {
    return;
  }
  if (device == tendril::cpu && primitive.kernel != nullptr) {
    launch(primitive.kernel, call, specs, outputs);
  } else if (primitive.definition != nullptr) {
    primitive.definition(call, outputs);
  } else if (primitive.kernel != nullptr) {
    fall_back(call, device, specs, outputs);
  } else {
    fail<DeviceError>(primitive.name, ": there is no kernel for ", device,
                      "; give the primitive a kernel or a definition");
  }
}

void infer(const Call& call, std::span<Spec> outputs) {
  const Device device = device_of_call(call);
  for (Spec& output : outputs) {
    output.device = device;
  }
  if (call.primitive.infer != nullptr) {
    call.primitive.infer(call, outputs);
  } else if (!call.primitive.data_dependent_shape) {
    fail<ValueError>(call.primitive.name, ": the primitive needs an `infer` rule");
  }
}

void evaluate_with_kernel(const Call& call, std::span<Tensor> outputs) {
  if (outputs.size() == 1) [[likely]] {
    Spec spec;
    evaluate_with_specs(call, {&spec, 1}, outputs);
  } else {
    absl::InlinedVector<Spec, 3> specs(outputs.size());
    evaluate_with_specs(call, specs, outputs);
  }
}

void throw_complex(std::string_view op) {
  fail<DTypeError>(op,
                   ": it takes real numbers here, not complex ones; use real, imag or abs first");
}

void throw_data_dependent(const backend::Primitive& primitive, std::string_view transform) {
  fail<TransformError>(primitive.name, ": the result's shape depends on the data, which ",
                       transform,
                       " cannot follow; keep the shape and select with where(mask, ...)");
}

}  // namespace tendril::detail
