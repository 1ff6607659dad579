#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <tendril/backend.hpp>
#include <tendril/detail/forest.hpp>

// Checks and names for the leaves of forests.

namespace tendril::detail {

using Specs = std::vector<backend::Spec>;

/// A function of leaves alone.
using LeafFunction = FunctionRef<Tensors(const Tensors&)>;

Specs specs_of(const Tensors& tensors);

/// `tensors` with zeros in place of the undefined ones.
Tensors with_zeros(Tensors tensors, const Specs& specs);

/// The structure alone.
Forest without_leaves(Forest forest);

/// Such as "argument 1 at layers.0.w" or "the result".
std::string describe(const Forest& forest, std::size_t leaf);

/// The leaves as they stand on this thread now. Throws, with the path, for one without a value.
Tensors settled_leaves(std::string_view op, const Forest& forest);

/// Throws TransformError if no leaf is floating.
void require_floating_leaf(std::string_view op, const Forest& primals);

/// The user's function as one of leaves. Its results' structure is left in `results`.
class FlatCall {
 public:
  FlatCall(std::string_view op, FlatFunction function, Forest& results)
      : op_(op), function_(function), results_(results) {}

  Tensors operator()(const Tensors& arguments) const {
    results_ = function_(arguments);
    Tensors leaves = settled_leaves(op_, results_);
    results_.leaves.clear();
    return leaves;
  }

 private:
  std::string_view op_;
  FlatFunction function_;
  Forest& results_;
};

/// The leaves of `given`, which are derivatives of the trees `like` whose leaves have `specs`;
/// those of integer leaves come back undefined. Throws, with the path and the `noun` for `given`,
/// unless structures, shapes and dtypes match.
Tensors matching_leaves(std::string_view op, std::string_view noun, const Forest& given,
                        const Forest& like, const Specs& specs);

}  // namespace tendril::detail
