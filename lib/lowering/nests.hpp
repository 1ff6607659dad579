#pragma once

#include <optional>
#include <vector>

#include "lowering/evaluator.hpp"
#include "lowering/placement.hpp"

namespace tendril::detail::lowering {

/// Writes nests of loops, and gives nodes their memory. Inside the loops of bound classes, a node
/// stands for its elements at the current position, and each position has memory of its own.
class NestWriter {
 public:
  NestWriter(const Axes& axes, const Placement& placement, Evaluator& in)
      : axes_(axes), placement_(placement), in_(in) {}

  /// Any but that of a Control.
  void write(const Nest& nest);

  /// Writes `body` inside a loop over each class.
  void bind(std::span<const Axes::Class> classes, absl::FunctionRef<void()> body);
  std::optional<Coordinate> bound_coordinate(const Node& node, std::size_t axis) const;

  /// With a loop over each axis that is neither bound nor unrolled.
  void for_each_element(const Node& node, absl::FunctionRef<void(const Index&)> visit);

  Memory memory_at(Ref address, const Node& like) const;
  Memory allocate(const Node& like);

  /// The same memory, for loads that must see what has been stored so far.
  Memory published(Memory memory);

  /// Returns `to`, published.
  Memory copy(const Node& node, const Memory& to);

  /// If the node is yet to be computed into memory, and has no such aim, that memory is `memory`.
  void aim(const Node& node, const Memory& memory);

 private:
  struct Binding {
    Axes::Class bound;
    Coordinate coordinate;
  };

  using Visit = absl::FunctionRef<void(const Index&)>;

  void open_loops(std::span<const std::int64_t> sizes, Index& at, Visit visit);

  /// In row-major order, as far as the axes go that the bits of `ordered` mark.
  void visit_in_order(const Node& node, std::uint64_t ordered, Index& at, Visit visit);

  void visit_root(const Nest::Root& root, const Index& at, Visit visit);
  Memory memory_for(const Node& node);
  void write_update(const Nest& nest);

  const Axes& axes_;
  const Placement& placement_;
  Evaluator& in_;
  std::vector<Binding> bindings_;
  absl::flat_hash_map<const Node*, Memory> aims_;
};

}  // namespace tendril::detail::lowering
