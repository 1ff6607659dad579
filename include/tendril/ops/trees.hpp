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
  struct Leaf {
    Shape shape;
    DType dtype;
    /// Whether it has a place in the flat form.
    bool is_joined;
    /// The leaf itself, if the flat form cannot give it back.
    Tensor original;
  };

  std::vector<Leaf> leaves_;
  std::int64_t size_ = 0;
  bool has_mixed_dtypes_ = false;
};

}  // namespace detail

/// All elements of a tree as one 1-D tensor of the promoted dtype, and the function that turns such
/// a tensor into a tree again. That function throws ShapeError for another size. It restores the
/// leaves' dtypes if they differed, and otherwise keeps the dtype that it is given. Beside a
/// floating leaf, uint32 leaves are taken for random keys and counts: they are not in the tensor,
/// and the function gives them back as they were.
template <tree::Tree T>
[[nodiscard]] auto ravel(const T& tensors) {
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
