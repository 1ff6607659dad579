#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include <tendril/backend/primitive.hpp>

namespace tendril::detail {

/// What the tracers of one transform have in common.
struct TracerKind {
  std::string_view transform;

  /// Whether a tracer's `value` is its real value, as under grad and jvp. It can then be read, and
  /// takes the tracer's place once the transform has returned.
  bool has_real_value;

  /// For the others, what to do instead of reading one.
  std::string_view remedy{};

  /// Whether a tracer is an error once the transform has returned, though it has a real value.
  bool ends_with_call = false;
  /// Whether a tracer is given to the user, as a shape and a dtype without values.
  bool is_placeholder = false;
  /// Whether a tracer stands for any derivative at all, in a linear map that is being recorded or
  /// transposed.
  bool is_probe = false;
};

/// One call of a transform. While it is active, the calls that touch its tracers come to `process`.
class Interpreter {
 public:
  Interpreter(const Interpreter&) = delete;
  Interpreter& operator=(const Interpreter&) = delete;

  /// Unwraps this interpreter's tracers, applies its rule and wraps the outputs. The thread's chain
  /// starts at the parent meanwhile.
  virtual void process(const backend::Call& call, std::span<Tensor> outputs) = 0;

  /// Marks this interpreter's tracers. No other interpreter ever has it.
  std::uint64_t tag() const { return tag_; }
  const TracerKind& kind() const { return kind_; }
  Interpreter* parent() const { return parent_; }

  /// Whether it also gets the calls that touch none of its tracers.
  bool sees_every_call() const { return sees_every_call_; }

 protected:
  /// The parent is the head of this thread's chain. Tracers are live until the destructor.
  explicit Interpreter(const TracerKind& kind, bool sees_every_call = false);
  ~Interpreter();

 private:
  const TracerKind& kind_;
  Interpreter* parent_;
  std::uint64_t tag_;
  bool sees_every_call_;
};

/// The head of this thread's chain: its innermost active interpreter, or null.
Interpreter* current_interpreter();

}  // namespace tendril::detail
