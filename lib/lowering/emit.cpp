#include "lowering/emit.hpp"

#include <algorithm>

#include "lowering/nests.hpp"

namespace tendril::detail::lowering {
namespace {

using scalar::Op;
using scalar::Region;
using scalar::Type;

/// Writes blocks, with the loops and branches in them.
class BlockWriter {
 public:
  BlockWriter(const Graph& graph, const scalar::Target& target)
      : graph_(graph),
        axes_(graph, target.has_threads),
        placement_(place_nodes(graph, axes_)),
        in_(graph, axes_, target),
        nests_(axes_, placement_, in_),
        code_(in_.code()) {}

  scalar::Code run() && {
    for (const Node& node : graph_.nodes()) {
      if (node.kind == Node::Kind::source) {
        in_.storage_of(node).memory = nests_.memory_at(code_.address_of(node.buffer), node);
      }
    }
    write(graph_.top());
    for (std::size_t i = 0; i < graph_.top().outputs.size(); ++i) {
      deliver(*graph_.top().outputs[i], i);
    }
    return std::move(code_).finish();
  }

 private:
  /// A large carry is in one of two buffers, and the next is computed into the other.
  struct Buffers {
    std::size_t carry;
    Ref current;
    Ref spare;
  };

  /// Makes the working memory that has an output the output itself, or else copies it.
  void deliver(const Node& output, std::size_t position) {
    const auto buffer_of = [&](const Memory& memory) {
      const scalar::Instruction& origin = code_[memory.origin];
      return origin.op == Op::buffer ? &code_.buffers()[origin.immediate] : nullptr;
    };
    scalar::Buffer* buffer = buffer_of(in_.storage_of(output).memory);
    if (buffer == nullptr || buffer->role != scalar::Buffer::Role::work) {
      buffer = buffer_of(nests_.copy(output, nests_.allocate(output)));
    }
    buffer->role = scalar::Buffer::Role::output;
    buffer->position = static_cast<std::int64_t>(position);
  }

  void write(const Block& block) {
    for (const Nest& nest : placement_.nests.at(&block)) {
      if (nest.barrier != nullptr && nest.barrier->control != nullptr) {
        write(*nest.barrier->control);
      } else {
        nests_.write(nest);
      }
    }
  }

  /// Adds those of a node that is small here.
  void add_elements(const Node& node, Refs& elements) {
    nests_.for_each_element(node, [&](const Index& index) {
      const Ref value = in_.element(node, index);
      elements.push_back(node.dtype == bool_ ? code_.mask_like(in_.carried_type(bool_), value)
                                             : value);
    });
  }

  /// Gives a small node the next of `values`.
  void hold(const Node& node, const Refs& values, std::size_t& next) {
    Storage& storage = in_.storage_of(node) = {};
    nests_.for_each_element(
        node, [&](const Index& /*index*/) { storage.held.push_back(values[next++]); });
  }

  void store_if_needed(const Nodes& nodes) {
    for (const Node* node : nodes) {
      if (placement_.needs[node->number] >= Need::memory &&
          in_.storage_of(*node).memory.address == kNone) {
        in_.storage_of(*node).memory = nests_.copy(*node, nests_.allocate(*node));
      }
    }
  }

