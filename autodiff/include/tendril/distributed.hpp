#pragma once

// Several processes that run one program, started by mpirun.

#include <type_traits>

#include <tendril/detail/flat_trees.hpp>
#include <tendril/distributed/error.hpp>

namespace tendril::detail {

// Each gives the leaves of its result.
Tensors all_sum_leaves(const FlatTrees& flat);
Tensors all_mean_leaves(const FlatTrees& flat);
Tensors broadcast_leaves(const FlatTrees& flat, Integer root);
Tensors all_gather_leaves(const FlatTrees& flat);

/// What a collective gives for a `T`. A number becomes a 0-d tensor.
template <class T>
using Communicated = Rebuilt<std::conditional_t<Number<T>, Tensor, T>>;

template <class T, class Collective>
Communicated<T> communicate_tree(const T& value, const Collective& collective) {
  static_assert(Number<T> || tree::detail::Holds<Rebuilt<T>, tree::DeclaredLeaves>::leaf,
                "dist::World: this type holds no tensor, so nothing would be sent; convert it with "
                "td::tensor");
  FlatTrees flat;
  flat.add_lifted(value);
  return flat.rebuild<Communicated<T>>(0, collective(flat));
}

}  // namespace tendril::detail

namespace tendril::dist {

/// The processes, or ranks, that mpirun started; without mpirun, this process alone. All Worlds of
/// a process are the same one, and to a tree a World is static data.
///
/// The collectives take a tree or a number, and return a new tree with fresh Variables and with
/// each tensor on the device that it came from. Every rank must make the same calls in the same
/// order, on trees with the same paths, shapes, dtypes and static numbers and strings. Otherwise
/// all of them throw WorldError, and the World stays usable.
///
/// They work under every transform. A gradient is that of the sum of all ranks' losses.
class World {
 public:
  /// The first one waits for the other ranks, and starts MPI unless the program has. Throws
  /// WorldError under mpirun if Tendril was built without MPI, or with another.
  World();

  /// From 0 to `size() - 1`.
  int rank() const;
  int size() const;

  /// The position among the ranks of this machine, as for choosing a GPU.
  int local_rank() const;

  /// Each leaf summed over the ranks, in its own dtype; bools are counted in int64. Random streams
  /// and the frozen cells of a gradient stay as they are.
  template <tree::Tree T>
  [[nodiscard]] detail::Communicated<T> all_sum(const T& tensors) const {
    return detail::communicate_tree(tensors, detail::all_sum_leaves);
  }

  /// As `all_sum`, divided by `size()`. Integers and bools give the default floating dtype, except
  /// in a Variable, which keeps its dtype and is rounded.
  template <tree::Tree T>
  [[nodiscard]] detail::Communicated<T> all_mean(const T& tensors) const {
    return detail::communicate_tree(tensors, detail::all_mean_leaves);
  }

  /// The tree of rank `root`. Throws ValueError if there is no such rank.
  template <tree::Tree T>
  [[nodiscard]] detail::Communicated<T> broadcast(const T& tensors, Integer root = 0) const {
    return detail::communicate_tree(
        tensors, [root](const auto& flat) { return detail::broadcast_leaves(flat, root); });
  }

  /// Each leaf of all ranks, stacked in their order along a new first axis.
  template <tree::Tree T>
  [[nodiscard]] detail::Communicated<T> all_gather(const T& tensors) const {
    return detail::communicate_tree(tensors, detail::all_gather_leaves);
  }

  /// Returns when every rank has called it.
  void barrier() const;
};

}  // namespace tendril::dist
