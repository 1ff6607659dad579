#include "lowering/evaluator.hpp"

#include <algorithm>
#include <ranges>

namespace tendril::detail::lowering {
namespace {

using scalar::Op;
using scalar::Region;
using scalar::Type;

/// More code than this takes too long to write, and falls out of every cache.
constexpr std::size_t kMostInstructions = 1'000'000;

/// So many sums run side by side in one loop.
constexpr std::size_t kMostAccumulators = 8;

/// The steps of one reduction for several elements of its result.
class Accumulation {
 public:
  Accumulation(Evaluator& in, const Reducer& reducer, Evaluator::Terms terms)
      : in_(in), reducer_(reducer), terms_(terms) {}

  /// The first `level` of the loops are open.
  Refs over_loops(std::size_t level, Index reduced) {
    const Refs identities(indices.size(), reducer_.identity);
    const Region like{.is_independent = true,
                      .combine = reducer_.formula,
                      .dtype = reducer_.dtype,
                      .carries = scalar::carries_from(identities)};
    const auto [axis, size] = looped[level];
    return in_.loop(size, like, [&, axis = axis](const Coordinate& at, Refs totals) {
      reduced[axis] = at;
      const Refs inner = level + 1 < looped.size() ? over_loops(level + 1, reduced) : Refs();
      for (std::size_t i = 0; i < totals.size(); ++i) {
        totals[i] = inner.empty() ? with_unrolled(totals[i], indices[i], reduced)
                                  : combined(totals[i], inner[i]);
      }
      return totals;
    });
  }

  /// `total`, if there is one, with the terms along the unrolled axes.
  Ref with_unrolled(Ref total, const Index& index, Index reduced) {
    scalar::Builder& code = in_.code();
    const Type type = scalar::type_of(reducer_.dtype);
    std::int64_t count = 1;
    for (const auto& [axis, size] : unrolled) {
      count *= size;
    }
    Refs values;
    for (std::int64_t i = 0; i < count; ++i) {
      std::int64_t rest = i;
      for (const auto& [axis, size] : std::views::reverse(unrolled)) {
        reduced[axis] = {rest % size};
        rest /= size;
      }
      const auto [value, factor] = terms_(index, reduced);
      if (factor == kNone) {
        values.push_back(value);
      } else {
        const Ref zero = is_real(type) ? code.structural_zero(type) : reducer_.identity;
        total = code.apply(Op::fma, type, value, factor, total == kNone ? zero : total);
      }
    }
    // The kernels start from +0, which keeps a sum from being -0. A derivative drops that sign.
    const bool is_real_sum = is_real(type) && reducer_.formula == formula::kIndex<formula::Add>;
    if (total == kNone && is_real_sum &&
        std::ranges::none_of(values, [&](Ref value) { return code[value].is_structural; })) {
      values.push_back(reducer_.identity);
    }
    return values.empty() ? total : total == kNone ? tree(values) : combined(total, tree(values));
  }

  /// The elements of the result.
  std::vector<Index> indices;
  /// The position among the reduced axes, and the size.
  std::vector<std::pair<std::size_t, std::int64_t>> looped;
  std::vector<std::pair<std::size_t, std::int64_t>> unrolled;

 private:
  Ref combined(Ref a, Ref b) {
    return scalar::compute(in_.code(), reducer_.formula, reducer_.dtype, a, b);
  }

  Ref tree(std::span<const Ref> values) {
    if (values.size() == 1) {
      return values[0];
    }
    const Ref left = tree(values.first(values.size() / 2));
    return combined(left, tree(values.subspan(values.size() / 2)));
  }

