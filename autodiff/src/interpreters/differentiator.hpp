#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/tracer.hpp"

namespace tendril::detail {

/// What the interpreters of the two modes share: which calls have no derivative, and the fence
/// around a function that has a custom rule.
///
/// Note [Fences]. A custom rule accounts for its arguments alone, so the derivative by a captured
/// tracer would be lost in silence. While such a function runs, its arguments are given new
/// tracers, and every tracer that is older than those is refused. A recording may be differentiated
/// later, so it passes each such value through a step that refuses the derivative then.
class Differentiator : public Interpreter {
 public:
  /// Where a fence stands: tracers with an index below `lowest` are refused, and new ones get at
  /// least `next`.
  struct Bounds {
    std::int32_t lowest = 0;
    std::int32_t next = 0;
    /// Whether the level takes every tracer for a constant.
    bool is_suspended = false;
  };

  Bounds& bounds() { return bounds_; }
  const Bounds& bounds() const { return bounds_; }

  /// An index that is above that of every tracer which a fence must refuse.
  virtual std::int32_t fresh_index() const = 0;

  /// Whether it runs derivative rules after the function has returned.
  virtual bool runs_rules_later() const = 0;

 protected:
  using Interpreter::Interpreter;
  ~Differentiator() = default;

  /// Passes a call on to the parent if this level has no derivative to take. Otherwise it returns
  /// false, or throws if an input lies outside the fence.
  bool pass_constant(const backend::Call& call, std::span<Tensor> outputs) const {
    return (call.primitive.piecewise_constant || bounds_.next > 0 || bounds_.is_suspended ||
            call.primitive.kind == PrimitiveKind::identity) &&
           check_and_pass(call, outputs);
  }

 private:
  bool check_and_pass(const backend::Call& call, std::span<Tensor> outputs) const;

  Bounds bounds_;
};

/// That step.
const backend::Primitive& captured_primitive();

/// Whether a derivative may be taken, now or from a recording, of what this thread computes.
bool may_differentiate();

/// Whether one is being taken now.
bool is_differentiating();

/// Whether all such derivatives apply their rules at once.
bool runs_rules_at_once();

/// Whether a derivative is being taken by this tensor now.
bool is_differentiated(const Tensor& tensor);

/// Puts a level's bounds back when it goes.
class Post {
 public:
  explicit Post(Differentiator& level) : level_(&level), previous_(level.bounds()) {}
  Post(Post&& other) noexcept
      : level_(std::exchange(other.level_, nullptr)), previous_(other.previous_) {}
  ~Post();

  Differentiator& level() const { return *level_; }

 private:
  Differentiator* level_;
  Differentiator::Bounds previous_;
};

/// While it lives, the derivatives that are under way follow nothing.
class Suspension {
 public:
  Suspension();

 private:
  std::vector<Post> posts_;
};

/// The fence around one call of a function with a custom rule. See Note [Fences].
class Fence {
 public:
  enum class Inside {
    /// No derivative is needed of what the function computes.
    constant,
    /// Outer levels differentiate what the function saves for the innermost one's rule.
    saves_values,
  };

  Fence(std::string_view op, const PooledVector<Tensor>& arguments, Inside inside);

  /// The arguments as the function must see them.
  const PooledVector<Tensor>& arguments() const { return arguments_; }

  /// A result of the function, as a constant to every level. Throws if it is a captured tracer.
  Tensor let_out(const Tensor& result) const;

 private:
  std::string_view op_;
  std::vector<Post> posts_;
  std::optional<ScopedValue<std::int32_t>> recorded_;
  PooledVector<Tensor> arguments_;
};

}  // namespace tendril::detail
