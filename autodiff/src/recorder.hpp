#pragma once

#include <unordered_map>

#include "program.hpp"

namespace tendril::detail {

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

  /// A tracer for an input of its own, whose capture is `value` even if that is a constant.
  Tensor add_capture(const Tensor& value);

  std::size_t capture_count() const { return recording_.captures.size(); }

  /// Makes it keep its tracers from now on.
  void keep_tracers() { keeps_tracers_ = true; }

  /// Takes away those that it has kept, and returns the ones that something else holds too.
  Tensors escaped_tracers();

  /// Takes the recording away.
  Program::Recording finish(const Tensors& results);

  void process(const backend::Call& call, std::span<Tensor> outputs) override;

 private:
  /// A tensor from outside, and what calls are run on in its place.
  struct Outside {
    std::int32_t value;
    Tensor stand_in;
  };

  std::int32_t number_value(const backend::Spec& spec);
  Tensor define(const backend::Spec& spec, Program::Values& list);
  Outside& outside(const Tensor& tensor);
  std::int32_t value_of(const Tensor& tensor);
  void run(const backend::Call& call, std::span<Tensor> outputs);

  Program::Recording recording_;
  /// The recording keeps these tensors alive, so no address comes twice.
  std::unordered_map<const Header*, Outside> outside_;
  bool keeps_tracers_ = false;
  Tensors tracers_;
};

/// Whether the innermost transform records calls without running them.
bool is_recording();

}  // namespace tendril::detail
