#include <algorithm>
#include <utility>

#include <tendril/backend/builtin_attributes.hpp>

#include "core/axes.hpp"
#include "lowering/evaluator.hpp"
#include "lowering/rules.hpp"

namespace tendril::detail::lowering {
namespace {

using backend::SliceAttributes;
using scalar::Builder;

/// A part with no more positions than this suggests that they are all used one by one.
constexpr std::int64_t kFewPositions = 4;
/// To write so few elements around a slice costs less than a pass of its own.
constexpr std::int64_t kFewElements = 256;

constexpr std::uint64_t bit(std::size_t axis) { return std::uint64_t{1} << axis; }

Node* read_through(Graph& graph, Selection selection, Node::Kind kind) {
  std::vector<Read> reads = std::move(selection.indices);
  reads.insert(reads.begin(), selection.whole);
  return graph.add({.shape = selection.shape,
                    .dtype = selection.whole.node->dtype,
                    .kind = kind,
                    .reads = std::move(reads),
                    .element = [locate = std::move(selection.locate)](
                                   Evaluator& in, const Node& self, const Index& index) {
                      return in.element(*self.reads[0].node, locate(in, index));
                    }});
}

Node* write_through(Graph& graph, Selection selection, Node* values,
                    std::optional<std::size_t> combine) {
  if (values->kind == Node::Kind::view || values == selection.whole.node) {
    // The values may have to be put aside before the writing starts, and only a copy can be.
    values = graph.copy_of(values, true);
  }
  Node part{.shape = selection.shape,
            .dtype = values->dtype,
            .reads = std::move(selection.indices),
            .element =
                [values](Evaluator& in, const Node& /*self*/, const Index& index) {
                  return in.element(*values, broadcast_index(*values, index));
                },
            .stays = true};
  part.reads.insert(part.reads.begin(), broadcast_read(values, selection.shape.size()));
  Node* const added = graph.add(std::move(part));
  return graph.add_update({std::move(selection), added, combine});
}

bool is_whole(const SliceAttributes& slice, const Node& node, std::size_t axis) {
  return slice.counts[axis] == node.shape[axis] && slice.steps[axis] == 1;
}

Selection slice_selection(Graph& graph, Node* whole, const SliceAttributes& slice) {
  Selection selection{slice.counts, {whole, {}}};
  for (std::size_t axis = 0; axis < whole->shape.size(); ++axis) {
    const bool is_cut = !is_whole(slice, *whole, axis);
    selection.whole.links.push_back(is_cut ? Link{.axes = bit(axis)} : Link::same_as(axis));
    if (is_cut && slice.counts[axis] <= kFewPositions && whole->kind != Node::Kind::source) {
      graph.hint(whole, axis, Hint::indexed);
    }
  }
  selection.locate = [slice](Evaluator& /*in*/, Index index) {
    for (std::size_t axis = 0; axis < index.size(); ++axis) {
      index[axis] = index[axis].moved(slice.starts[axis], slice.steps[axis]);
    }
    return index;
  };
  return selection;
}

/// The position in a slice of a coordinate, if it lies inside. A loop's needs a step of 1.
std::optional<Coordinate> position_in(Evaluator& in, const SliceAttributes& slice, std::size_t axis,
                                      const Coordinate& at) {
  const std::int64_t start = slice.starts[axis];
  const std::int64_t step = slice.steps[axis];
  if (step == 1) {
    const bool is_inside = !in.is_below(at, start) && in.is_below(at, start + slice.counts[axis]);
    return is_inside ? std::optional(at.moved(-start)) : std::nullopt;
  }
  const std::int64_t position = (at.offset - start) / step;
  const bool is_inside =
      start + position * step == at.offset && position >= 0 && position < slice.counts[axis];
  return is_inside ? std::optional(Coordinate{position}) : std::nullopt;
}

/// An update whose elements come from the old tensor or from the values, wherever they are read.
Node* overlay(Graph& graph, Node* old, Node* values, const SliceAttributes& slice,
              std::optional<std::size_t> combine) {
  const Selection selection = slice_selection(graph, old, slice);
  const auto element = [=](Evaluator& in, const Node& self, const Index& index) {
    Index inside = index;
    for (std::size_t axis = 0; axis < index.size(); ++axis) {
      if (!is_whole(slice, self, axis)) {
        const std::optional<Coordinate> position = position_in(in, slice, axis, index[axis]);
        if (!position) {
          return in.element(*old, index);
        }
        inside[axis] = *position;
      }
    }
    const Ref before = combine ? in.element(*old, index) : kNone;
    const Ref value = in.element(*values, inside);
    return combine ? scalar::compute(in.code(), *combine, self.dtype, before, value) : value;
  };
  Node* node =
      graph.add({.shape = old->shape,
                 .dtype = old->dtype,
                 .reads = {broadcast_read(old, old->shape.size()), {values, selection.whole.links}},
                 .element = element});
  for (std::size_t axis = 0; axis < old->shape.size(); ++axis) {
    if (!is_whole(slice, *old, axis)) {
      graph.hint(node, axis, slice.steps[axis] == 1 ? Hint::grouped : Hint::unrolled);
    }
  }
  return node;
}

/// Whether all of a short constant lies within an axis.
bool is_known_to_fit(const Node& indices, std::int64_t size) {
  if (indices.known == nullptr || indices.size() > kLongestGrouped) {
    return false;
  }
  const std::span values(reinterpret_cast<const std::int64_t*>(indices.known), indices.size());
  return std::ranges::all_of(values, [&](std::int64_t i) { return i >= -size && i < size; });
}

/// Indices from 0 up to `size`. One that was out of range fails, and is 0.
Node* checked_indices(Graph& graph, Node* indices, std::int64_t size, std::string_view op) {
  using namespace formula;
  const std::int64_t failure = graph.add_index_failure(op, size);
  Node node = combination(
      {indices->shape, int64}, {&indices, 1}, [=](Builder& code, std::span<const Ref> x) {
        const Ref zero = code.constant(scalar::Type::i64, 0);
        const Ref end = code.constant(scalar::Type::i64, static_cast<std::uint64_t>(size));
        const Ref is_negative = scalar::compute<Less>(code, int64, x[0], zero);
        const Ref index = scalar::compute<Add>(
            code, int64, x[0], scalar::compute<BitwiseAnd>(code, int64, is_negative, end));
        const Ref fits = scalar::compute<Less>(code, uint64, index, end);
        code.check(code.inverted(fits), x[0], failure);
        return scalar::compute<BitwiseAnd>(code, int64, index, fits);
      });
  node.has_check = !is_known_to_fit(*indices, size);
  return graph.add(std::move(node));
}

/// `shape` is that of the gathered elements.
Selection index_selection(const Step& step, std::span<Node* const> indices, const Shape& shape) {
  Node* const whole = step.inputs[0];
  const auto& where = step.attributes.as<backend::GatherAttributes>();
  const auto first = static_cast<std::size_t>(where.axis);
  // The end of the axes that the indices have in the result.
  const std::size_t end = shape.size() - (whole->shape.size() - first - indices.size());
  Selection selection{shape, {whole, {}}};
  selection.repeating = bit(end) - bit(first);
  Links& links = selection.whole.links;
  // For each axis of the tensor, unless it follows one of the result.
  Nodes finders(whole->shape.size());
  for (std::size_t axis = 0; axis < whole->shape.size(); ++axis) {
    if (axis < first || axis >= first + indices.size()) {
      links.push_back(
          Link::same_as(axis < first ? axis : axis + shape.size() - whole->shape.size()));
      continue;
    }
    Node* const given = indices[axis - first];
    const std::size_t skipped = end - given->shape.size();
    if (given->counts_along && given->shape[*given->counts_along] == whole->shape[axis]) {
      links.push_back(Link::same_as(skipped + *given->counts_along));
      selection.repeating &= ~links.back().axes;
      continue;
    }
    finders[axis] = checked_indices(step.graph, given, whole->shape[axis], where.op);
    selection.indices.push_back(broadcast_read(finders[axis], end));
    links.push_back({finders[axis]->has_check ? Link::Kind::dynamic : Link::Kind::mapped});
    for (std::size_t own = 0; !finders[axis]->has_check && own < given->shape.size(); ++own) {
      step.graph.hint(given, own, Hint::unrolled);
    }
  }
  selection.locate = [links, finders, end](Evaluator& in, const Index& index) {
    Index found;
    for (const Node* finder : finders) {
      const auto last = index.begin() + static_cast<std::ptrdiff_t>(end);
      found.push_back(finder == nullptr ? index[links[found.size()].axis]
                                        : in.coordinate_of(in.element(
                                              *finder, {last - std::ssize(finder->shape), last})));
    }
    return found;
  };
  step.graph.charge(600 + 4 * static_cast<double>(product(Sizes(shape).first(end))));
  return selection;
}

/// Axes of two shapes that hold the same elements, apart from those of size 1.
struct Group {
  absl::InlinedVector<std::size_t, 2> from;
  absl::InlinedVector<std::size_t, 2> to;
};

std::vector<Group> groups_of(const Shape& from, const Shape& to) {
  std::vector<Group> groups;
  std::int64_t taken = 1;
  std::int64_t given = 1;
  for (std::size_t i = 0, j = 0; i < from.size() || j < to.size();) {
    if (i < from.size() && from[i] == 1) {
      ++i;
    } else if (j < to.size() && to[j] == 1) {
      ++j;
    } else if (taken > given) {
      given *= to[groups.back().to.emplace_back(j++)];
    } else {
      Group& group = taken == given ? groups.emplace_back() : groups.back();
      taken *= from[group.from.emplace_back(i++)];
    }
  }
  return groups;
}

}  // namespace

void lower_reshape(const Step& step) {
  Node* const whole = step.inputs[0];
  const Shape& shape = step.specs[0].shape;
  const std::vector<Group> groups = groups_of(whole->shape, shape);
  Selection selection{shape, {whole, Links(whole->shape.size())}};
  for (const auto& [from, to] : groups) {
    Link link{from.size() > 1 ? Link::Kind::merged : Link::Kind::mapped};
    for (const std::size_t axis : to) {
      link.axes |= bit(axis);
    }
    for (const std::size_t axis : from) {
      selection.whole.links[axis] =
          from.size() == 1 && to.size() == 1 ? Link::same_as(to[0]) : link;
    }
  }
  selection.locate = [groups, whole, shape](Evaluator& in, const Index& index) {
    Index found(whole->shape.size());
    for (const auto& [from, to] : groups) {
      Coordinate flat;
      for (const std::size_t axis : to) {
        flat = in.sum(flat.moved(0, shape[axis]), index[axis]);
      }
      // One that is not a constant goes to dense memory, where the last axis may run over.
      for (std::size_t i = from.size(); flat.is_constant() && i-- > 0;) {
        found[from[i]] = {flat.offset % whole->shape[from[i]]};
        flat.offset /= whole->shape[from[i]];
      }
      found[from.back()] = flat.is_constant() ? found[from.back()] : flat;
    }
    return found;
  };
  step.outputs[0] = read_through(step.graph, std::move(selection), Node::Kind::view);
}

void lower_broadcast(const Step& step) {
  Node* const whole = step.inputs[0];
  const Shape& shape = step.specs[0].shape;
  const auto locate = [whole](Evaluator& /*in*/, const Index& index) {
    return broadcast_index(*whole, index);
  };
  step.outputs[0] = read_through(
      step.graph, {shape, broadcast_read(whole, shape.size()), {}, locate}, Node::Kind::view);
}

void lower_transpose(const Step& step, const Shape& axes) {
  Selection selection{step.specs[0].shape, {step.inputs[0], Links(axes.size())}};
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    selection.whole.links[axes[axis]] = Link::same_as(axis);
  }
  selection.locate = [axes](Evaluator& /*in*/, const Index& index) {
    Index found(index.size());
    for (std::size_t axis = 0; axis < index.size(); ++axis) {
      found[axes[axis]] = index[axis];
    }
    return found;
  };
  step.outputs[0] = read_through(step.graph, std::move(selection), Node::Kind::view);
}