  Evaluator& in_;
  const Reducer& reducer_;
  Evaluator::Terms terms_;
};

}  // namespace

Evaluator::Evaluator(const Graph& graph, const Axes& axes, const scalar::Target& target)
    : axes_(axes), code_(target), storage_(graph.nodes().size()) {
  if (std::ranges::count(graph.nodes(), float64, &Node::dtype) > 0) {
    mask_type_ = Type::i64;
  }
}

Evaluator::Key Evaluator::key_of(const Node& node, const Index& index) const {
  Key key{static_cast<std::int64_t>(node.number), 0};
  std::int64_t stride = 1;
  for (std::size_t axis = index.size(); axis-- > 0; stride *= node.shape.data()[axis]) {
    if (node.shape.data()[axis] != 1) {
      key[1] += index[axis].offset * stride;
      if (!index[axis].is_constant()) {
        key.insert(key.end(), {index[axis].variable, index[axis].scale * stride});
      }
    }
  }
  return key;
}

std::optional<std::int64_t> Evaluator::held_position(const Node& node, const Index& index) const {
  std::int64_t position = 0;
  for (std::size_t axis = 0; axis < index.size(); ++axis) {
    if (index[axis].is_constant()) {
      position = position * node.shape.data()[axis] + index[axis].offset;
    } else if (!axes_.is_bound(node, axis)) {
      return std::nullopt;
    }
  }
  return position;
}

Ref Evaluator::element(const Node& node, Index index) {
  for (std::size_t axis = 0; axis < index.size(); ++axis) {
    index[axis] = node.shape.data()[axis] == 1 ? Coordinate() : index[axis];
  }
  const Storage& storage = storage_[node.number];
  if (node.known != nullptr || !storage.held.empty()) {
    if (const std::optional<std::int64_t> position = held_position(node, index)) {
      return node.known == nullptr ? storage.held[*position]
                                   : scalar::literal(code_, node.dtype,
                                                     node.known + *position * itemsize(node.dtype));
    }
  }
  if (storage.memory.address != kNone) {
    return load(storage.memory, node.dtype, index);
  }
  if (node.kind == Node::Kind::view) {
    return node.element(*this, node, index);
  }
  Key key = key_of(node, index);
  if (const auto found = known_.find(key);
      found != known_.end() && code_.is_visible(found->second)) {
    return found->second;
  }
  if (code_.size() > kMostInstructions) {
    throw Unsupported();
  }
  const Ref value = node.element(*this, node, index);
  return known_[std::move(key)] = value;
}

void Evaluator::remember(const Node& node, const Index& index, Ref value) {
  known_[key_of(node, index)] = value;
}

bool Evaluator::is_below(const Coordinate& coordinate, std::int64_t bound) {
  const bool starts_below = coordinate.offset < bound;
  if (!coordinate.is_constant() && starts_below == (coordinate.scale > 0)) {
    const std::int64_t room =
        starts_below ? bound - 1 - coordinate.offset : coordinate.offset - bound;
    std::int64_t& count = counts_.at(coordinate.variable);
    count = std::min(count, room / std::abs(coordinate.scale) + 1);
  }
  return starts_below;
}

Coordinate Evaluator::sum(const Coordinate& a, const Coordinate& b) {
  if (a.is_constant() || b.is_constant()) {
    return a.is_constant() ? b.moved(a.offset) : a.moved(b.offset);
  }
  return {a.offset + b.offset,
          code_.advance(code_.advance(kNone, a.variable, a.scale), b.variable, b.scale), 1};
}

Coordinate Evaluator::coordinate_of(Ref int64_value) {
  if (const auto bits = code_.bits_of(int64_value)) {
    return {static_cast<std::int64_t>(*bits)};
  }
  return {0, code_.convert(Type::index, Type::i64, int64_value), 1};
}

Ref Evaluator::int64_of(const Coordinate& coordinate) {
  const Ref scaled = coordinate.is_constant()
                         ? kNone
                         : code_.advance(kNone, coordinate.variable, coordinate.scale);
  return code_.convert(Type::i64, Type::index, code_.advance(scaled, kNone, coordinate.offset));
}

Refs Evaluator::loop(std::int64_t size, const Region& like, Iteration iteration) {
  Refs results;
  for (std::int64_t start = 0; start < size;) {
    Region header = like;
    if (start > 0 && !like.is_independent) {
      header.carries = scalar::carries_from(results);
    }
    const Region& region = code_.open(std::move(header));
    const Ref counter = region.counter;
    counts_[counter] = size - start;
    Refs next = iteration({start, counter, 1}, scalar::variables_of(region));
    for (std::size_t i = 0; i < next.size(); ++i) {
      // Masks come in either width.
      const Type type = code_[like.carries[i].first].type;
      next[i] = width_of(code_[next[i]].type) == width_of(type) ? next[i]
                                                                : code_.mask_like(type, next[i]);
    }
    code_.innermost().count = counts_[counter];
    Refs found = code_.close(next);
    for (std::size_t i = 0; start > 0 && like.is_independent && i < found.size(); ++i) {
      found[i] = scalar::compute(code_, like.combine, like.dtype, results[i], found[i]);
    }
    results = std::move(found);
    start += counts_[counter];
  }
  return results;
}

Refs Evaluator::fold(const Node& node, std::size_t axis, Refs carries, Iteration iteration) {
  if (axes_.is_looped(node, axis)) {
    return loop(node.shape[axis], {.carries = scalar::carries_from(carries)}, iteration);
  }
  for (std::int64_t i = 0; i < node.shape[axis]; ++i) {
    carries = iteration({i}, carries);
  }
  return carries;
}

void Evaluator::for_each_unrolled(const Node& node, Index index,
                                  absl::FunctionRef<void(const Index&)> visit) {
  absl::InlinedVector<std::size_t, 4> unrolled;
  for (std::size_t axis = index.size(); axis-- > 0;) {
    if (axes_.is_unrolled(node, axis)) {
      index[unrolled.emplace_back(axis)] = {};
    }
  }
  for (bool goes_on = node.size() > 0; goes_on;) {
    visit(index);
    goes_on = std::ranges::any_of(unrolled, [&](std::size_t axis) {
      index[axis].offset = (index[axis].offset + 1) % node.shape[axis];
      return index[axis].offset != 0;
    });
  }
}

Ref Evaluator::reduce(const Node& node, const Index& index, const Node& operand,
                      std::span<const std::size_t> axes, const Reducer& reducer, Terms terms) {
  Accumulation sums(*this, reducer, terms);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    (axes_.is_looped(operand, axes[i]) ? sums.looped : sums.unrolled)
        .emplace_back(i, operand.shape[axes[i]]);
  }
  if (sums.looped.empty()) {
    return sums.with_unrolled(kNone, index, Index(axes.size()));
  }
  // One sum would wait for each addition, so its neighbours share the loop.
  const Key wanted = key_of(node, index);
  std::optional<std::size_t> position;
  for_each_unrolled(node, index, [&](const Index& each) {
    if (sums.indices.size() == kMostAccumulators && !position) {
      sums.indices.clear();
    }
    if (sums.indices.size() < kMostAccumulators) {
      position = key_of(node, each) == wanted ? sums.indices.size() : position;
      sums.indices.push_back(each);
    }
  });
  const Refs totals = sums.over_loops(0, Index(axes.size()));
  for (std::size_t i = 0; i < totals.size(); ++i) {
    remember(node, sums.indices[i], totals[i]);
  }
  return totals.at(position.value_or(totals.size()));
}

