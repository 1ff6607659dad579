#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <tendril/detail/function_ref.hpp>
#include <tendril/detail/pooled.hpp>
#include <tendril/ops/creation.hpp>
#include <tendril/state/variable.hpp>
#include <tendril/tree.hpp>

// The untyped form in which trees and functions reach the compiled transforms.

namespace tendril::detail {

using Tensors = PooledVector<Tensor>;

/// The type that a `T` has once it is flattened and rebuilt.
template <class T>
using Rebuilt = tree::detail::Rebound<tree::detail::Owned<T>, tree::DeclaredLeaves>;

template <class... T>
constexpr bool any_is_variable(tree::detail::List<T...> /*types*/) {
  return (is_variable<T> || ...);
}

template <class T>
concept HoldsVariable = any_is_variable(tree::detail::Reachable<T, tree::DeclaredLeaves>());

/// The policy that sees every place where a Variable is, shared or not.
struct TensorsAndVariables {
  template <class T>
  static constexpr bool is_leaf = is_variable<T> || tree::DeclaredLeaves::is_leaf<T>;
};

/// Several trees, such as the arguments of a call, with their leaves in one list. Each place that
/// holds a Variable is a leaf, whose tensor is the content of the cell.
struct FlatTrees {
  /// The `argument` of a tree that is not one.
  static constexpr int kResult = -1;

  struct Tree {
    tree::Structure structure;
    std::size_t first_leaf;
    int argument;
    /// It was a C++ number, which takes the dtype of what it is compared with.
    bool weak;
    /// What messages call it, if not by its position.
    std::string_view name{};
  };

  /// A leaf that is a Variable.
  struct Slot {
    std::size_t leaf;
    /// The first leaf with this cell, which alone counts.
    std::size_t first_leaf;
    std::shared_ptr<Cell> cell;
    /// The cell was made inside the transform, so it holds tracers and a result needs another.
    bool is_new;
  };

  FlatTrees();
  FlatTrees(const FlatTrees& other);
  FlatTrees(FlatTrees&& other) noexcept;
  FlatTrees& operator=(const FlatTrees& other);
  FlatTrees& operator=(FlatTrees&& other) noexcept;
  ~FlatTrees();

  template <class T>
  void add(const T& value, int argument = kResult);

  /// As `add`, but a number becomes a 0-d tensor instead of static data.
  template <class T>
  void add_lifted(const T& value, int argument = kResult) {
    if constexpr (Number<T>) {
      add(tensor(value), argument);
      trees.back().weak = true;
    } else {
      add(value, argument);
    }
  }

  /// Tree number `i`, which must be a `T`, made with its share of `from` and with fresh cells.
  template <class T>
  T rebuild(std::size_t i, const Tensors& from) const;

  /// Tree number `i` as it is, with its own cells unless they are new.
  template <class T>
  T rebuild(std::size_t i = 0) const;

  /// Makes room for a tree's leaves, and gives the structure that is to describe it.
  tree::Structure begin_tree();

  /// Adds a Variable of that tree.
  void add_slot(const CellHandle& handle);

  /// The tree has the last `structure.size()` leaves.
  void end_tree(tree::Structure&& structure, int argument);

  /// Null for a plain tensor.
  const Slot* variable_at(std::size_t leaf) const;

  bool is_frozen(std::size_t leaf) const { return !frozen.empty() && frozen[leaf] != 0; }

  PooledVector<Tree> trees;
  Tensors leaves;
  /// In the order of their leaves.
  PooledVector<Slot> variables;
  /// For each leaf, whether it is left out of a derivative. Empty if none is.
  std::vector<char> frozen;
  /// The plain leaves that may be frozen gradients, in order. See Note [Frozen gradients].
  std::vector<std::size_t> marked;
};

/// Rebuilds flat trees from a list of leaves. Trees that shared a cell share one again.
class Rebuilder {
 public:
  /// `traced` keeps them too, for the arguments that a transform gives its function.
  enum class Cells { fresh, kept, traced };

