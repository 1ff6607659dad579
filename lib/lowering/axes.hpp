#pragma once

#include <vector>

#include <absl/container/flat_hash_map.h>

#include "lowering/graph.hpp"

namespace tendril::detail::lowering {

/// Axes that links and ties join form a class. A class is either looped over, or unrolled, so that
/// each of its coordinates is a constant.
///
/// If no step of a loop mixes the positions along a class, as for the batch of `vmap`, the class
/// may be bound: its loop goes around the whole Control, and inside that it counts as no axis.
class Axes {
 public:
  struct Class {
    std::size_t number;
    std::int64_t size;
  };

  /// Throws Unsupported if hints contradict each other.
  /// Without vector lanes or the threads of a GPU, a loop over a short axis gains nothing.
  Axes(const Graph& graph, bool has_lanes);

  std::size_t class_of(const Node& node, std::size_t axis) const {
    return classes_[node.first_axis + axis];
  }

  bool is_unrolled(const Node& node, std::size_t axis) const {
    return !has_loop_[class_of(node, axis)];
  }

  /// These two see a class as it is in the node's own block.
  bool is_bound(const Node& node, std::size_t axis) const {
    return is_bound(class_of(node, axis), node.block);
  }
  bool is_looped(const Node& node, std::size_t axis) const {
    return has_loop_[class_of(node, axis)] && !is_bound(node, axis);
  }

  /// Whether it has a looped axis. The elements of all other nodes can be scalar values.
  bool is_large(const Node& node) const { return looped_axes(node) != 0; }
  std::uint64_t looped_axes(const Node& node) const;

  /// Those that no Control around it binds already.
  std::span<const Class> bound_by(const Control& control) const;

 private:
  struct Facts {
    std::int64_t size = 1;
    bool is_grouped = false;
    bool is_indexed = false;
    bool must_unroll = false;
  };

  void join_classes();
  void note_links(const Node& reader, const Read& read);
  void gather_facts();
  bool is_bound(std::size_t number, const Block* block) const;
  bool is_separable(const Control& control, std::size_t number) const;
  void bind_examples(const Control& control);
  void bind_batches(const Control& control);
  void loop_over_costly();
  void limit_unrolling();

  const Graph& graph_;
  /// For each axis, the number of one axis of its class.
  std::vector<std::size_t> classes_;
  std::vector<Facts> facts_;
  std::vector<bool> has_loop_;
  absl::flat_hash_map<const Control*, std::vector<Class>> bound_;
};

}  // namespace tendril::detail::lowering