  /// The addresses of the large carries after a step: for each, where its value is and a spare.
  /// A value stays where the body has put it, unless that is not one of the loop's buffers.
  Refs next_addresses(const Control& control, const std::vector<Buffers>& all) {
    const Nodes& next = control.bodies[0]->outputs;
    const auto are_alike = [&](const Buffers& a, const Buffers& b) {
      return next[a.carry]->shape == next[b.carry]->shape &&
             next[a.carry]->dtype == next[b.carry]->dtype;
    };
    Refs addresses(2 * all.size(), kNone);
    const auto is_free = [&](Ref address) { return std::ranges::count(addresses, address) == 0; };
    for (std::size_t i = 0; i < all.size(); ++i) {
      const Ref found = in_.storage_of(*next[all[i].carry]).memory.origin;
      const bool is_own = std::ranges::any_of(all, [&](const Buffers& other) {
        return (found == other.current && are_alike(all[i], other)) ||
               (&other == &all[i] && found == other.spare);
      });
      addresses[2 * i] = is_own && is_free(found) ? found : all[i].spare;
      if (addresses[2 * i] != found) {
        nests_.copy(*next[all[i].carry],
                    nests_.memory_at(all[i].spare, *control.carries[all[i].carry]));
      }
    }
    for (std::size_t i = 0; i < all.size(); ++i) {
      addresses[2 * i + 1] = is_free(all[i].spare) ? all[i].spare : kNone;
    }
    for (std::size_t i = 0; i < all.size(); ++i) {
      for (const Buffers& other : all) {
        if (addresses[2 * i + 1] == kNone && are_alike(all[i], other) && is_free(other.current)) {
          addresses[2 * i + 1] = other.current;
        }
      }
    }
    return addresses;
  }

  void write_loop(const Control& control, const std::vector<Memory>& homes) {
    const Block& body = *control.bodies[0];
    const Nodes& carries = control.carries;
    Refs firsts;
    Refs addresses;
    std::vector<Buffers> large;
    for (std::size_t i = 0; i < carries.size(); ++i) {
      if (axes_.is_large(*carries[i])) {
        large.push_back({i, nests_.copy(*control.inputs[i], nests_.allocate(*carries[i])).origin,
                         nests_.allocate(*carries[i]).origin});
        addresses.insert(addresses.end(), {large.back().current, large.back().spare});
      } else {
        add_elements(*control.inputs[i], firsts);
      }
    }
    const std::size_t first_address = firsts.size();
    firsts.insert(firsts.end(), addresses.begin(), addresses.end());

    const bool is_scan = control.kind == Control::Kind::scan;
    const Region& region =
        code_.open({.kind = is_scan ? Region::Kind::counted : Region::Kind::repeated,
                    .count = control.length,
                    .carries = scalar::carries_from(firsts)});
    const Refs variables = scalar::variables_of(region);
    const Coordinate position = control.reverse ? Coordinate{control.length - 1, region.counter, -1}
                                                : Coordinate{0, region.counter, 1};
    in_.position_of(control) = position;
    const auto assign = [&](const Refs& values) {
      std::size_t next = 0;
      auto buffers = large.begin();
      for (std::size_t i = 0; i < carries.size(); ++i) {
        if (!axes_.is_large(*carries[i])) {
          hold(*carries[i], values, next);
          continue;
        }
        const std::size_t at =
            first_address + 2 * static_cast<std::size_t>(buffers - large.begin());
        *buffers++ = {i, values[at], values[at + 1]};
        in_.storage_of(*carries[i]) = {{},
                                       nests_.published(nests_.memory_at(values[at], *carries[i]))};
      }
    };
    assign(variables);
    store_if_needed(carries);
    for (const Buffers& each : large) {
      nests_.aim(*body.outputs[each.carry], nests_.memory_at(each.spare, *carries[each.carry]));
    }
    for (std::size_t i = carries.size(); i < body.outputs.size(); ++i) {
      Memory slice = homes[i];
      slice.address = code_.advance(
          code_.advance(slice.address, position.variable, position.scale * slice.strides[0]), kNone,
          position.offset * slice.strides[0]);
      slice.strides.erase(slice.strides.begin());
      nests_.aim(*body.outputs[i], slice);
    }
    write(body);

    Refs next;
    for (std::size_t i = 0; i < carries.size(); ++i) {
      if (!axes_.is_large(*carries[i])) {
        add_elements(*body.outputs[i], next);
      }
    }
    std::ranges::copy(next_addresses(control, large), std::back_inserter(next));
    if (!large.empty()) {
      code_.forbid_lanes();
    }
    assign(code_.close(next));
    for (std::size_t i = 0; i < carries.size(); ++i) {
      if (homes[i].address != kNone) {
        nests_.copy(*carries[i], homes[i]);
      } else {
        in_.storage_of(*control.results[i]) = in_.storage_of(*carries[i]);
      }
    }
  }

