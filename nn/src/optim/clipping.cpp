#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include <tendril/detail/stepping.hpp>
#include <tendril/ops/elementwise.hpp>
#include <tendril/ops/moments.hpp>
#include <tendril/ops/reduction.hpp>
#include <tendril/ops/updates.hpp>
#include <tendril/optim/clipping.hpp>

#include "../parameters.hpp"
#include "gradients.hpp"

namespace tendril::optim::detail {
namespace {

using nn::detail::fail;
using tendril::detail::root_of_squares;

/// The positions of the leaves that are derivatives.
std::vector<std::size_t> counted_leaves(std::string_view op, FlatTrees& gradient) {
  gradient.trees[0].name = "the gradient";
  settle(op, gradient);
  std::vector<std::size_t> counted;
  for (std::size_t leaf = 0; leaf < gradient.leaves.size(); ++leaf) {
    const FlatTrees::Slot* slot = gradient.variable_at(leaf);
    if (has_derivative(gradient.leaves[leaf].dtype()) &&
        (slot == nullptr || (slot->first_leaf == leaf && !is_frozen(*slot->cell)))) {
      counted.push_back(leaf);
    }
  }
  return counted;
}

Tensors leaves_at(const FlatTrees& flat, const std::vector<std::size_t>& positions) {
  Tensors leaves;
  leaves.reserve(positions.size());
  for (const std::size_t leaf : positions) {
    leaves.push_back(flat.leaves[leaf]);
  }
  return leaves;
}

}  // namespace

void require_limit(std::string_view op, std::string_view name, double limit) {
  if (!(limit > 0)) {
    fail<ValueError>(op, ": ", name, " must be above 0, not ", limit);
  }
}

void require_condition(std::string_view op, const Tensor& condition) {
  if (condition.dtype() != bool_) {
    fail<DTypeError>(op, ": the condition is ", condition.dtype(), ", but must be bool");
  }
  if (condition.ndim() != 0) {
    fail<ShapeError>(op, ": the condition has shape ", condition.shape(),
                     ", but must be 0-d; reduce it with all, or update an ensemble under vmap");
  }
}

Tensor clipping_scale(std::span<const Tensor> gradients, double limit) {
  // The norm itself may overflow, but the root of the mean square cannot.
  double count = 1;
  for (const Tensor& gradient : gradients) {
    count += static_cast<double>(gradient.size());
  }
  const double bound = std::min(limit / std::sqrt(count), std::numeric_limits<double>::max());
  return bound / maximum(root_of_squares(gradients, count).astype(float64), bound);
}

Tensor global_norm(FlatTrees gradient) {
  const std::vector<std::size_t> counted = counted_leaves("global_norm", gradient);
  if (counted.empty()) {
    return zeros({}, float32);
  }
  return root_of_squares(leaves_at(gradient, counted), 1);
}

Tensor all_finite(FlatTrees gradient) {
  std::vector<Tensor> flags;
  for (const std::size_t position : counted_leaves("all_finite", gradient)) {
    const Tensor flag = all(isfinite(gradient.leaves[position]));
    flags.push_back(flags.empty() ? flag : flag.to(flags[0].device()));
  }
  return flags.empty() ? tensor(true) : all(stack(flags));
}

Tensors unscaled(FlatTrees gradient, const Tensor& scale) {
  for (const std::size_t position : counted_leaves("LossScale", gradient)) {
    Tensor& leaf = gradient.leaves[position];
    leaf = leaf.astype(working_dtype(leaf.dtype())) / scale.to(leaf.device());
  }
  return std::move(gradient.leaves);
}

Tensors clip_by_global_norm(FlatTrees gradient, double limit) {
  constexpr std::string_view kOp = "clip_by_global_norm";
  require_limit(kOp, "the limit", limit);
  const std::vector<std::size_t> counted = counted_leaves(kOp, gradient);
  if (!counted.empty()) {
    const Tensor scale = clipping_scale(leaves_at(gradient, counted), limit);
    for (const std::size_t position : counted) {
      Tensor& leaf = gradient.leaves[position];
      leaf = tendril::detail::scaled_down(leaf, scale.to(leaf.device()));
    }
  }
  return std::move(gradient.leaves);
}

Tensors clip_by_value(FlatTrees gradient, double limit) {
  constexpr std::string_view kOp = "clip_by_value";
  require_limit(kOp, "the limit", limit);
  for (const std::size_t position : counted_leaves(kOp, gradient)) {
    gradient.leaves[position] = clip(gradient.leaves[position], -limit, limit);
  }
  return std::move(gradient.leaves);
}

}  // namespace tendril::optim::detail