scalar::Instruction Evaluator::access(const Memory& memory, DType dtype, const Index& index) {
  std::int64_t offset = 0;
  absl::InlinedVector<std::pair<Ref, std::int64_t>, 4> terms;
  for (std::size_t axis = 0; axis < index.size(); ++axis) {
    offset += index[axis].offset * memory.strides[axis];
    if (!index[axis].is_constant()) {
      terms.emplace_back(index[axis].variable, index[axis].scale * memory.strides[axis]);
    }
  }
  // Outer loops first, so that inner ones need not repeat their part.
  std::ranges::sort(terms, {}, [&](const auto& term) {
    return std::pair(code_.depth_of(term.first), term.first);
  });
  Ref address = memory.address;
  for (const auto& [variable, scale] : terms) {
    address = code_.advance(address, variable, scale);
  }
  return {.op = Op::load,
          .type = carried_type(dtype),
          .from = scalar::type_of(dtype),
          .in = {address, kNone, kNone},
          .immediate = offset};
}

Ref Evaluator::load(const Memory& memory, DType dtype, const Index& index) {
  return code_.emit(access(memory, dtype, index));
}

void Evaluator::store(const Memory& memory, DType dtype, const Index& index, Ref value) {
  scalar::Instruction store = access(memory, dtype, index);
  store.op = Op::store;
  store.type = dtype == bool_ ? integer_like(code_[value].type) : store.type;
  store.in[2] = value;
  code_.emit(store);
}

}  // namespace tendril::detail::lowering
