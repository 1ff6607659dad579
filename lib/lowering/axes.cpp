#include "lowering/axes.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>

namespace tendril::detail::lowering {
namespace {

/// A shorter axis cannot fill a vector.
constexpr std::int64_t kShortestLoop = 4;
constexpr std::int64_t kMostUnrolledElements = 1024;
/// A lighter step would wait for its last result, and cross memory in large strides.
constexpr double kLeastCostToBind = 12;

/// Calls `visit(reader, read)` for the reads of a node, and for what it writes.
template <std::invocable<const Node&, const Read&> Visit>
void for_each_access(const Node& node, const Visit& visit) {
  for (const Read& read : node.reads) {
    visit(node, read);
  }
  if (node.update != nullptr) {
    visit(*node.update->part, node.update->selection.whole);
  }
}

auto nodes_inside(const Graph& graph, const Control& control) {
  return std::ranges::subrange(
      graph.nodes().begin() + static_cast<std::ptrdiff_t>(control.first_node),
      graph.nodes().begin() + static_cast<std::ptrdiff_t>(control.last_node));
}

/// Whether a node that was made for a Control has stayed in one of its bodies.
bool is_inside(const Node& node, const Control& control) {
  return node.block->depth >= control.bodies[0]->depth;
}

}  // namespace

Axes::Axes(const Graph& graph, bool has_lanes)
    : graph_(graph),
      classes_(graph.axis_count()),
      facts_(graph.axis_count()),
      has_loop_(graph.axis_count()) {
  join_classes();
  gather_facts();
  for (std::size_t i = 0; i < facts_.size(); ++i) {
    const Facts& facts = facts_[i];
    const std::int64_t longest = facts.must_unroll || facts.is_indexed ? kLongestIndexed
                                 : facts.is_grouped || !has_lanes      ? kLongestGrouped
                                                                       : kShortestLoop - 1;
    has_loop_[i] = facts.size > longest;
  }
  // Outer ones come first. One that was given up half way has no results.
  for (const Control& control : graph.controls()) {
    if (!control.results.empty()) {
      control.kind == Control::Kind::examples ? bind_examples(control) : bind_batches(control);
    }
  }
  if (has_lanes) {
    loop_over_costly();
  }
  limit_unrolling();
}

void Axes::join_classes() {
  std::iota(classes_.begin(), classes_.end(), 0);
  const auto root = [&](std::size_t axis) {
    while (classes_[axis] != axis) {
      axis = classes_[axis] = classes_[classes_[axis]];
    }
    return axis;
  };
  const auto join = [&](std::size_t a, std::size_t b) { classes_[root(b)] = root(a); };
  for (const auto [first, second] : graph_.ties()) {
    join(first, second);
  }
  for (const Node& node : graph_.nodes()) {
    absl::InlinedVector<std::pair<std::size_t, std::size_t>, 4> reduced;
    for_each_access(node, [&](const Node& reader, const Read& read) {
      for (std::size_t i = 0; i < read.links.size(); ++i) {
        const Link& link = read.links[i];
        const std::size_t axis = read.node->first_axis + i;
        if (link.kind == Link::Kind::same) {
          join(axis, reader.first_axis + link.axis);
        } else if (link.kind == Link::Kind::reduced) {
          reduced.emplace_back(link.axis, axis);
          join(
              axis,
              std::ranges::find(reduced, link.axis, &decltype(reduced)::value_type::first)->second);
        }
      }
    });
  }
  for (std::size_t axis = 0; axis < classes_.size(); ++axis) {
    classes_[axis] = root(axis);
  }
}

void Axes::note_links(const Node& reader, const Read& read) {
  for (std::size_t i = 0; i < read.links.size(); ++i) {
    const Link& link = read.links[i];
    if (link.kind == Link::Kind::mapped || link.kind == Link::Kind::merged ||
        link.kind == Link::Kind::reduced) {
      facts_[class_of(*read.node, i)].is_grouped = true;
      for (std::size_t axis = 0; axis < reader.shape.size(); ++axis) {
        facts_[class_of(reader, axis)].is_grouped |= (link.axes >> axis & 1) != 0;
      }
    }
  }
}

void Axes::gather_facts() {
  for (const Node& node : graph_.nodes()) {
    for (std::size_t axis = 0; axis < node.shape.size(); ++axis) {
      facts_[class_of(node, axis)].size = node.shape[axis];
    }
    for_each_access(node, [&](const Node& reader, const Read& read) { note_links(reader, read); });
  }
  for (const auto& [axis, hint] : graph_.hints()) {
    Facts& facts = facts_[classes_[axis]];
    (hint == Hint::grouped   ? facts.is_grouped
     : hint == Hint::indexed ? facts.is_indexed
                             : facts.must_unroll) = true;
  }
}

std::span<const Axes::Class> Axes::bound_by(const Control& control) const {
  const auto found = bound_.find(&control);
  return found == bound_.end() ? std::span<const Class>() : found->second;
}

bool Axes::is_bound(std::size_t number, const Block* block) const {
  for (; block->control != nullptr; block = block->parent) {
    if (std::ranges::count(bound_by(*block->control), number, &Class::number) > 0) {
      return true;
    }
  }
  return false;
}

std::uint64_t Axes::looped_axes(const Node& node) const {
  std::uint64_t axes = 0;
  for (std::size_t axis = 0; axis < node.shape.size(); ++axis) {
    axes |= std::uint64_t{is_looped(node, axis)} << axis;
  }
  return axes;
}

bool Axes::is_separable(const Control& control, std::size_t number) const {
  const auto count_in = [&](const Node& node) {
    const auto first = classes_.begin() + static_cast<std::ptrdiff_t>(node.first_axis);
    return std::count(first, first + std::ssize(node.shape), number);
  };
  bool is_mixed = facts_[number].must_unroll;
  const auto check = [&](const Node& reader, const Read& read) {
    for (std::size_t i = 0; i < read.links.size(); ++i) {
      const Link& link = read.links[i];
      if (link.kind != Link::Kind::same && link.kind != Link::Kind::example) {
        is_mixed = is_mixed || class_of(*read.node, i) == number;
        for (std::size_t axis = 0; axis < reader.shape.size(); ++axis) {
          is_mixed = is_mixed || ((link.axes >> axis & 1) != 0 && class_of(reader, axis) == number);
        }
      }
    }
  };
  for (const Node& node : nodes_inside(graph_, control)) {
    if (is_inside(node, control)) {
      for_each_access(node, check);
      is_mixed = is_mixed || count_in(node) > (control.kind == Control::Kind::examples ? 0 : 1);
    }
  }
  return !is_mixed && std::ranges::all_of(control.results, [&](const Node* result) {
    // The first axis of a stack counts the steps.
    const bool is_stack = control.kind == Control::Kind::scan &&
                          std::ranges::find(control.results, result) - control.results.begin() >=
                              std::ssize(control.carries);
    return count_in(*result) <= 1 && (!is_stack || class_of(*result, 0) != number);
  });
}

void Axes::bind_examples(const Control& control) {
  const std::size_t number = class_of(*control.inputs[0], 0);
  if (!is_separable(control, number)) {
    throw Unsupported();
  }
  has_loop_[number] = true;
  if (!is_bound(number, control.bodies[0])) {
    bound_[&control] = {{number, control.length}};
  }
}

void Axes::bind_batches(const Control& control) {
  std::vector<Class> found;
  std::vector<std::size_t> tried;
  for (const Node* carry : control.carries) {
    for (std::size_t axis = 0; axis < carry->shape.size(); ++axis) {
      const std::size_t number = class_of(*carry, axis);
      if (carry->shape[axis] >= kShortestLoop && std::ranges::count(tried, number) == 0 &&
          !is_bound(*carry, axis) && is_separable(control, tried.emplace_back(number))) {
        found.push_back({number, carry->shape[axis]});
      }
    }
  }
  if (found.empty()) {
    return;
  }
  bound_[&control] = found;
  double cost = 0;
  bool is_all_small = true;
  for (const Node& node : nodes_inside(graph_, control)) {
    if (is_inside(node, control) && node.kind != Node::Kind::view) {
      cost += node.kind == Node::Kind::computed ? node.cost : 0;
      // What a loop inside stacks is in memory anyway.
      is_all_small =
          is_all_small &&
          (!is_large(node) || (node.kind == Node::Kind::given && node.block != control.bodies[0]));
    }
  }
  const bool is_short =
      std::ranges::all_of(found, [](Class each) { return each.size <= kLongestGrouped; });
  // A GPU would otherwise need a launch for each step.
  const bool is_light = cost < kLeastCostToBind && graph_.device() == tendril::cpu;
  if (!is_all_small || (is_light && !is_short)) {
    bound_.erase(&control);
    return;
  }
  for (const Class& each : found) {
    has_loop_[each.number] = true;
  }
}

/// Only a loop can have lanes, which on a costly function gain more than registers would.
void Axes::loop_over_costly() {
  for (const Node& node : graph_.nodes()) {
    bool has_lanes = is_large(node);
    for (const Block* block = node.block; block->control != nullptr; block = block->parent) {
      has_lanes = has_lanes || !bound_by(*block->control).empty();
    }
    for (std::size_t axis = 0; node.is_costly && !has_lanes && axis < node.shape.size(); ++axis) {
      const std::size_t number = class_of(node, axis);
      const Facts& facts = facts_[number];
      has_lanes = facts.size >= kShortestLoop && !facts.is_indexed && !facts.must_unroll;
      has_loop_[number] = has_lanes;
    }
  }
}

void Axes::limit_unrolling() {
  for (const Node& node : graph_.nodes()) {
    while (node.kind != Node::Kind::source) {
      std::int64_t elements = 1;
      std::optional<std::size_t> longest;
      for (std::size_t axis = 0; axis < node.shape.size(); ++axis) {
        const std::size_t number = class_of(node, axis);
        elements *= has_loop_[number] ? 1 : node.shape[axis];
        if (!has_loop_[number] && !facts_[number].must_unroll &&
            node.shape[axis] > (longest ? facts_[*longest].size : 1)) {
          longest = number;
        }
      }
      if (elements <= kMostUnrolledElements || !longest) {
        break;
      }
      has_loop_[*longest] = true;
    }
  }
}

}  // namespace tendril::detail::lowering
