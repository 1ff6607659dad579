#pragma once

#include <optional>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "lowering/axes.hpp"

namespace tendril::detail::lowering {

/// Elements that lie in row-major order of the axes that are not bound.
struct Memory {
  Ref address = kNone;
  /// In bytes.
  std::vector<std::int64_t> strides{};
  /// The address before anything was stored there, which tells one buffer from another.
  Ref origin = kNone;
};

/// Where a node's elements are, once it has been computed. It may have both.
struct Storage {
  /// In row-major order of the axes that are not bound.
  Refs held{};
  Memory memory{};
};

/// How a sum, or the like, takes in its terms.
struct Reducer {
  std::size_t formula;
  DType dtype;
  Ref identity;
};

/// A term, or the two factors of one.
struct Term {
  Ref value;
  Ref factor = kNone;
};

/// Writes the code for elements of nodes. It is what a node's `element` works with.
class Evaluator {
 public:
  Evaluator(const Graph& graph, const Axes& axes, const scalar::Target& target);

  scalar::Builder& code() { return code_; }

  /// Coordinates along axes of size 1 are ignored.
  Ref element(const Node& node, Index index);

  /// Notes an element that was computed together with another.
  void remember(const Node& node, const Index& index, Ref value);

  /// Whether a coordinate is below `bound`. If that would change along a loop, the loop ends there,
  /// and another takes the rest.
  bool is_below(const Coordinate& coordinate, std::int64_t bound);

  Coordinate sum(const Coordinate& a, const Coordinate& b);
  Coordinate coordinate_of(Ref int64_value);
  Ref int64_of(const Coordinate& coordinate);

  /// The slice or the example that a Control is at.
  Coordinate& position_of(const Control& control) { return positions_[&control]; }

  /// Gives a term from the index of the reader, and that along the reduced `axes` of `operand`.
  using Terms = absl::FunctionRef<Term(const Index& index, const Index& reduced)>;
  Ref reduce(const Node& node, const Index& index, const Node& operand,
             std::span<const std::size_t> axes, const Reducer& reducer, Terms terms);

  /// Gives the next carries.
  using Iteration = absl::FunctionRef<Refs(const Coordinate& coordinate, const Refs& carries)>;

  /// Runs through `size` positions, in as many loops as `is_below` calls for. `like` has the first
  /// carries. Those of an independent loop start afresh in each, and are combined.
  Refs loop(std::int64_t size, const scalar::Region& like, Iteration iteration);

  /// The same along an axis of a node, which may be unrolled.
  Refs fold(const Node& node, std::size_t axis, Refs carries, Iteration iteration);

  // For `emit`.

  Storage& storage_of(const Node& node) { return storage_[node.number]; }
  Ref load(const Memory& memory, DType dtype, const Index& index);
  void store(const Memory& memory, DType dtype, const Index& index, Ref value);

  /// The type of a dtype's values in carries.
  scalar::Type carried_type(DType dtype) const {
    return dtype == bool_ ? mask_type_ : scalar::type_of(dtype);
  }

  /// Calls `visit` with each choice of coordinates for the unrolled axes of a node.
  void for_each_unrolled(const Node& node, Index index,
                         absl::FunctionRef<void(const Index&)> visit);

 private:
  using Key = absl::InlinedVector<std::int64_t, 6>;

  Key key_of(const Node& node, const Index& index) const;
  std::optional<std::int64_t> held_position(const Node& node, const Index& index) const;
  scalar::Instruction access(const Memory& memory, DType dtype, const Index& index);

  const Axes& axes_;
  scalar::Builder code_;
  scalar::Type mask_type_ = scalar::Type::i32;
  std::vector<Storage> storage_;
  absl::flat_hash_map<Key, Ref> known_;
  absl::flat_hash_map<const Control*, Coordinate> positions_;
  /// By counter, how far each open loop may still go.
  absl::flat_hash_map<Ref, std::int64_t> counts_;
};

}  // namespace tendril::detail::lowering