void lower_slice(const Step& step) {
  step.outputs[0] = read_through(
      step.graph,
      slice_selection(step.graph, step.inputs[0], step.attributes.as<SliceAttributes>()),
      Node::Kind::view);
}

void lower_concat(const Step& step) {
  const auto along = static_cast<std::size_t>(step.attributes.as<backend::ConcatAttributes>().axis);
  const Shape& shape = step.specs[0].shape;
  Node node{.shape = shape, .dtype = step.specs[0].dtype};
  node.has_many_pieces = std::ssize(step.inputs) > kFewPositions && shape[along] > kLongestIndexed;
  for (Node* piece : step.inputs) {
    node.reads.push_back(broadcast_read(piece, shape.size()));
    node.reads.back().links[along] = {.axes = bit(along)};
  }
  node.element = [along](Evaluator& in, const Node& self, Index index) {
    auto read = self.reads.begin();
    for (; !in.is_below(index[along], read->node->shape[along]); ++read) {
      index[along].offset -= read->node->shape[along];
    }
    return in.element(*read->node, std::move(index));
  };
  step.outputs[0] = step.graph.add(std::move(node));
  const bool has_short_pieces = shape[along] <= kFewPositions * std::ssize(step.inputs);
  step.graph.hint(step.outputs[0], along, has_short_pieces ? Hint::indexed : Hint::grouped);
}

