// If f(x, p) = 0, then J dx = -(df/dp) dp, where J is df/dx. The solver runs with no derivative,
// and its result then gets that rule.

#include <cmath>
#include <memory>

#include <tendril/tendril.hpp>

#include "control/attached_rule.hpp"
#include "interpreters/differentiator.hpp"
#include "interpreters/forward.hpp"
#include "interpreters/tape.hpp"
#include "program/replay.hpp"
#include "program/split.hpp"
#include "transforms/agreement.hpp"
#include "transforms/conversion.hpp"

namespace tendril::detail {
namespace {

constexpr std::string_view kOp = "custom_root";
constexpr TracerKind kImplicit{.transform = kOp, .has_real_value = true};

Tensors solve_densely(const LinearFunction<Tensors>& linear, const Tensors& b,
                      const Tensors& /*saved*/) {
  const auto [right, unravel] = ravel(std::vector(b.begin(), b.end()));
  const auto tensors_of = [&unravel = unravel](const Tensor& x) {
    const std::vector<Tensor> parts = unravel(x);
    return Tensors(parts.begin(), parts.end());
  };
  const auto apply = [&](const Tensor& x) {
    const Tensors image = linear(tensors_of(x));
    return ravel(std::vector(image.begin(), image.end())).first;
  };
  const Tensor identity = eye(right.size(), right.dtype()).to(right.device());
  const Tensor matrix = transpose(vmap(apply)(identity));
  // An unknown that is in no equation, and whose own reads 0 = 0, has no value. The others do.
  const Tensor is_idle = all((matrix == 0) & (transpose(matrix) == 0), 0) & (right == 0);
  return tensors_of(where(is_idle, NAN, linalg::solve(where(is_idle, identity, matrix), right)));
}

Tensors negated(Tensors tensors) {
  for (Tensor& tensor : tensors) {
    tensor = -std::move(tensor);
  }
  return tensors;
}

struct Equation {
  /// It takes x and then p.
  ProgramPointer program;
  TangentSolve solve;
};

Tensors attach(const std::shared_ptr<const Equation>& equation, const Tensors& x, const Tensors& p,
               const Tensors& extras);

/// The values of one use of the rule. Outer derivatives see x as a function of p, by the same rule.
struct Point {
  Point(const std::shared_ptr<const Equation>& equation, const Tensors& saved)
      : program(*equation->program) {
    ListReader reader(saved);
    x = reader.next(program.outputs.size());
    p = reader.next(program.inputs.size() - x.size());
    extras = reader.rest();
    x = attach(equation, x, p, extras);
  }

  auto of_x() const {
    return [this](const Tensors& at) { return replay(program, joined_lists(at, p)); };
  }
  auto of_p() const {
    return [this](const Tensors& at) { return replay(program, joined_lists(x, at)); };
  }
  Tensors filled(Tensors derivatives) const {
    return with_zeros(std::move(derivatives), specs_of(x));
  }

  const Program& program;
  Tensors x;
  Tensors p;
  Tensors extras;
};

Tensors attach(const std::shared_ptr<const Equation>& equation, const Tensors& x, const Tensors& p,
               const Tensors& extras) {
  const auto forward = [equation](const Tensors& saved, const Tensors& tangents) {
    const Point at(equation, saved);
    const auto jacobian = [&](const Tensors& v) {
      return at.filled(push_forward(at.of_x(), {at.x, v}).tangents);
    };
    return negated(equation->solve(
        {jacobian, false}, at.filled(push_within_rule(at.of_p(), {at.p, tangents}).tangents),
        at.extras));
  };
  const auto reverse = [equation](const Tensors& saved, const Tensors& cotangents) {
    const Point at(equation, saved);
    Tape by_x;
    by_x.record(kImplicit, at.of_x(), at.x);
    const auto transposed = [&](const Tensors& v) { return at.filled(by_x.pull(v)); };
    Tensors multipliers =
        negated(equation->solve({transposed, true}, at.filled(cotangents), at.extras));
    Tape by_p;
    by_p.record(kImplicit, at.of_p(), at.p);
    return std::move(by_p).pull_within_rule(std::move(multipliers));
  };
  return attach_rule(kOp, {forward, reverse, true, traits_of(*equation->program)},
                     joined_lists(x, p, extras), x, p);
}

}  // namespace

FlatTrees solve_with_implicit_rule(FlatFunction function, FunctionRef<FlatTrees()> solve,
                                   TangentSolve tangent_solve, const Tensors& saved) {
  FlatTrees root = [&] {
    const Suspension suspension;
    return solve();
  }();
  if (!may_differentiate()) {
    return root;
  }
  root.leaves = settled_leaves(kOp, root);
  for (Tensor& leaf : root.leaves) {
    leaf = stop_leaf_gradient(leaf);
  }
  const auto [program, captures, results, holds_everywhere] =
      convert(kOp, function, root, Reading::allowed);
  require_alike(kOp, {results, 0, program->specs_of(program->outputs), "the function's result"},
                {root, 0, specs_of(root.leaves), "the root"});
  if (!captures.empty()) {
    const Equation equation{without_effects(program),
                            tangent_solve ? std::move(tangent_solve) : solve_densely};
    root.leaves = attach(std::make_shared<const Equation>(equation), root.leaves, captures, saved);
  }
  return root;
}

}  // namespace tendril::detail
