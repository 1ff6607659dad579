#include <algorithm>
#include <optional>

#include "ops/family.hpp"
#include "ops/layout/slice.hpp"

namespace tendril::detail {

RavelLayout::RavelLayout(const std::vector<Tensor>& leaves, const tree::Structure& structure) {
  for (std::size_t i = 0; i < leaves.size(); ++i) {
    if (!leaves[i].defined()) {
      throw_undefined_tensor("ravel, at \"" + structure.path(i) + "\"");
    }
  }
  const bool has_floating = std::ranges::any_of(leaves, has_derivative, &Tensor::dtype);
  std::optional<DType> first;
  for (const Tensor& leaf : leaves) {
    const DType dtype = leaf.dtype();
    const bool is_joined = !has_floating || dtype != uint32;
    leaves_.push_back(
        {leaf.shape(), dtype, is_joined, has_floating && is_integer(dtype) ? leaf : Tensor()});
    if (!is_joined) {
      continue;
    }
    first = first.value_or(dtype);
    has_mixed_dtypes_ = has_mixed_dtypes_ || dtype != *first;
    if (__builtin_add_overflow(size_, leaf.size(), &size_)) {
      fail<ShapeError>("ravel: the tree is too large: its size overflows");
    }
  }
}

Tensor RavelLayout::join(const std::vector<Tensor>& leaves) const {
  std::vector<Tensor> joined;
  for (std::size_t i = 0; i < leaves.size(); ++i) {
    if (leaves_[i].is_joined) {
      joined.push_back(leaves[i]);
    }
  }
  return joined.empty() ? zeros({0}) : concat(joined, none);
}

std::vector<Tensor> RavelLayout::split(const Tensor& flat) const {
  if (!same_sizes(checked_sizes("unravel", flat), Sizes(&size_, 1))) {
    fail<ShapeError>("unravel: the tree needs shape ", Shape{size_}, ", not ", flat.shape());
  }
  std::vector<Tensor> leaves;
  std::int64_t start = 0;
  for (const auto& [shape, dtype, is_joined, original] : leaves_) {
    if (!is_joined) {
      leaves.push_back(original);
      continue;
    }
    const Tensor part = reshape(slice_along(flat, 0, start, product(shape)), shape);
    start += part.size();
    leaves.push_back(has_mixed_dtypes_ ? (is_complex(dtype) ? part : real(part)).astype(dtype)
                                       : part);
    if (original.defined()) {
      // An integer that was rounded to fit the flat form, and has not changed since, is restored.
      const Tensor exact = original.to(flat.device());
      leaves.back() = where(part == exact.astype(flat.dtype()), exact, leaves.back());
    }
  }
  return leaves;
}

}  // namespace tendril::detail