  void write_choice(const Control& control) {
    const Node& selector = *control.inputs[0];
    const Ref chosen = scalar::astype(code_, int64, selector.dtype, in_.element(selector, {}));
    Refs values;
    std::vector<Memory> memories;
    for (const Node* result : control.results) {
      memories.push_back(axes_.is_large(*result) ? nests_.allocate(*result) : Memory());
      if (axes_.is_large(*result)) {
        code_.forbid_lanes();
      } else {
        nests_.for_each_element(*result, [&](const Index& /*index*/) {
          values.push_back(code_.constant(in_.carried_type(result->dtype), 0));
        });
      }
    }
    for (std::size_t i = 0; i < control.bodies.size(); ++i) {
      const Ref is_true = selector.dtype == bool_ ? in_.element(selector, {}) : kNone;
      const Ref taken = is_true == kNone ? code_.compare(Op::equal, Type::i64, chosen,
                                                         code_.constant(Type::i64, i))
                        : i == 0         ? code_.inverted(is_true)
                                         : is_true;
      code_.open({.kind = Region::Kind::branch,
                  .condition = taken,
                  .carries = scalar::carries_from(values)});
      write(*control.bodies[i]);
      values.clear();
      for (std::size_t j = 0; j < control.results.size(); ++j) {
        const Node& output = *control.bodies[i]->outputs[j];
        if (memories[j].address != kNone) {
          nests_.copy(output, memories[j]);
        } else {
          add_elements(output, values);
        }
      }
      values = code_.close(values);
    }
    std::size_t next = 0;
    for (std::size_t j = 0; j < control.results.size(); ++j) {
      if (memories[j].address != kNone) {
        in_.storage_of(*control.results[j]).memory = nests_.published(memories[j]);
      } else {
        hold(*control.results[j], values, next);
      }
    }
  }

  void write_example(const Control& control, const std::vector<Memory>& homes) {
    in_.position_of(control) =
        nests_.bound_coordinate(*control.results[0], 0).value_or(Coordinate());
    write(*control.bodies[0]);
    for (std::size_t i = 0; i < homes.size(); ++i) {
      const Node& result = *control.results[i];
      nests_.for_each_element(result, [&](const Index& index) {
        const Ref value =
            in_.element(*control.bodies[0]->outputs[i], {index.begin() + 1, index.end()});
        homes[i].address != kNone ? in_.store(homes[i], result.dtype, index, value)
                                  : in_.storage_of(result).held.push_back(value);
      });
    }
  }

  void write(const Control& control) {
    if (control.kind == Control::Kind::choice) {
      write_choice(control);
      store_if_needed(control.results);
      return;
    }
    // The results that are put together in memory.
    const std::span classes = axes_.bound_by(control);
    const bool is_loop = control.kind != Control::Kind::examples;
    std::vector<Memory> homes;
    for (const Node* result : control.results) {
      const bool has_home = !classes.empty() || (is_loop ? homes.size() >= control.carries.size()
                                                         : axes_.is_large(*result));
      homes.push_back(has_home ? nests_.allocate(*result) : Memory());
    }
    nests_.bind(classes,
                [&] { is_loop ? write_loop(control, homes) : write_example(control, homes); });
    for (std::size_t i = 0; i < homes.size(); ++i) {
      if (homes[i].address != kNone) {
        in_.storage_of(*control.results[i]).memory = nests_.published(homes[i]);
      }
    }
    store_if_needed(control.results);
  }

  const Graph& graph_;
  Axes axes_;
  Placement placement_;
  Evaluator in_;
  NestWriter nests_;
  scalar::Builder& code_;
};

}  // namespace

scalar::Code emit(const Graph& graph, const scalar::Target& target) {
  return BlockWriter(graph, target).run();
}

}  // namespace tendril::detail::lowering
