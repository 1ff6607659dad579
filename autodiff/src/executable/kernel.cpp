#include "executable/kernel.hpp"

#include <algorithm>

#include "core/array.hpp"
#include "core/axes.hpp"
#include "core/transfer.hpp"
#include "program/composite.hpp"
#include "program/replay.hpp"

namespace tendril::detail {
namespace {

/// An input this short is copied to make it dense, however little of it is read.
constexpr std::int64_t kFewElements = 4096;

void run_kernel(const backend::Call& call, std::span<Tensor> outputs) {
  const Kernel& kernel = *shared_in<Kernel>(call.attributes);
  const std::size_t count = call.inputs.size();
  const Scratch memory((count + outputs.size()) * sizeof(std::byte*));
  const std::span addresses(memory.as<std::byte*>(), count + outputs.size());
  Tensors copies;
  for (std::size_t i = 0; i < count; ++i) {
    const ArrayHeader* array = &array_of(call[i]);
    if (!array->has(Header::kDense)) [[unlikely]] {
      if (array->size > kFewElements && static_cast<double>(array->size) > kernel.time) {
        std::ranges::move(replay(kernel.steps, take_inputs(call)), outputs.begin());
        return;
      }
      array = &array_of(copies.emplace_back(dense_host_array(call[i])));
    }
    addresses[i] = array->data();
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const backend::Spec& spec = kernel.steps.specs[kernel.steps.outputs[i]];
    outputs[i] = allocate_host(spec.shape, product(spec.shape), spec.dtype);
    addresses[count + i] = array_of(outputs[i]).data();
  }
  if (const auto failure = kernel.routine.run(addresses.first(count), addresses.subspan(count))) {
    kernel.failures[failure->check](failure->subject);
  }
}

/// Only a Plan ever meets it.
template <PrimitiveKind Kind>
constexpr backend::Primitive kKernel{
    .name = "kernel",
    .definition = run_kernel,
    .kind = Kind,
    .composite = &kNoRules,
};

}  // namespace

Program::Step step_for(Kernel kernel, Values inputs, Values outputs) {
  const backend::Primitive& primitive = kernel.failures.empty()
                                            ? kKernel<PrimitiveKind::sure_kernel>
                                            : kKernel<PrimitiveKind::general>;
  return {&primitive, OwnedAttributes(sharing(std::move(kernel))), std::move(inputs),
          std::move(outputs)};
}

const Kernel* kernel_of(const Program::Step& step) {
  return step.primitive->definition == run_kernel ? shared_in<Kernel>(step.attributes.get()).get()
                                                  : nullptr;
}

}  // namespace tendril::detail
