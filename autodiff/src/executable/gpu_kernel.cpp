#include "executable/gpu_kernel.hpp"

#include <algorithm>
#include <ranges>

#include <tendril/backend/device_module.hpp>

#include "core/gpu.hpp"
#include "core/host_copy.hpp"
#include "core/registered_kernels.hpp"
#include "core/transfer.hpp"
#include "program/composite.hpp"
#include "program/replay.hpp"
#include "program/steps.hpp"

namespace tendril::detail {
namespace {

using Role = scalar::Buffer::Role;

/// Memory for the checks of one run, which is read as soon as they are over.
class UrgentFault {
 public:
  explicit UrgentFault(Device device)
      : memory_(allocate("jit", Shape{sizeof(gpu::IndexFault)}, uint8, device)) {
    const gpu::IndexFault none{};
    gpu_module().upload(device.index(), address(), &none, sizeof(none));
  }

  void* address() const { return array_of(memory_).data(); }

  gpu::IndexFault read() const {
    gpu::IndexFault fault{};
    gpu_module().download(memory_.device().index(), &fault, address(), sizeof(fault));
    return fault;
  }

 private:
  Tensor memory_;
};

void run_gpu_kernel(const backend::Call& call, std::span<Tensor> outputs) {
  const GpuKernel& kernel = *shared_in<GpuKernel>(call.attributes);
  if (std::ranges::any_of(kernel.ops, [&](auto* op) { return lists_kernel(*op, kernel.device); })) {
    std::ranges::move(replay(kernel.steps, take_inputs(call)), outputs.begin());
    return;
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    outputs[i] = backend::allocate(kernel.steps.specs[kernel.steps.outputs[i]]);
  }
  const auto array_for = [&](const scalar::Buffer& buffer) -> Tensor {
    const auto position = static_cast<std::size_t>(buffer.position);
    return buffer.role == Role::input    ? dense_gpu_array(call[position])
           : buffer.role == Role::output ? outputs[position]
           : buffer.role == Role::constant
               ? kernel.arrays[position]
               : allocate("jit", {&buffer.size, 1}, buffer.dtype, kernel.device);
  };
  std::optional<UrgentFault> fault;
  if (!kernel.urgent_failures.empty()) {
    fault.emplace(kernel.device);
  }
  Tensors arrays(kernel.buffers.size());
  std::vector<void*> addresses;
  for (const auto& [printed, compiled, last_uses] : kernel.launches) {
    addresses.clear();
    for (const std::size_t buffer : printed.buffers) {
      if (!arrays[buffer].defined()) {
        arrays[buffer] = array_for(kernel.buffers[buffer]);
        write_host_copy(array_of(arrays[buffer]));
      }
      addresses.push_back(array_of(arrays[buffer]).data());
    }
    if (printed.has_checks && fault) {
      addresses.push_back(fault->address());
    }
    gpu_module().launch(kernel.device.index(), {compiled, printed.blocks, printed.kThreads,
                                                addresses, printed.has_checks && !fault});
    // A later launch would read what the stopped threads have left unwritten.
    if (printed.has_checks && fault) {
      if (const gpu::IndexFault found = fault->read(); found.raised != 0) {
        kernel.urgent_failures[static_cast<std::size_t>(found.raised) - 1](found.index);
      }
    }
    std::ranges::for_each(last_uses, [&](std::size_t buffer) { arrays[buffer] = Tensor(); });
  }
}

/// Only a Plan ever meets it.
template <PrimitiveKind Kind>
constexpr backend::Primitive kGpuKernel{
    .name = "gpu_kernel",
    .definition = run_gpu_kernel,
    .kind = Kind,
    .composite = &kNoRules,
};

}  // namespace

GpuKernel::GpuKernel(Program own_steps, const lowering::Graph& graph, PrimitiveSet own_ops,
                     scalar::CudaCode code)
    : steps(std::move(own_steps)),
      device(graph.device()),
      buffers(std::move(code.buffers)),
      arrays(graph.arrays()),
      ops(std::move(own_ops)) {
  if (graph.index_checks().empty()) {
    urgent_failures = graph.failures();
  }
  for (scalar::CudaLaunch& printed : code.launches) {
    void* kernel = gpu_module().compile(device.index(), std::exchange(printed.source, {}));
    launches.push_back({std::move(printed), kernel, {}});
  }
  std::vector<bool> is_used_later(buffers.size());
  for (Launch& launch : launches | std::views::reverse) {
    for (const std::size_t buffer : launch.printed.buffers) {
      if (!is_used_later[buffer]) {
        is_used_later[buffer] = true;
        launch.last_uses.push_back(buffer);
      }
    }
  }
}

bool generates_gpu_kernels(Device device) {
  return is_gpu(device) && gpu_module().can_compile(device.index());
}

bool is_local(const backend::Primitive& primitive) {
  using enum PrimitiveKind;
  const PrimitiveKind kind = primitive.kind;
  return is_view(primitive) || kind == elementwise || kind == conversion || kind == fill ||
         kind == marker;
}

bool suits_gpu_threads(const Program& program, const Program::Step& step) {
  // One thread adds up so many elements in the time of a launch.
  constexpr std::int64_t kFewTerms = 128;
  constexpr std::int64_t kSmall = 4096;
  constexpr std::int64_t kSmallExample = 64;
  const backend::Primitive& primitive = *step.primitive;
  if (is_local(primitive) || primitive.composite != nullptr) {
    return true;
  }
  const backend::Spec& result = program.specs[step.outputs[0]];
  const std::int64_t examples = result.shape.empty() ? 1 : result.shape[0];
  return std::ranges::all_of(step.inputs, [&](Value input) {
    const backend::Spec& spec = program.specs[input];
    const std::int64_t size = size_of(spec);
    return size <= kSmall ? size <= kFewTerms * size_of(result)
                          : spec.shape[0] == examples && size <= kSmallExample * examples;
  });
}

Program::Step step_for(GpuKernel kernel, Values inputs, Values outputs) {
  const backend::Primitive& primitive = kernel.urgent_failures.empty()
                                            ? kGpuKernel<PrimitiveKind::sure_kernel>
                                            : kGpuKernel<PrimitiveKind::general>;
  return {&primitive, OwnedAttributes(sharing(std::move(kernel))), std::move(inputs),
          std::move(outputs)};
}

}  // namespace tendril::detail
