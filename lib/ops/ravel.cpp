#include <algorithm>

#include "ops/family.hpp"
#include "ops/slice.hpp"

namespace tendril::detail {

RavelLayout::RavelLayout(const std::vector<Tensor>& leaves, const tree::Structure& structure) {
  for (const Tensor& leaf : leaves) {
    if (!leaf.defined()) {
      throw_undefined_tensor("ravel, at \"" + structure.path(shapes_.size()) + "\"");
    }
    shapes_.push_back(leaf.shape());
    dtypes_.push_back(leaf.dtype());
    if (__builtin_add_overflow(size_, leaf.size(), &size_)) {
      fail<ShapeError>("ravel: the tree is too large: its size overflows");
    }
  }
}

Tensor RavelLayout::join(const std::vector<Tensor>& leaves) const {
  return size_ == 0 && leaves.empty() ? zeros({0}) : concat(leaves, none);
}

std::vector<Tensor> RavelLayout::split(const Tensor& flat) const {
  if (!same_sizes(checked_sizes("unravel", flat), Sizes(&size_, 1))) {
    fail<ShapeError>("unravel: the tree needs shape ", Shape{size_}, ", not ", flat.shape());
  }
  const bool mixed = std::ranges::adjacent_find(dtypes_, std::not_equal_to()) != dtypes_.end();
  std::vector<Tensor> leaves(shapes_.size());
  std::int64_t start = 0;
  for (std::size_t i = 0; i < leaves.size(); ++i) {
    leaves[i] = reshape(slice_along(flat, 0, start, product(shapes_[i])), shapes_[i])
                    .astype(mixed ? dtypes_[i] : flat.dtype());
    start += leaves[i].size();
  }
  return leaves;
}

}  // namespace tendril::detail
