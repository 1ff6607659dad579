#pragma once

#include <utility>
#include <vector>

#include <tendril/tensor.hpp>
#include <tendril/tree.hpp>

namespace tendril {

namespace detail {

/// Where the leaves of a tree lie in its flat form.
class RavelLayout {
 public:
  RavelLayout(const std::vector<Tensor>& leaves, const tree::Structure& structure);

  Tensor join(const std::vector<Tensor>& leaves) const;
  std::vector<Tensor> split(const Tensor& flat) const;

 private:
  std::vector<Shape> shapes_;
  std::vector<DType> dtypes_;
  std::int64_t size_ = 0;
};

}  // namespace detail

/// All elements of a tree as one 1-D tensor of the promoted dtype, and the function that turns such
/// a tensor into a tree again. That function throws ShapeError for another size. It restores the
/// leaves' dtypes if they differed, and otherwise keeps the dtype that it is given.
template <tree::Tree T>
auto ravel(const T& tensors) {
  auto flat = tree::flatten<Tensor>(tensors);
  detail::RavelLayout layout(flat.leaves, flat.definition);
  Tensor joined = layout.join(flat.leaves);
  return std::pair(std::move(joined), [definition = std::move(flat.definition),
                                       layout = std::move(layout)](const Tensor& values) {
    return tree::unflatten(definition, layout.split(values));
  });
}

/// The tree with every tensor on `device`. Its Variables are fresh cells, shared as the tree's are.
template <tree::Tree T>
[[nodiscard]] auto to(const T& tensors, Device device) {
  return tree::map<Tensor>([device](const Tensor& leaf) { return leaf.to(device); }, tensors);
}

}  // namespace tendril
