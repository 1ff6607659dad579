// Turns a tree into the request for a collective: which leaves are sent, and what else the ranks
// must have in common.

#include <tendril/distributed.hpp>

#include "base/fail.hpp"
#include "core/numbers.hpp"
#include "core/tracer.hpp"
#include "distributed/collective.hpp"
#include "distributed/group.hpp"
#include "state/cell.hpp"

namespace tendril::detail {
namespace {

using dist::Group;
using dist::Pattern;
using dist::Request;
using Outline = tree::detail::Outline<>;

/// What is at a Variable's place if its value is not to be sent, or else nothing.
std::string unsent_content(const FlatTrees& flat, const FlatTrees::Slot& slot, Pattern pattern) {
  if (slot.first_leaf != slot.leaf) {
    return "the same Variable as " + flat.trees[0].structure.path(slot.first_leaf);
  }
  if (is_vacancy(flat.leaves[slot.leaf])) {
    return "a Variable without a value";
  }
  if (pattern != Pattern::sum && pattern != Pattern::mean) {
    return {};
  }
  if (is_of_kind<kinds::RngState>(&slot.cell->kind())) {
    return "a random stream";
  }
  return slot.cell->is_frozen() ? "a frozen gradient" : "";
}

DType result_dtype(Pattern pattern, DType dtype, bool in_variable) {
  if (pattern == Pattern::sum && dtype == bool_) {
    return int64;
  }
  return pattern == Pattern::mean && !in_variable ? floating_dtype(dtype) : dtype;
}

/// Notes the sharing of nodes, and the static data that has a text. Other static data, such as a
/// function pointer, cannot be compared between processes.
void add_structure(Request& request, const Outline& outline) {
  for (std::size_t at = 0; at < outline[0].end; ++at) {
    const Outline::Value& data = outline[at].data;
    if (outline.repeats(at)) {
      dist::add_line(request.unsent, outline.path(at),
                     "the same object as " + outline.path(outline[at].first));
    } else if (std::string text;
               data.stored != nullptr && data.type->append(text, data.stored, "\"")) {
      dist::add_static_line(request.unsent, outline.path(at), text);
    }
  }
}

/// Completes `request`, and gives the positions of the leaves that it sends.
std::vector<std::size_t> add_tree(Request& request, const FlatTrees& flat) {
  const Outline outline(request.op, flat.trees[0].structure);
  const std::vector<std::size_t> places = outline.leaves();
  std::vector<std::size_t> sent;
  for (std::size_t i = 0; i < flat.leaves.size(); ++i) {
    std::string path = outline.path(places[i]);
    const FlatTrees::Slot* slot = flat.variable_at(i);
    const std::string unsent = slot != nullptr ? unsent_content(flat, *slot, request.pattern) : "";
    if (!unsent.empty()) {
      dist::add_line(request.unsent, path, unsent);
      continue;
    }
    if (!flat.leaves[i].defined() && !path.empty()) {
      throw_undefined_tensor(concatenate(request.op, ": ", path));
    }
    const DType dtype = settled(request.op, flat.leaves[i]).dtype();
    request.leaves.push_back(
        {std::move(path), result_dtype(request.pattern, dtype, slot != nullptr)});
    sent.push_back(i);
  }
  add_structure(request, outline);
  return sent;
}

Tensors communicate_trees(std::string_view op, Pattern pattern, const FlatTrees& flat,
                          std::int64_t root = 0) {
  Group& group = Group::instance();
  Request request{op, std::string(op), pattern, static_cast<int>(root)};
  std::vector<std::size_t> positions;
  try {
    if (root < 0 || root >= group.place().size) {
      fail<ValueError>(op, ": there is no rank ", root, " in a world of ", group.place().size,
                       "; give a root from 0 to ", group.place().size - 1);
    }
    if (pattern == Pattern::broadcast) {
      request.name += " from rank " + std::to_string(root);
    }
    positions = add_tree(request, flat);
  } catch (const std::exception& error) {
    group.refuse(error.what());
    throw;
  }
  Tensors sent;
  for (const std::size_t i : positions) {
    sent.push_back(flat.leaves[i]);
  }
  std::vector<Tensor> received = dist::communicate(std::move(request), sent);
  Tensors results = flat.leaves;
  for (std::size_t i = 0; i < positions.size(); ++i) {
    results[positions[i]] = std::move(received[i]);
  }
  return results;
}

}  // namespace

Tensors all_sum_leaves(const FlatTrees& flat) {
  return communicate_trees("all_sum", Pattern::sum, flat);
}

Tensors all_mean_leaves(const FlatTrees& flat) {
  return communicate_trees("all_mean", Pattern::mean, flat);
}

Tensors broadcast_leaves(const FlatTrees& flat, Integer root) {
  return communicate_trees("broadcast", Pattern::broadcast, flat, root);
}

Tensors all_gather_leaves(const FlatTrees& flat) {
  return communicate_trees("all_gather", Pattern::gather, flat);
}

}  // namespace tendril::detail

namespace tendril::dist {

using detail::dist::Group;

World::World() { Group::instance(); }

int World::rank() const { return Group::instance().place().rank; }

int World::size() const { return Group::instance().place().size; }

int World::local_rank() const { return Group::instance().place().local_rank; }

void World::barrier() const { detail::dist::communicate({.op = "barrier", .name = "barrier"}, {}); }

}  // namespace tendril::dist
