#include "executable/direct_call.hpp"

#include <algorithm>
#include <array>

#include "executable/widen.hpp"
#include "program/steps.hpp"

namespace tendril::detail {
namespace {

/// Those of `values` that are not in `list` are left out.
std::vector<std::size_t> positions_in(const Values& list, const Values& values) {
  std::vector<std::size_t> positions;
  for (const Value value : values) {
    if (const auto found = std::ranges::find(list, value); found != list.end()) {
      positions.push_back(found - list.begin());
    }
  }
  return positions;
}

bool is_plain(const Tensor& tensor, const backend::Spec& spec, Origin origin) {
  constexpr int kNeeded = Header::kDense | Header::kHost;
  if (!tensor.defined()) {
    return false;
  }
  const Header& header = header_of(tensor);
  return (header.flags & (kNeeded | Header::kTracer | Header::kMayBeFrozen)) == kNeeded &&
         header.dtype == spec.dtype && header.device == spec.device &&
         same_sizes(sizes_of(header), spec.shape) && input_origin(tensor) == origin;
}

}  // namespace

std::optional<DirectCall> DirectCall::of(const Program& program, std::span<const Origin> origins) {
  if (program.steps.size() != 1) {
    return std::nullopt;
  }
  const Program::Step& step = program.steps[0];
  const Kernel* kernel = kernel_of(step);
  if (kernel == nullptr || step.inputs.size() + step.outputs.size() > kMostArrays) {
    return std::nullopt;
  }
  DirectCall call;
  call.routine_ = &kernel->routine;
  call.input_specs_ = program.specs_of(program.inputs);
  call.origins_.assign(origins.begin(), origins.end());
  call.inputs_ = positions_in(program.inputs, step.inputs);
  for (const std::size_t position : positions_in(program.outputs, step.outputs)) {
    const backend::Spec& spec = program.specs[program.outputs[position]];
    call.outputs_.push_back({spec, size_of(spec), position});
  }
  const bool is_all = call.inputs_.size() == step.inputs.size() &&
                      call.outputs_.size() == step.outputs.size() &&
                      call.outputs_.size() == program.outputs.size();
  return is_all ? std::optional(std::move(call)) : std::nullopt;
}

bool DirectCall::run(std::span<const Tensor* const> inputs, std::span<Tensor> results) const {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!is_plain(*inputs[i], input_specs_[i], origins_[i])) {
      return false;
    }
  }
  std::array<std::byte*, kMostArrays> addresses;  // NOLINT(*-member-init)
  std::byte** next = addresses.data();
  for (const std::size_t input : inputs_) {
    *next++ = array_of(*inputs[input]).data();
  }
  for (const auto& [spec, size, position] : outputs_) {
    Tensor output = allocate_host(spec.shape, size, spec.dtype);
    *next++ = array_of(output).memory;
    results[position] = std::move(output);
  }
  return !routine_->run({addresses.data(), inputs_.size()},
                        {addresses.data() + inputs_.size(), next});
}

}  // namespace tendril::detail
