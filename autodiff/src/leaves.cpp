#include "leaves.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/tracer.hpp"

namespace tendril::detail {
namespace {

std::string name_of(const Forest& forest, const Forest::Tree& entry) {
  if (entry.argument != Forest::kResult) {
    return concatenate("argument ", entry.argument);
  }
  return forest.trees.size() == 1
             ? "the result"
             : concatenate("part ", &entry - forest.trees.data(), " of the result");
}

}  // namespace

Forest::Forest() = default;
Forest::Forest(const Forest& other) = default;
Forest::Forest(Forest&& other) noexcept = default;
Forest& Forest::operator=(const Forest& other) = default;
Forest& Forest::operator=(Forest&& other) noexcept = default;
Forest::~Forest() = default;

void Forest::append(tree::Structure&& structure, Tensors&& new_leaves, int argument) {
  trees.push_back({std::move(structure), leaves.size(), argument, false});
  if (leaves.empty()) {
    leaves = std::move(new_leaves);
  } else {
    std::ranges::move(new_leaves, std::back_inserter(leaves));
  }
}

void require_unchanged(std::string_view op, const Forest& before, const Tensors& traced,
                       const Forest& after) {
  const auto refuse = [&](const std::string& what) {
    fail<TransformError>(op, ": the function changed ", what,
                         ", and the caller would never see that; take the argument by value or "
                         "const reference, and return what is new");
  };
  for (std::size_t i = 0; i < before.trees.size(); ++i) {
    const tree::Structure& was = before.trees[i].structure;
    const tree::Structure& is = after.trees[i].structure;
    const auto& root = tree::detail::StructureAccess::root;
    // A tuple of references is rebuilt as another type, and then only its leaves compare.
    if (was.size() != is.size() || (&root(op, was) == &root(op, is) && was != is)) {
      refuse("the structure or static data of " + name_of(before, before.trees[i]));
    }
  }
  for (std::size_t leaf = 0; leaf < traced.size(); ++leaf) {
    if (TensorAccess::header(traced[leaf]) != TensorAccess::header(after.leaves[leaf])) {
      refuse(describe(before, leaf));
    }
  }
}

Specs specs_of(const Tensors& tensors) {
  Specs specs(tensors.size());
  std::ranges::transform(tensors, specs.begin(), backend::spec_of);
  return specs;
}

Tensors with_zeros(Tensors tensors, const Specs& specs) {
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (!tensors[i].defined()) {
      tensors[i] = backend::zeros(specs[i]);
    }
  }
  return tensors;
}

Forest without_leaves(Forest forest) {
  forest.leaves.clear();
  return forest;
}

std::string describe(const Forest& forest, std::size_t leaf) {
  const Forest::Tree& entry = *std::ranges::find_if(forest.trees, [&](const Forest::Tree& each) {
    return leaf < each.first_leaf + each.structure.size();
  });
  const std::string path = entry.structure.path(leaf - entry.first_leaf);
  return name_of(forest, entry) + (path.empty() ? "" : " at " + path);
}

Tensors settled_leaves(std::string_view op, const Forest& forest) {
  Tensors leaves;
  leaves.reserve(forest.leaves.size());
  for (const Tensor& leaf : forest.leaves) {
    if (!leaf.defined()) {
      throw_undefined_tensor(concatenate(op, ": ", describe(forest, leaves.size())));
    }
    leaves.push_back(settled(op, leaf));
  }
  return leaves;
}

void require_floating_leaf(std::string_view op, const Forest& primals) {
  // An undefined leaf gets an error of its own.
  const auto may_vary = [](const Tensor& leaf) {
    return !leaf.defined() || is_floating(leaf.dtype());
  };
  if (std::ranges::none_of(primals.leaves, may_vary)) {
    fail<TransformError>(op, ": there is nothing to differentiate: ",
                         primals.leaves.empty()
                             ? "the argument holds no tensor"
                             : concatenate(describe(primals, 0), " is ", primals.leaves[0].dtype(),
                                           ", and no leaf is floating; convert with astype"));
  }
}

Tensors matching_leaves(std::string_view op, std::string_view noun, const Forest& given,
                        const Forest& like, const Specs& specs) {
  Tensors leaves(specs.size());
  for (std::size_t i = 0; i < like.trees.size(); ++i) {
    const Forest::Tree& wanted = like.trees[i];
    const Forest::Tree& found = given.trees[i];
    const bool is_none = wanted.argument != Forest::kResult && found.argument == Forest::kResult;
    if (is_none || wanted.structure.size() == 0) {
      continue;
    }
    tree::detail::require_same_shape(op, wanted.structure, name_of(like, wanted), found.structure,
                                     noun);
    for (std::size_t j = 0; j < wanted.structure.size(); ++j) {
      const std::size_t position = wanted.first_leaf + j;
      const backend::Spec& spec = specs[position];
      if (!is_floating(spec.dtype)) {
        continue;
      }
      const auto subject = [&] {
        return concatenate(op, ": ", noun, " of ", describe(like, position));
      };
      if (!given.leaves[found.first_leaf + j].defined()) {
        throw_undefined_tensor(subject());
      }
      Tensor& leaf = leaves[position] = settled(op, given.leaves[found.first_leaf + j]);
      if (found.weak) {
        leaf = leaf.astype(spec.dtype).to(spec.device);
      }
      if (!same_sizes(backend::sizes(leaf), spec.shape)) {
        fail<ShapeError>(subject(), " has shape ", leaf.shape(), ", but must have ", spec.shape);
      }
      if (leaf.dtype() != spec.dtype) {
        fail<DTypeError>(subject(), " is ", leaf.dtype(), ", but must be ", spec.dtype,
                         "; convert it with astype");
      }
      if (leaf.device() != spec.device) {
        fail<DeviceError>(subject(), " is on ", leaf.device(), ", but must be on ", spec.device);
      }
    }
  }
  return leaves;
}

}  // namespace tendril::detail
