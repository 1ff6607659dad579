#pragma once

#include <unordered_map>

#include <tendril/backend/interpreter.hpp>

#include "program/program.hpp"

namespace tendril::detail {

struct Recording {
  Program program;
  /// The tracers of outer transforms that the function used without being given them. They are the
  /// last inputs of the program.
  Tensors captures;
};

/// The interpreter that writes a Program. If its kind has real values it also runs each call, with
/// no derivative taken; otherwise it only infers the outputs.
class Recorder final : public Interpreter {
 public:
  /// Whether it records all calls, or leaves to its parent those that touch none of its tracers.
  enum class Calls { all, dependent };

  explicit Recorder(const TracerKind& kind, Calls calls = Calls::all)
      : Interpreter(kind, calls == Calls::all) {}

  /// Tracers for the program's first inputs. They have no values.
  Tensors add_arguments(const Specs& specs);

  /// The same for a kind that has real values.
  Tensors add_arguments(const Tensors& values);

  /// A tracer for an input of its own, whose capture is `value` even if that is a constant.
  Tensor add_capture(const Tensor& value);

  std::size_t capture_count() const { return recording_.captures.size(); }

  /// Makes it keep its tracers from now on.
  void keep_tracers() { keeps_tracers_ = true; }

  /// Takes away those that it has kept, and returns the ones that something else holds too.
  Tensors escaped_tracers();

  /// The values below this one lie outside a fence, as do all inputs; 0 if there is no fence. See
  /// Note [Fences].
  Value& fence() { return fence_; }
  Value next_value() const { return static_cast<Value>(recording_.program.specs.size()); }

  /// Takes the recording away.
  Recording finish(const Tensors& results);

  void process(const backend::Call& call, std::span<Tensor> outputs) override;

 private:
  /// A tensor from outside, and what calls are run on in its place.
  struct Outside {
    std::int32_t value;
    Tensor stand_in;
  };

  Value fenced_off(Value value);
  Tensor define(const backend::Spec& spec, Values& list);
  Outside& outside(const Tensor& tensor);
  std::int32_t value_of(const Tensor& tensor);
  void run(const backend::Call& call, std::span<Tensor> outputs);

  Recording recording_;
  /// The recording keeps these tensors alive, so no address comes twice.
  std::unordered_map<const Header*, Outside> outside_;
  Value fence_ = 0;
  bool keeps_tracers_ = false;
  Tensors tracers_;
};

/// Runs `function` once on tensors that have the specs of `arguments` and no values.
Recording record(const TracerKind& kind, LeafFunction function, const Specs& arguments);

/// Whether a transform on this thread records all calls without running them.
bool is_recording();

/// Whether a recording or a monitor is active on this thread.
bool is_every_call_seen();

}  // namespace tendril::detail
