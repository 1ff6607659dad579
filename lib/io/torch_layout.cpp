#include "io/torch_layout.hpp"

#include <algorithm>
#include <map>
#include <span>
#include <string>

#include <tendril/core.hpp>

#include "io/errors.hpp"
#include "io/parts.hpp"

namespace tendril::io::detail {
namespace {

using Members = std::span<const LayerMember>;

/// Adds to `found` a copy of all that lies under the first place of each shared pointer.
template <class Value>
void add_repeats(const Inventory& inventory, std::map<std::string, Value>& found) {
  for (const auto& [name, first] : inventory.repeats) {
    std::map<std::string, Value> copies;
    for (auto at = found.lower_bound(first); at != found.end() && at->first.starts_with(first);
         ++at) {
      if (is_under(at->first, first)) {
        copies.emplace(name + at->first.substr(first.size()), at->second);
      }
    }
    found.merge(copies);
  }
}

/// The tensors and the layers of a tree, under all their paths.
class Conversion {
 public:
  Conversion(const Inventory& inventory, const std::vector<NamedArray>& arrays) {
    for (const auto& [name, array] : arrays) {
      arrays_.emplace(name, array);
    }
    for (const Part& part : inventory.parts) {
      const auto found = arrays_.find(part.name);
      if (found != arrays_.end() && part.treatment.role == Role::kNotInTorch) {
        arrays_.erase(found);
      } else if (found != arrays_.end() && is_weight(part)) {
        found->second = untransposed(found->second, axes_from_torch(found->second.shape().size()));
      }
    }
    for (const auto& [name, members] : inventory.layers) {
      layers_.emplace(name, members);
      for (const LayerMember& member : members) {
        add_what_torch_needs(name, member);
      }
    }
    add_repeats(inventory, arrays_);
    add_repeats(inventory, layers_);
    for (const auto& [name, members] : layers_) {
      for (const LayerMember& member : members) {
        if (member.role == Role::kPacked) {
          pack(name, members, member.torch_name);
        }
      }
    }
  }

  std::vector<NamedArray> entries() const {
    std::vector<NamedArray> entries;
    entries.reserve(arrays_.size());
    for (const auto& [path, array] : arrays_) {
      entries.push_back({torch_name(path), array});
    }
    return entries;
  }

 private:
  void add_what_torch_needs(const std::string& layer, const LayerMember& member) {
    if (member.role == Role::kOnlyInTorch) {
      arrays_.emplace(joined(layer, member.name), zeros({}, int64));
    } else if (member.role == Role::kSecondBias) {
      if (const auto first = arrays_.find(joined(layer, member.like)); first != arrays_.end()) {
        arrays_.emplace(joined(layer, member.name), zeros_like(first->second));
      }
    }
  }

  /// PyTorch packs them only if they have one shape.
  void pack(const std::string& layer, Members members, std::string_view whole) {
    const std::vector<std::string> paths = packed_paths(layer, members, whole);
    std::vector<Tensor> pieces;
    for (const std::string& path : paths) {
      const auto found = arrays_.find(path);
      if (found == arrays_.end() || found->second.ndim() == 0 ||
          (!pieces.empty() && found->second.shape() != pieces[0].shape())) {
        return;
      }
      pieces.push_back(found->second.to(tendril::cpu));
    }
    for (const std::string& path : paths) {
      arrays_.erase(path);
    }
    arrays_.emplace(joined(layer, whole), concat(pieces));
  }

  /// Each layer on the way respells what lies under it, the innermost first.
  std::string torch_name(std::string path) const {
    for (std::size_t end = path.size(); end != 0;) {
      const std::size_t dot = path.rfind('.', end - 1);
      end = dot == std::string::npos ? 0 : dot;
      if (const auto layer = layers_.find(path.substr(0, end)); layer != layers_.end()) {
        path = joined(layer->first, respelled(layer->second, path.substr(end == 0 ? 0 : end + 1)));
      }
    }
    return path;
  }

  static std::string respelled(Members members, const std::string& rest) {
    for (const LayerMember& member : members) {
      if (member.role == Role::kPacked || !is_under(rest, member.name)) {
        continue;
      }
      if (member.role == Role::kSequence) {
        return rest.substr(member.name.size() + 1);
      }
      return member.torch_name.empty()
                 ? rest
                 : std::string(member.torch_name) + rest.substr(member.name.size());
    }
    return rest;
  }

  std::map<std::string, Tensor> arrays_;
  std::map<std::string, Members> layers_;
};

}  // namespace

Shape axes_from_torch(std::size_t rank) {
  Shape axes;
  for (std::size_t axis = 2; axis < rank; ++axis) {
    axes.push_back(axis);
  }
  for (std::size_t axis = std::min<std::size_t>(rank, 2); axis > 0; --axis) {
    axes.push_back(axis - 1);
  }
  return axes;
}

Tensor untransposed(const Tensor& transposed, const Shape& axes) {
  Shape inverse = axes;
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    inverse[axes[axis]] = static_cast<std::int64_t>(axis);
  }
  return transpose(transposed, inverse);
}

void require_unstacked(std::string_view op, const Inventory& inventory) {
  for (const Part& part : inventory.parts) {
    if (part.treatment.role == Role::kMatrix && part.tensor.defined() && !is_vacant(part) &&
        part.tensor.ndim() > 2) {
      fail<TreeError>(
          op, ": ", quote(part.name), " has shape ", part.tensor.shape(),
          ", but PyTorch's layout has no stacks of layers; use a container of single layers");
    }
  }
}

void expect_second_biases(Inventory& inventory) {
  std::map<std::string_view, Part*> parts;
  for (Part& part : inventory.parts) {
    parts.emplace(part.name, &part);
  }
  for (const auto& [layer, members] : inventory.layers) {
    for (const LayerMember& member : members) {
      if (member.role != Role::kSecondBias) {
        continue;
      }
      Part& second = *parts.at(joined(layer, member.name));
      if (is_vacant(second)) {
        second.tensor = parts.at(joined(layer, member.like))->tensor;
        second.handle.may_be_missing = true;
      }
    }
  }
}

std::vector<NamedArray> state_dict_of(const Inventory& inventory,
                                      const std::vector<NamedArray>& arrays) {
  require_unstacked("io::save", inventory);
  return Conversion(inventory, arrays).entries();
}

}  // namespace tendril::io::detail
