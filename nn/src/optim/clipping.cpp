#include <cmath>

#include <tendril/detail/stepping.hpp>
#include <tendril/ops/elementwise.hpp>
#include <tendril/ops/updates.hpp>
#include <tendril/optim/clipping.hpp>

#include "../parameters.hpp"
#include "gradients.hpp"

namespace tendril::optim::detail {
namespace {

using nn::detail::fail;

/// The positions of the leaves that are derivatives.
std::vector<std::size_t> counted_leaves(std::string_view op, Forest& gradient) {
  gradient.trees[0].name = "the gradient";
  settle(op, gradient);
  std::vector<std::size_t> counted;
  for (std::size_t leaf = 0; leaf < gradient.leaves.size(); ++leaf) {
    const Forest::Slot* slot = gradient.variable_at(leaf);
    if (is_floating(gradient.leaves[leaf].dtype()) &&
        (slot == nullptr || (slot->first_leaf == leaf && !is_frozen(*slot->cell)))) {
      counted.push_back(leaf);
    }
  }
  return counted;
}

Tensors leaves_at(const Forest& forest, const std::vector<std::size_t>& positions) {
  Tensors leaves;
  leaves.reserve(positions.size());
  for (const std::size_t leaf : positions) {
    leaves.push_back(forest.leaves[leaf]);
  }
  return leaves;
}

Tensor total_squares(std::span<const Tensor> gradients) {
  Tensor total;
  for (const Tensor& gradient : gradients) {
    Tensor squares =
        tendril::detail::sum_of_squares(gradient.astype(working_dtype(gradient.dtype())));
    total = total.defined() ? total + squares.to(total.device()) : std::move(squares);
  }
  return total;
}

}  // namespace

void require_limit(std::string_view op, std::string_view name, double limit) {
  if (!(limit > 0)) {
    fail<ValueError>(op, ": ", name, " must be above 0, not ", limit);
  }
}

Tensor clipping_scale(std::span<const Tensor> gradients, double limit) {
  const Tensor ratio = total_squares(gradients).astype(float64) / limit / limit;
  return 1 / sqrt(maximum(ratio, 1));
}

Tensor global_norm(Forest gradient) {
  const std::vector<std::size_t> counted = counted_leaves("global_norm", gradient);
  if (counted.empty()) {
    return zeros({}, float32);
  }
  // As for every norm, the derivative at 0 is 0.
  const Tensor squares = total_squares(leaves_at(gradient, counted));
  const Tensor is_zero = squares == 0;
  return where(is_zero, 0, sqrt(where(is_zero, 1, squares)));
}

Tensors clip_by_global_norm(Forest gradient, double limit) {
  constexpr std::string_view kOp = "clip_by_global_norm";
  require_limit(kOp, "the limit", limit);
  const std::vector<std::size_t> counted = counted_leaves(kOp, gradient);
  if (!counted.empty()) {
    const Tensor scale = clipping_scale(leaves_at(gradient, counted), limit);
    for (const std::size_t position : counted) {
      Tensor& leaf = gradient.leaves[position];
      leaf =
          (leaf * scale.astype(working_dtype(leaf.dtype())).to(leaf.device())).astype(leaf.dtype());
    }
  }
  return std::move(gradient.leaves);
}

Tensors clip_by_value(Forest gradient, double limit) {
  constexpr std::string_view kOp = "clip_by_value";
  require_limit(kOp, "the limit", limit);
  for (const std::size_t position : counted_leaves(kOp, gradient)) {
    gradient.leaves[position] = clip(gradient.leaves[position], -limit, limit);
  }
  return std::move(gradient.leaves);
}

}  // namespace tendril::optim::detail
