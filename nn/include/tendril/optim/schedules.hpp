#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include <tendril/tensor.hpp>
#include <tendril/tree/node.hpp>

namespace tendril::optim {

/// The factor on the learning rate, as a function of the number of updates already made. It works
/// on tensors, so it stays on the device and one recording of `jit` serves every step. To a tree it
/// is static data.
class Schedule {
 public:
  /// Always 1.
  Schedule() = default;

  /// From a function that takes the step as a float64 tensor, such as
  /// `[](const td::Tensor& step) { return 1 / td::sqrt(step + 1); }`.
  template <class Function>
    requires(!std::same_as<Function, Schedule> &&
             std::is_invocable_r_v<Tensor, const Function&, const Tensor&>)
  Schedule(Function function)
      : call_([](const void* erased, const Tensor& step) -> Tensor {
          return (*static_cast<const Function*>(erased))(step);
        }),
        function_(std::make_shared<const Function>(std::move(function))) {}

  /// The float64 factor at a step, or at each of several.
  Tensor operator()(Operand step) const;

  /// Whether they are copies of one schedule.
  bool operator==(const Schedule& other) const { return function_ == other.function_; }

 private:
  Tensor (*call_)(const void* function, const Tensor& step) = nullptr;
  std::shared_ptr<const void> function_;
};

/// All throw ValueError for steps that are negative or out of order.
namespace schedules {

/// The same factor at every step.
Schedule constant(double factor = 1);

struct LinearOptions {
  std::int64_t steps = 1;
  double from = 1;
  double to = 0;
  /// How many steps it stays at `from` first.
  std::int64_t delay = 0;
};

/// A straight line, and then `to` for ever.
Schedule linear(const LinearOptions& options);

struct WarmupCosineOptions {
  std::int64_t warmup_steps = 0;
  /// With those of the warm-up.
  std::int64_t total_steps = 1;
  double from = 0;
  double to = 0;
};

/// A straight line up to 1, half a cosine down, and then `to` for ever.
Schedule warmup_cosine(const WarmupCosineOptions& options);

struct ExponentialOptions {
  std::int64_t steps = 1;
  double factor = 1;
  /// Whether it falls all at once, after every `steps`.
  bool staircase = false;
};

/// `factor` to the power `step / steps`.
Schedule exponential(const ExponentialOptions& options);

struct Piece {
  std::int64_t first_step = 0;
  double factor = 1;
};

/// 1 until the first piece, and then the factor of the last that has begun:
/// `piecewise({{1000, 0.1}, {2000, 0.01}})`.
Schedule piecewise(std::vector<Piece> pieces);

}  // namespace schedules

}  // namespace tendril::optim

template <>
struct tendril::tree::Node<tendril::optim::Schedule> {
  static constexpr bool is_static = true;
};