void lower_gather(const Step& step) {
  step.outputs[0] =
      read_through(step.graph, index_selection(step, step.inputs.subspan(1), step.specs[0].shape),
                   Node::Kind::computed);
}

void lower_slice_update(const Step& step, std::optional<std::size_t> combine) {
  const auto& slice = step.attributes.as<SliceAttributes>();
  Node* const old = step.inputs[0];
  std::size_t first_cut = 0;
  while (first_cut < old->shape.size() && is_whole(slice, *old, first_cut)) {
    ++first_cut;
  }
  const bool is_short = product(Sizes(old->shape).subspan(first_cut)) <= kFewElements;
  bool can_overlay = step.inputs[1]->shape == slice.counts && (is_short || old->is_generated);
  for (std::size_t axis = 0; axis < old->shape.size(); ++axis) {
    can_overlay = can_overlay && (slice.steps[axis] == 1 || old->shape[axis] <= kLongestGrouped);
  }
  step.outputs[0] = can_overlay ? overlay(step.graph, old, step.inputs[1], slice, combine)
                                : write_through(step.graph, slice_selection(step.graph, old, slice),
                                                step.inputs[1], combine);
}

void lower_scatter(const Step& step, std::optional<std::size_t> combine) {
  Node* const values = step.inputs[1];
  step.outputs[0] = write_through(
      step.graph, index_selection(step, step.inputs.subspan(2), values->shape), values, combine);
}

}  // namespace tendril::detail::lowering
