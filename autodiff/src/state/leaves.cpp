#include "state/leaves.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "core/tracer.hpp"
#include "ops/structural_zeros.hpp"
#include "state/cell.hpp"

namespace tendril::detail {

Specs specs_of(const Tensors& tensors) {
  Specs specs(tensors.size());
  std::ranges::transform(tensors, specs.begin(), backend::spec_of);
  return specs;
}

bool has_spec(const Tensor& tensor, const backend::Spec& spec) {
  const Header& header = header_of(tensor);
  return header.dtype == spec.dtype && header.device == spec.device &&
         same_sizes(sizes_of(header), spec.shape);
}

std::string to_string(const backend::Spec& spec) {
  return concatenate(spec.dtype, " ", spec.shape,
                     spec.device == Device{} ? "" : concatenate(" on ", spec.device));
}

Tensors with_zeros(Tensors tensors, const Specs& specs) {
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (!tensors[i].defined()) {
      tensors[i] = structural_zeros(specs[i]);
    }
  }
  return tensors;
}

FlatTrees without_leaves(FlatTrees flat) {
  flat.leaves.clear();
  return flat;
}

const FlatTrees::Tree& tree_of(const FlatTrees& flat, std::size_t leaf) {
  return *std::ranges::find_if(flat.trees, [&](const FlatTrees::Tree& each) {
    return leaf < each.first_leaf + each.structure.size();
  });
}

std::string describe(const FlatTrees& flat, const FlatTrees::Tree& entry) {
  if (!entry.name.empty()) {
    return std::string(entry.name);
  }
  if (entry.argument != FlatTrees::kResult) {
    return concatenate("argument ", entry.argument);
  }
  return flat.trees.size() == 1
             ? "the result"
             : concatenate("part ", &entry - flat.trees.data(), " of the result");
}

std::string describe(const FlatTrees& flat, std::size_t leaf) {
  const FlatTrees::Tree& entry = tree_of(flat, leaf);
  const std::string path = entry.structure.path(leaf - entry.first_leaf);
  return describe(flat, entry) + (path.empty() ? "" : " at " + path);
}

std::string describe(const Cell& cell, std::initializer_list<const FlatTrees*> all_trees) {
  for (const FlatTrees* flat : all_trees) {
    if (const std::optional<std::size_t> leaf = CellIndex(*flat).leaf_of(cell)) {
      return describe(*flat, *leaf);
    }
  }
  const Tensor value = cell.load();
  return concatenate("a captured ", cell.kind().kind_name(),
                     is_vacancy(value) ? "" : concatenate(" of shape ", value.shape()));
}

CellIndex::CellIndex(const FlatTrees& flat) {
  for (const FlatTrees::Slot& slot : flat.variables) {
    leaves_.emplace_back(slot.cell.get(), slot.leaf);
  }
  std::ranges::sort(leaves_);
}

std::optional<std::size_t> CellIndex::leaf_of(const Cell& cell) const {
  const auto found = std::ranges::lower_bound(leaves_, std::pair(&cell, std::size_t{0}));
  return found != leaves_.end() && found->first == &cell ? std::optional(found->second)
                                                         : std::nullopt;
}

std::vector<std::pair<std::size_t, std::size_t>> shared_cells(const FlatTrees& a,
                                                              const FlatTrees& b) {
  std::vector<std::pair<std::size_t, std::size_t>> shared;
  if (!b.variables.empty()) {
    const CellIndex index(a);
    for (const FlatTrees::Slot& slot : b.variables) {
      if (const std::optional<std::size_t> leaf = index.leaf_of(*slot.cell)) {
        shared.emplace_back(*leaf, slot.leaf);
      }
    }
  }
  return shared;
}

Tensors settled_leaves(std::string_view op, const FlatTrees& flat) {
  Tensors leaves;
  leaves.reserve(flat.leaves.size());
  for (const Tensor& leaf : flat.leaves) {
    if (!leaf.defined()) {
      throw_undefined_tensor(concatenate(op, ": ", describe(flat, leaves.size())));
    }
    leaves.push_back(settled(op, leaf));
  }
  return leaves;
}

Specs declared_specs(std::string_view op, const FlatTrees& flat) {
  for (std::size_t i = 0; i < flat.leaves.size(); ++i) {
    if (!flat.leaves[i].defined()) {
      throw_undefined_tensor(concatenate(op, ": ", describe(flat, i)));
    }
  }
  return specs_of(flat.leaves);
}

void require_floating_leaf(std::string_view op, const FlatTrees& primals) {
  for (std::size_t i = 0; i < primals.leaves.size(); ++i) {
    // An undefined leaf gets an error of its own.
    const Tensor& leaf = primals.leaves[i];
    if (!leaf.defined() || (has_derivative(leaf.dtype()) && !primals.is_frozen(i))) {
      return;
    }
  }
  fail<TransformError>(op, ": there is nothing to differentiate: ",
                       primals.leaves.empty() ? "the argument holds no tensor"
                       : !primals.frozen.empty()
                           ? "no floating leaf is chosen; by default only Params and plain "
                             "tensors are, and a filter chooses others"
                           : concatenate(describe(primals, 0), " is ", primals.leaves[0].dtype(),
                                         ", and no leaf is floating; convert with astype"));
}

Tensors matching_leaves(std::string_view op, std::string_view noun, const FlatTrees& given,
                        const FlatTrees& like, const Specs& specs) {
  Tensors leaves(specs.size());
  for (std::size_t i = 0; i < like.trees.size(); ++i) {
    const FlatTrees::Tree& wanted = like.trees[i];
    const FlatTrees::Tree& found = given.trees[i];
    const bool is_none =
        wanted.argument != FlatTrees::kResult && found.argument == FlatTrees::kResult;
    if (is_none || wanted.structure.size() == 0) {
      continue;
    }
    tree::detail::require_same_shape(op, wanted.structure, describe(like, wanted), found.structure,
                                     noun);
    for (std::size_t j = 0; j < wanted.structure.size(); ++j) {
      const std::size_t position = wanted.first_leaf + j;
      const backend::Spec& spec = specs[position];
      if (!has_derivative(spec.dtype)) {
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