  Rebuilder(const FlatTrees& flat, const Tensors& leaves, Cells cells);
  ~Rebuilder();

  template <class T>
  T make(std::size_t i) {
    const FlatTrees::Tree& entry = flat_.trees[i];
    if constexpr (HoldsVariable<T>) {
      return tree::detail::build<T, TensorsAndVariables, Leaf>(
          entry.structure, Leaf{this, entry.first_leaf}, entry.structure.size());
    } else {
      return tree::detail::build<T, tree::DeclaredLeaves, const Tensor&>(
          entry.structure, leaves_.data() + entry.first_leaf, entry.structure.size());
    }
  }

 private:
  /// An iterator that is its own element, and becomes whichever type the tree has there.
  struct Leaf {
    Rebuilder* owner;
    std::size_t position;

    Leaf operator*() const { return *this; }
    Leaf operator++(int) { return {owner, position++}; }
    operator Tensor() const { return owner->leaves_[position]; }

    template <class K>
    operator Variable<K>() const {
      return VariableAccess::adopt<K>(owner->handle_at(position));
    }
  };

  CellHandle handle_at(std::size_t leaf);

  const FlatTrees& flat_;
  /// The leaves with the marks of the results, if there are any.
  Tensors marked_leaves_;
  const Tensors& leaves_;
  Cells cells_;
  PooledVector<std::shared_ptr<Cell>> made_;
};

struct WriteFlatTrees : tree::detail::WriteEncoding<Tensors> {
  FlatTrees& flat;

  template <class Leaf>
  bool leaf(const tree::detail::Path& /*path*/, const Leaf& found) {
    if constexpr (is_variable<Leaf>) {
      flat.add_slot(VariableAccess::handle(found));
    } else {
      static_assert(std::is_same_v<Leaf, Tensor>,
                    "tree: this type holds leaves of another type than Tensor");
      if (tree::Node<Tensor>::has_mark(found)) [[unlikely]] {
        flat.marked.push_back(leaves.size());
      }
      leaves.push_back(found);
    }
    return true;
  }
};

template <class T>
void FlatTrees::add(const T& value, int argument) {
  using namespace tree::detail;
  using Policy = std::conditional_t<HoldsVariable<T>, TensorsAndVariables, tree::DeclaredLeaves>;
  tree::Structure structure = begin_tree();
  const std::size_t first = leaves.size();
  tree::detail::read<Policy, Reading::kRecord>(
      "tree::flatten", WriteFlatTrees{{{leaves}, StructureAccess::encoding(structure)}, *this},
      value);
  StructureAccess::finish(structure, Descriptor<Owned<T>, Policy>::type, leaves.size() - first);
  end_tree(std::move(structure), argument);
}

template <class T>
T FlatTrees::rebuild(std::size_t i, const Tensors& from) const {
  return Rebuilder(*this, from, Rebuilder::Cells::fresh).make<T>(i);
}

template <class T>
T FlatTrees::rebuild(std::size_t i) const {
  return Rebuilder(*this, leaves, Rebuilder::Cells::kept).make<T>(i);
}

/// Flat trees of results.
template <class... T>
FlatTrees flat_trees_of(const T&... results) {
  FlatTrees flat;
  (flat.add(results), ...);
  return flat;
}

/// The user's function, from its traced arguments' leaves to its results.
using FlatFunction = FunctionRef<FlatTrees(Tensors)>;

/// Throws TransformError unless `after` is still the trees of `before`, with the same cells and
/// with `traced` as their plain leaves.
void require_unchanged(std::string_view op, const FlatTrees& before, const Tensors& traced,
                       const FlatTrees& after);

/// Throws TreeError, naming both paths, if one tree holds a Param twice that is not tied.
void require_tied(std::string_view op, const FlatTrees& flat);

}  // namespace tendril::detail
