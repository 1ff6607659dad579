#include "executable/executable.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <optional>
#include <vector>

#include "base/fail.hpp"
#include "core/recipe.hpp"
#include "core/registered_kernels.hpp"
#include "executable/direct_call.hpp"
#include "executable/gpu_checks.hpp"
#include "executable/kernel_choice.hpp"
#include "executable/plan.hpp"
#include "executable/schedule.hpp"
#include "executable/widen.hpp"
#include "program/replay.hpp"
#include "program/simplify.hpp"

namespace tendril::detail {

namespace {

/// A widened program, optimised and planned.
class Optimised {
 public:
  explicit Optimised(const Program& widened)
      : simplified_(with_merged_checks(simplified(widened))),
        program_(with_kernels(simplified_, inlined_)),
        fused_(program_, scheduled(program_)) {
    for (const Program::Step& step : program_.steps) {
      if (is_fusible(program_, step)) {
        inlined_.insert(step.primitive);
      }
    }
  }

  /// Groups and generated code would pass over a kernel that the user has registered.
  const Plan& plan() const {
    const auto is_replaced = [](const backend::Primitive* op) { return lists_cpu_kernel(*op); };
    if (!any_registered_cpu_kernel() || std::ranges::none_of(inlined_, is_replaced)) [[likely]] {
      return fused_;
    }
    std::call_once(has_unfused_,
                   [this] { unfused_.emplace(simplified_, one_by_one(simplified_)); });
    return *unfused_;  // NOLINT(bugprone-unchecked-optional-access)
  }

  const Program& program() const { return program_; }

 private:
  /// The ops that run without their kernels.
  PrimitiveSet inlined_;
  Program simplified_;
  Program program_;
  Plan fused_;
  mutable std::once_flag has_unfused_;
  mutable std::optional<Plan> unfused_;
};

/// How the program runs on inputs of certain origins. Most variants share one plan.
struct Variant {
  std::vector<Origin> origins;
  Values changes;
  bool needs_replay;
  ConstantResults constants;
  std::shared_ptr<const Optimised> optimised{};
  std::optional<DirectCall> direct{};
};

/// Past so many variants, inputs of yet other origins run op by op.
constexpr std::size_t kMostVariants = 64;

}  // namespace

class Executable::Implementation {
 public:
  explicit Implementation(const Program& recorded) : recorded_(&recorded) {
    add(std::vector(recorded_->inputs.size(), Origin::data));
  }

  Tensors run(Tensors inputs, Lender* lender) const {
    if (inputs.size() != recorded_->inputs.size()) {
      fail<ShapeError>("jit: the program takes ", recorded_->inputs.size(), " tensors, not ",
                       inputs.size());
    }
    const Variant* variant = find(inputs);
    if (variant == nullptr) [[unlikely]] {
      variant = find_or_add(inputs);
    }
    if (variant == nullptr || variant->needs_replay) {
      return replay(*recorded_, std::move(inputs));
    }
    // The plan writes over inputs without a look at their origins, and a recipe may need them.
    Tensors kept = variant->constants.exact.empty() ? Tensors() : inputs;
    for (Tensor& input : inputs) {
      if (array_of(input).origin != Origin::data) [[unlikely]] {
        if (array_of(input).origin == Origin::rounded) {
          input = with_origin(std::move(input), Origin::data);
        } else {
          kept.push_back(input);
        }
      }
    }
    // A kernel of the user's may fail anywhere, and to give results their origins may fail too.
    Tensors results = variant->optimised->plan().run(
        std::move(inputs),
        any_registered_cpu_kernel() || !variant->constants.empty() ? nullptr : lender);
    variant->constants.finish(kept, results);
    return results;
  }

  /// For inputs that are all data.
  const Plan& plan() const { return variants_[0]->optimised->plan(); }

  bool run_directly(std::span<const Tensor* const> inputs, std::span<Tensor> results) const {
    return !any_registered_cpu_kernel() &&
           std::ranges::any_of(variants(), [&](const auto& variant) {
             return variant->direct && variant->direct->run(inputs, results);
           });
  }

 private:
  std::span<const std::unique_ptr<const Variant>> variants() const {
    return {variants_.data(), count_.load(std::memory_order_acquire)};
  }

  const Variant* find(std::span<const Tensor> inputs) const {
    for (const auto& variant : variants()) {
      if (std::ranges::equal(inputs, variant->origins, {},
                             [](const Tensor& input) { return input_origin(input); })) {
        return variant.get();
      }
    }
    return nullptr;
  }

  const Variant* find_or_add(std::span<const Tensor> inputs) const {
    const std::scoped_lock lock(adding_);
    if (const Variant* found = find(inputs); found != nullptr || count_ == kMostVariants) {
      return found;
    }
    std::vector<Origin> origins(inputs.size());
    std::ranges::transform(inputs, origins.begin(), input_origin);
    return add(std::move(origins));
  }

  const Variant* add(std::vector<Origin> origins) const {
    Widened found = widened(*recorded_, origins);
    auto variant =
        std::make_unique<Variant>(Variant{std::move(origins), std::move(found.changes),
                                          found.needs_replay, std::move(found.constants)});
    for (const auto& other : variants()) {
      if (other->changes == variant->changes) {
        variant->optimised = other->optimised;
      }
    }
    if (variant->optimised == nullptr) {
      variant->optimised = std::make_shared<const Optimised>(found.program);
    }
    if (!variant->needs_replay && variant->constants.empty()) {
      variant->direct = DirectCall::of(variant->optimised->program(), variant->origins);
    }
    const Variant* added = (variants_[count_] = std::move(variant)).get();
    count_.fetch_add(1, std::memory_order_release);
    return added;
  }

  const Program* recorded_;
  /// The first `count_` never change, so a run finds its variant without the lock.
  mutable std::array<std::unique_ptr<const Variant>, kMostVariants> variants_;
  mutable std::atomic<std::size_t> count_ = 0;
  mutable std::mutex adding_;
};

Executable::Executable(const Program& program)
    : implementation_(std::make_unique<Implementation>(program)) {}

Executable::Executable(Executable&&) noexcept = default;
Executable& Executable::operator=(Executable&&) noexcept = default;
Executable::~Executable() = default;

Tensors Executable::run(Tensors inputs, Lender* lender) const {
  return implementation_->run(std::move(inputs), lender);
}

bool Executable::run_directly(std::span<const Tensor* const> inputs,
                              std::span<Tensor> results) const {
  return implementation_->run_directly(inputs, results);
}

std::string Executable::to_string() const { return implementation_->plan().to_string(); }

}  // namespace tendril::detail
