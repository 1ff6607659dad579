#pragma once

#include <span>

#include <tendril/backend/interpreter.hpp>

#include "ops/family.hpp"

// Note [Structural zeros]. Where `where`, `maximum` or an index leaves an element out, its
// derivative is zero whatever it is later multiplied by. A derivative that only happens to be zero
// is different: times infinity it must give NaN, or `square(sqrt(x))` would have the slope 0 at 0.
//
// So a rule that selects marks its zeros as structural, and a ZeroTracker follows them through the
// ops that later rules apply. Its tracers hold a value and a pattern, which is a bool tensor of the
// same shape that is false at the structural zeros. Without a tracker, the marks only let
// generated code leave out the arithmetic on constant zeros.

namespace tendril::detail {

/// Whether this thread's chain has a ZeroTracker.
bool is_tracking_zeros();

/// `derivative` where `chosen` is true, and structural zeros elsewhere.
Tensor selected(const Tensor& chosen, Operand derivative);

/// `factors`, whose zeros are structural.
Tensor with_structural_zeros(const Tensor& factors);

/// The same for the unit vectors that a Jacobian starts from.
Tensor unit_seed(const Tensor& seed);

Tensor structural_zeros(const Spec& spec);

/// What the array beneath the tracers of a floating tensor may hold.
struct Oddities {
  bool nan = true;
  bool negative_zero = true;
};

/// It waits for the tensor's device.
Oddities oddities_of(const Tensor& tensor);

class ZeroTracker final : public Interpreter {
 public:
  /// With `differentiated`, a derivative may be taken of what it computes.
  explicit ZeroTracker(bool differentiated);

  void process(const Call& call, std::span<Tensor> outputs) override;

  /// `value` must be zero wherever `pattern`, which broadcasts to its shape, is false.
  Tensor trace(Tensor value, const Tensor& pattern) const;

  // The two parts of any tensor. The pattern of one that is not traced is all true.
  Tensor value_of(const Tensor& tensor) const;
  Tensor pattern_of(const Tensor& tensor) const;

  /// Whether it may look at a tensor's elements to save work. It may not if that would take a wait,
  /// nor if a next derivative must see each selection, even where this one is finite.
  bool may_read(const Tensor& tensor) const;
  bool is_known_to_be_full(const Tensor& pattern) const;

  /// `value` with zeros for the NaNs that lie outside `pattern`.
  Tensor cleaned(Tensor value, const Tensor& pattern) const;

 private:
  /// Replaces what a definition gave by the results of the kernel, wherever those are not spoiled.
  void take_kernel_bits(const Call& call, std::span<Tensor> outputs) const;

  bool differentiated_;
};

/// For the rule that says where a primitive's structural zeros go. It computes the outputs too.
class Sparse {
 public:
  Sparse(ZeroTracker& tracker, const Call& call, std::span<Tensor> patterns,
         std::span<Tensor> outputs)
      : tracker_(tracker), call_(call), patterns_(patterns), outputs_(outputs) {}

  /// Its inputs are plain values.
  const Call& call() const { return call_; }
  std::span<Tensor> outputs() const { return outputs_; }

  /// Whether an input may have structural zeros. At least one has.
  bool is_sparse(std::size_t input) const { return patterns_[input].defined(); }

  /// The pattern of any input. The rule may move from it.
  Tensor& pattern(std::size_t input) const;

  /// Computes the outputs, as tensors without structural zeros.
  void run() const { dispatch(call_, outputs_); }

  /// Runs the primitive's definition on the inputs with their patterns.
  void expand() const;

  /// Gives an output, which is zero outside `pattern` already, that pattern.
  void mark(const Tensor& pattern, std::size_t output = 0) const;

  /// The same for an output that may hold 0 times infinity outside `pattern`.
  void clean_and_mark(const Tensor& pattern, std::size_t output = 0) const;

  /// Whether the outputs are known, at no wait, to hold no NaN.
  bool has_clean_outputs() const;

 private:
  ZeroTracker& tracker_;
  const Call& call_;
  std::span<Tensor> patterns_;
  std::span<Tensor> outputs_;
};

/// For a primitive that copies or adds elements of its floating inputs, and does the same to bools.
void rearranging_sparse(Sparse& rule);

/// For an elementwise primitive that is its first input times a function of the others.
void scaling_sparse(Sparse& rule);

/// For a sum of products of the elements of two inputs.
void bilinear_sparse(Sparse& rule);

/// The same for one that can find its output's pattern at less cost.
void bilinear_sparse(Sparse& rule, const Tensor& reached);

}  // namespace tendril::detail
