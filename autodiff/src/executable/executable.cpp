#include "executable.hpp"

#include <algorithm>
#include <mutex>
#include <optional>
#include <vector>

#include "core/fail.hpp"
#include "core/registered_kernels.hpp"
#include "plan.hpp"
#include "schedule.hpp"
#include "simplify.hpp"

namespace tendril::detail {

using namespace fusion;

class Executable::Implementation {
 public:
  explicit Implementation(const Program& recorded)
      : program_(simplified(recorded)), fused_(program_, scheduled(program_)) {
    for (const Program::Step& step : program_.steps) {
      if (std::ranges::count(fusible_, step.primitive) == 0 && is_fusible(program_, step)) {
        fusible_.push_back(step.primitive);
      }
    }
  }

  std::size_t input_count() const { return program_.inputs.size(); }

  /// A group would pass over a kernel that the user has registered for one of its ops.
  const Plan& plan() const {
    const auto is_replaced = [](const backend::Primitive* op) { return lists_cpu_kernel(*op); };
    if (!any_registered_cpu_kernel() || std::ranges::none_of(fusible_, is_replaced)) [[likely]] {
      return fused_;
    }
    std::call_once(has_unfused_, [this] { unfused_.emplace(program_, one_by_one(program_)); });
    return *unfused_;  // NOLINT(bugprone-unchecked-optional-access)
  }

 private:
  Program program_;
  Plan fused_;
  std::vector<const backend::Primitive*> fusible_;
  mutable std::once_flag has_unfused_;
  mutable std::optional<Plan> unfused_;
};

Executable::Executable(const Program& program)
    : implementation_(std::make_unique<Implementation>(program)) {}

Executable::Executable(Executable&&) noexcept = default;
Executable& Executable::operator=(Executable&&) noexcept = default;
Executable::~Executable() = default;

Tensors Executable::run(std::span<const Tensor> inputs) const {
  if (inputs.size() != implementation_->input_count()) {
    fail<ShapeError>("jit: the program takes ", implementation_->input_count(), " tensors, not ",
                     inputs.size());
  }
  return implementation_->plan().run(inputs);
}

std::string Executable::to_string() const { return implementation_->plan().to_string(); }

}  // namespace tendril::detail
