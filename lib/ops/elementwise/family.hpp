#pragma once

#include <array>
#include <cstddef>

#include "formulas/all.hpp"
#include "lowering/rules.hpp"
#include "ops/family.hpp"
#include "ops/structural_zeros.hpp"

// An elementwise op states its formula and its partial derivatives. Inference, the kernel, both
// modes of differentiation and batching follow from those.

namespace tendril::detail {

/// Where a derivative is taken: the first two inputs and the result.
struct Point {
  const Tensor& x;
  const Tensor& y;
  const Tensor& out;
};

/// The members of a Point that a partial derivative reads. The tape keeps no others.
/// kOneStep adds that it rounds only once, so that half types need not go through float32.
/// kExactOut adds that a result which was rounded to a half type will not do.
enum Reads : unsigned { kNothing = 0, kX = 1, kY = 2, kOut = 4, kOneStep = 8, kExactOut = 16 };

struct Partial {
  unsigned reads = kNothing;
  /// `d` times the derivative, or null if that is zero. It may use `d` only once, because `d` may
  /// be an rvalue.
  Tensor (*times)(Operand d, const Point& at) = nullptr;
  /// For an op that chooses among its inputs: where it does not leave this one out.
  Tensor (*is_selected)(const Point& at) = nullptr;
};

inline constexpr Partial kOne{kNothing, [](Operand d, const Point&) { return take_tensor(d); }};

struct Elementwise : Primitive {
  std::size_t formula;
  std::array<Partial, 3> partials;
};

/// The files of this folder define `op` for each formula. It is a member, because g++ 12 would give
/// the specialisations of a constant variable template internal linkage.
template <class F>
struct OpOf {
  static const Elementwise op;
};

template <class F>
inline constexpr const Elementwise& kOpOf = OpOf<F>::op;

inline const Elementwise& as_elementwise(const Primitive& primitive) {
  return static_cast<const Elementwise&>(primitive);
}

void infer_elementwise(const Call& call, std::span<Spec> outputs);
void elementwise_kernel(const Call& call, std::span<Tensor> outputs);
Tensor elementwise_shortcut(const Call& call);
void elementwise_jvp(Forward& rule);
void elementwise_vjp(Backward& rule);

/// The descriptor of formula `F`, given the derivative by each input.
template <class F>
  requires(F::kArity <= 3)
constexpr Elementwise elementwise(Partial first = {}, Partial second = {}, Partial third = {}) {
  Elementwise op{
      {.name = F::kName,
       .infer = infer_elementwise,
       .kernel = elementwise_kernel,
       .shortcut = elementwise_shortcut,
       .jvp = elementwise_jvp,
       .vjp = elementwise_vjp,
       .batch = backend::broadcasting_batch,
       .reuse = backend::Reuse::any_input,
       .kind = PrimitiveKind::elementwise,
       .lower =
           [](const lowering::Step& step) { lowering::lower_formula(step, formula::kIndex<F>); }},
      formula::kIndex<F>,
      {first, second, third}};
  for (std::size_t i = 0; i < op.partials.size(); ++i) {
    const unsigned reads = op.partials[i].reads;
    op.residuals[i] = {.inputs = reads & (kX | kY), .outputs = (reads & kOut) != 0 ? 1U : 0U};
    op.selects = op.selects || op.partials[i].is_selected != nullptr;
  }
  return op;
}

/// For an op that derivative rules apply to derivatives. See Note [Structural zeros].
constexpr Elementwise with_sparse(void (*rule)(Sparse&), Elementwise op) {
  op.sparse = rule;
  return op;
}

/// The descriptor of a formula whose derivative is zero wherever it exists.
template <class F>
  requires(F::kArity <= 3)
constexpr Elementwise step_function() {
  Elementwise op = elementwise<F>();
  op.piecewise_constant = true;
  return op;
}

/// Promotes the operands, boxes numbers where needed, and runs the op.
Tensor compute(const Elementwise& op, Operand x);
Tensor compute(const Elementwise& op, Operand x, Operand y);

/// The shape that tensors among `operands` broadcast to. Throws ShapeError in the name of `op`.
Shape broadcast_shape(std::string_view op, std::initializer_list<Operand> operands);

/// The device of the first tensor among `operands`, or the default device.
Device device_of(std::initializer_list<Operand> operands);

/// An operand as an input of `dtype`. A converted or boxed tensor is kept in `holder`. `other` is
/// the operand that it meets, if there is one.
Input as_input(std::string_view op, Operand operand, DType dtype, Device device, Tensor& holder,
               Operand other = 0);

}  // namespace tendril::detail
