#include "lowering/nests.hpp"

#include <utility>

namespace tendril::detail::lowering {

void NestWriter::open_loops(std::span<const std::int64_t> sizes, Index& at, Visit visit) {
  if (at.size() == sizes.size()) {
    visit(at);
    return;
  }
  in_.loop(sizes[at.size()], {.is_independent = true},
           [&](const Coordinate& coordinate, const Refs& /*none*/) {
             at.push_back(coordinate);
             open_loops(sizes, at, visit);
             at.pop_back();
             return Refs();
           });
}

void NestWriter::visit_in_order(const Node& node, std::uint64_t ordered, Index& at, Visit visit) {
  const std::size_t axis = at.size();
  if (axis == node.shape.size()) {
    visit(at);
    return;
  }
  const auto go_on = [&](const Coordinate& coordinate, const Refs& /*none*/ = {}) {
    at.push_back(coordinate);
    visit_in_order(node, ordered, at, visit);
    at.pop_back();
    return Refs();
  };
  if (const std::optional<Coordinate> bound = bound_coordinate(node, axis)) {
    go_on(*bound);
  } else if (axes_.is_looped(node, axis)) {
    in_.loop(node.shape[axis], {.is_independent = (ordered >> axis & 1) == 0}, go_on);
  } else {
    for (std::int64_t i = 0; i < node.shape[axis]; ++i) {
      go_on({i});
    }
  }
}

void NestWriter::bind(std::span<const Axes::Class> classes, absl::FunctionRef<void()> body) {
  if (classes.empty()) {
    body();
    return;
  }
  in_.loop(classes[0].size, {.is_independent = true},
           [&](const Coordinate& coordinate, const Refs& /*none*/) {
             bindings_.push_back({classes[0], coordinate});
             bind(classes.subspan(1), body);
             bindings_.pop_back();
             return Refs();
           });
}

std::optional<Coordinate> NestWriter::bound_coordinate(const Node& node, std::size_t axis) const {
  for (const Binding& binding : bindings_) {
    if (binding.bound.number == axes_.class_of(node, axis)) {
      return binding.coordinate;
    }
  }
  return std::nullopt;
}

void NestWriter::visit_root(const Nest::Root& root, const Index& at, Visit visit) {
  Index index;
  for (const int loop : root.loops) {
    index.push_back(loop >= 0 ? at[loop]
                              : bound_coordinate(*root.node, index.size()).value_or(Coordinate()));
  }
  in_.for_each_unrolled(*root.node, std::move(index), visit);
}

void NestWriter::for_each_element(const Node& node, Visit visit) {
  Nest::Root root{&node, {}};
  Shape sizes;
  for (std::size_t axis = 0; axis < node.shape.size(); ++axis) {
    const bool loops = !axes_.is_unrolled(node, axis) && !bound_coordinate(node, axis);
    root.loops.push_back(loops ? static_cast<int>(sizes.size()) : -1);
    if (loops) {
      sizes.push_back(node.shape[axis]);
    }
  }
  Index at;
  open_loops(sizes, at, [&](const Index& coordinates) { visit_root(root, coordinates, visit); });
}

Memory NestWriter::memory_at(Ref address, const Node& like) const {
  Memory memory{address, {}, address};
  memory.strides.resize(like.shape.size());
  std::int64_t stride = itemsize(like.dtype);
  for (std::size_t axis = like.shape.size(); axis-- > 0;) {
    if (!bound_coordinate(like, axis)) {
      memory.strides[axis] = std::exchange(stride, stride * like.shape[axis]);
    }
  }
  return memory;
}

Memory NestWriter::allocate(const Node& like) {
  std::int64_t size = 1;
  for (std::size_t axis = 0; axis < like.shape.size(); ++axis) {
    size *= bound_coordinate(like, axis) ? 1 : like.shape[axis];
  }
  for (const Binding& binding : bindings_) {
    size *= binding.bound.size;
  }
  Ref address = in_.code().address_of({scalar::Buffer::Role::work, like.dtype, size});
  for (const Binding& binding : bindings_) {
    size /= binding.bound.size;
    address = in_.code().advance(address, binding.coordinate.variable, size * itemsize(like.dtype));
  }
  return memory_at(address, like);
}

Memory NestWriter::published(Memory memory) {
  memory.address = in_.code().apply(scalar::Op::pin, scalar::Type::index, memory.address);
  return memory;
}

Memory NestWriter::copy(const Node& node, const Memory& to) {
  for_each_element(node, [&](const Index& index) {
    in_.store(to, node.dtype, index, in_.element(node, index));
  });
  return published(to);
}

void NestWriter::aim(const Node& node, const Memory& memory) { aims_.try_emplace(&node, memory); }

Memory NestWriter::memory_for(const Node& node) {
  const auto found = aims_.find(&node);
  return found != aims_.end() ? found->second : allocate(node);
}

void NestWriter::write_update(const Nest& nest) {
  const Node& node = *nest.barrier;
  const Node& old = *node.reads[0].node;
  const Update& update = *node.update;
  Memory memory = in_.storage_of(old).memory;
  const bool is_last_use = old.block == node.block && old.kind != Node::Kind::source &&
                           placement_.last_readers[old.number] == node.number;
  if (memory.address == kNone || !is_last_use) {
    memory = copy(old, memory_for(node));
  }
  const auto write_element = [&](const Index& index, Ref value) {
    if (update.combine) {
      const Ref before = in_.load(published(memory), node.dtype, index);
      value = scalar::compute(in_.code(), *update.combine, node.dtype, before, value);
    }
    in_.store(memory, node.dtype, index, value);
  };
  Index at;
  if ((update.selection.repeating & axes_.looped_axes(*update.part)) != 0) {
    visit_in_order(*update.part, update.selection.repeating, at, [&](const Index& index) {
      const Ref value = in_.element(*update.part, index);
      write_element(update.selection.locate(in_, index), value);
    });
  } else {
    open_loops(nest.sizes, at, [&](const Index& coordinates) {
      // The values may come from the memory that is about to be written.
      std::vector<std::pair<Index, Ref>> writes;
      visit_root(nest.roots[0], coordinates, [&](const Index& index) {
        const Ref value = in_.element(*update.part, index);
        writes.emplace_back(update.selection.locate(in_, index), value);
      });
      for (const auto& [index, value] : writes) {
        write_element(index, value);
      }
    });
  }
  in_.storage_of(node).memory = published(memory);
}

void NestWriter::write(const Nest& nest) {
  if (nest.barrier != nullptr) {
    write_update(nest);
    return;
  }
  std::vector<Storage> found(nest.roots.size());
  for (std::size_t i = 0; i < found.size(); ++i) {
    const Node& node = *nest.roots[i].node;
    if (placement_.needs[node.number] >= (nest.sizes.empty() ? Need::memory : Need::kept)) {
      found[i].memory = memory_for(node);
    }
  }
  Index at;
  open_loops(nest.sizes, at, [&](const Index& coordinates) {
    for (std::size_t i = 0; i < found.size(); ++i) {
      const Node& node = *nest.roots[i].node;
      visit_root(nest.roots[i], coordinates, [&](const Index& index) {
        const Ref value = in_.element(node, index);
        if (found[i].memory.address != kNone) {
          in_.store(found[i].memory, node.dtype, index, value);
        }
        if (nest.sizes.empty()) {
          found[i].held.push_back(value);
        }
      });
    }
  });
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (found[i].memory.address != kNone) {
      found[i].memory = published(found[i].memory);
    }
    in_.storage_of(*nest.roots[i].node) = std::move(found[i]);
  }
}

}  // namespace tendril::detail::lowering
