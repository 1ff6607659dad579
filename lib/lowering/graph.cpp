#include "lowering/graph.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include <absl/cleanup/cleanup.h>

#include "core/array.hpp"
#include "core/axes.hpp"
#include "core/gpu.hpp"
#include "core/transfer.hpp"
#include "cpu/layout/gather.hpp"
#include "lowering/evaluator.hpp"
#include "scalar/lane_choice.hpp"

namespace tendril::detail::lowering {
namespace {

/// What it takes op by op to begin a step of a loop.
constexpr double kTimeOfStep = 600;

/// A longer constant on a GPU is not worth a wait to learn its elements.
constexpr std::int64_t kLongestDownloaded = 64;

/// The axis along which a constant is 0, 1, 2 and so on, if it has no other.
std::optional<std::size_t> counting_axis(const Tensor& array) {
  const Sizes shape = backend::sizes(array);
  const auto axis = std::ranges::find(shape, array.size());
  if (array.dtype() != int64 || array.size() < 2 || axis == shape.end()) {
    return std::nullopt;
  }
  for (std::int64_t i = 0; i < array.size(); ++i) {
    if (elements_of<std::int64_t>(array)[i] != i) {
      return std::nullopt;
    }
  }
  return axis - shape.begin();
}

}  // namespace

std::int64_t Node::size() const { return product(shape); }

Read broadcast_read(Node* operand, std::size_t rank) {
  Read read{operand, {}};
  for (std::size_t axis = rank - operand->shape.size(); axis < rank; ++axis) {
    read.links.push_back(Link::same_as(axis));
  }
  return read;
}

Index broadcast_index(const Node& operand, const Index& index) {
  return {index.end() - std::ssize(operand.shape), index.end()};
}

Node combination(const backend::Spec& spec, std::span<Node* const> operands, Combination function) {
  Node node{.shape = spec.shape, .dtype = spec.dtype};
  for (Node* operand : operands) {
    node.reads.push_back(broadcast_read(operand, spec.shape.size()));
  }
  node.element = [function = std::move(function)](Evaluator& in, const Node& self,
                                                  const Index& index) {
    absl::InlinedVector<Ref, 3> elements;
    for (const Read& read : self.reads) {
      elements.push_back(in.element(*read.node, broadcast_index(*read.node, index)));
    }
    return function(in.code(), elements);
  };
  return node;
}

Node* Graph::add(Node node) {
  if (!takes(node.dtype) && node.size() > 0) {
    throw Unsupported();
  }
  int least = 0;
  for (Read& read : node.reads) {
    least = std::max(least, read.node->block->depth);
    for (std::size_t axis = 0; axis < read.links.size(); ++axis) {
      Link& link = read.links[axis];
      // A piece of size 1 still says that the reader treats the positions along its axis apart.
      link = read.node->shape[axis] == 1 && link.kind != Link::Kind::mapped ? Link() : link;
      if (node.kind == Node::Kind::view && link.kind == Link::Kind::same &&
          read.node->counts_along == axis) {
        node.counts_along = link.axis;
      }
    }
  }
  node.is_generated = node.kind == Node::Kind::view &&
                      std::ranges::all_of(node.reads, &Node::is_generated, &Read::node);
  const bool is_free = node.kind == Node::Kind::source || node.kind == Node::Kind::view;
  const bool moves =
      !node.stays && !node.has_check && (is_free || node.kind == Node::Kind::computed);
  Block* block = open_;
  while (moves && block->depth > least &&
         (is_free || block->control->kind != Control::Kind::choice)) {
    block = block->parent;
  }
  node.number = nodes_.size();
  node.first_axis = std::exchange(axis_count_, axis_count_ + node.shape.size());
  node.block = block;
  return block->nodes.emplace_back(&nodes_.emplace_back(std::move(node)));
}

Node* Graph::input(const backend::Spec& spec) {
  return add(
      {.shape = spec.shape,
       .dtype = spec.dtype,
       .kind = Node::Kind::source,
       .buffer = {scalar::Buffer::Role::input, spec.dtype, product(spec.shape), input_count_++}});
}

Node* Graph::constant(const Tensor& array) {
  // The owner of foreign memory may change it.
  const bool is_fixed = array_of(array).storage->has(Header::kWritable);
  if (array.device() != device_ || (!takes(array.dtype()) && array.size() > 0) ||
      (!is_fixed && !backend::is_dense(array))) {
    throw Unsupported();
  }
  const bool is_on_cpu = device_ == tendril::cpu;
  const Tensor dense =
      arrays_.emplace_back(is_on_cpu ? dense_host_array(array) : dense_gpu_array(array));
  Node node{.shape = array.shape(),
            .dtype = array.dtype(),
            .kind = Node::Kind::source,
            .buffer = {scalar::Buffer::Role::constant, array.dtype(), array.size(),
                       std::ssize(arrays_) - 1, is_on_cpu ? array_of(dense).data() : nullptr}};
  if (!is_fixed || (!is_on_cpu && array.size() > kLongestDownloaded)) {
    return add(std::move(node));
  }
  const Tensor host = is_on_cpu ? dense : arrays_.emplace_back(transfer(dense, tendril::cpu));
  const std::byte* data = array_of(host).data();
  // Each element equals the one before it.
  const auto width = static_cast<std::size_t>(itemsize(array.dtype()));
  if (array.size() > 1 &&
      std::memcmp(data, data + width, static_cast<std::size_t>(array.size() - 1) * width) == 0) {
    return filled({array.shape(), array.dtype()}, data);
  }
  node.counts_along = counting_axis(host);
  node.known = data;
  return add(std::move(node));
}

Node* Graph::filled(const backend::Spec& spec, const std::byte* element) {
  alignas(8) std::array<std::byte, 8> bytes{};
  std::copy_n(element, itemsize(spec.dtype), bytes.begin());
  return add({.shape = spec.shape,
              .dtype = spec.dtype,
              .kind = Node::Kind::view,
              .element = [bytes](Evaluator& in, const Node& self, const Index& /*index*/) {
                return scalar::literal(in.code(), self.dtype, bytes.data());
              }});
}

Node* Graph::copy_of(Node* node, bool stays) {
  return add({.shape = node->shape,
              .dtype = node->dtype,
              .reads = {broadcast_read(node, node->shape.size())},
              .element = [node](Evaluator& in, const Node& /*self*/,
                                const Index& index) { return in.element(*node, index); },
              .stays = stays});
}

void Graph::set_outputs(const Nodes& outputs) { blocks_.front().outputs = outputs; }

Node* Graph::add_update(Update update) {
  Node* whole = update.selection.whole.node;
  Node node{.shape = whole->shape,
            .dtype = whole->dtype,
            .kind = Node::Kind::update,
            .reads = {broadcast_read(whole, whole->shape.size())}};
  for (std::size_t axis = 0; axis < whole->shape.size(); ++axis) {
    Link& link = update.selection.whole.links[axis];
    link = whole->shape[axis] == 1 ? Link() : link;
  }
  node.update = &updates_.emplace_back(std::move(update));
  return add(std::move(node));
}

void Graph::hint(const Node* node, std::size_t axis, Hint hint) {
  if (hint == Hint::unrolled && node->shape[axis] > kLongestIndexed) {
    throw Unsupported();
  }
  hints_.emplace_back(node->first_axis + axis, hint);
}

std::int64_t Graph::add_failure(Failure failure) {
  failures_.push_back(std::move(failure));
  return std::ssize(failures_) - 1;
}

std::int64_t Graph::add_index_failure(std::string_view op, std::int64_t size) {
  return add_failure(
      [check = index_checks_.emplace_back(scalar::IndexCheck{std::string(op), size})](
          std::int64_t index) { cpu::throw_out_of_range(check.op, index, check.size); });
}

void Graph::tie(const Node* part, const Node* whole) {
  for (std::size_t axis = 0; axis < part->shape.size(); ++axis) {
    ties_.push_back({part->first_axis + axis,
                     whole->first_axis + whole->shape.size() - part->shape.size() + axis});
  }
}

Node* Graph::given_like(const Node* like, std::optional<std::int64_t> leading) {
  Node* node = add({.shape = leading ? with_leading(*leading, like->shape) : like->shape,
                    .dtype = like->dtype,
                    .kind = Node::Kind::given});
  tie(like, node);
  return node;
}

Node* Graph::slice_at(const Control& control, Node* whole, Link::Kind kind) {
  Read read{whole, {{kind}}};
  for (std::size_t axis = 1; axis < whole->shape.size(); ++axis) {
    read.links.push_back(Link::same_as(axis - 1));
  }
  return add({.shape = Sizes(whole->shape).subspan(1),
              .dtype = whole->dtype,
              .kind = Node::Kind::view,
              .reads = {read},
              .element =
                  [&control, whole](Evaluator& in, const Node& /*self*/, Index index) {
                    index.insert(index.begin(), in.position_of(control));
                    return in.element(*whole, std::move(index));
                  },
              .stays = true});
}

Control& Graph::begin(Control::Kind kind, const Nodes& inputs) {
  return controls_.emplace_back(
      Control{.kind = kind, .inputs = inputs, .first_node = nodes_.size()});
}

const Nodes& Graph::add_body(Control& control, double runs, absl::FunctionRef<Nodes()> body) {
  Block& block = blocks_.emplace_back(Block{open_, &control, open_->depth + 1});
  control.bodies.push_back(&block);
  const absl::Cleanup close = [this, outer = std::exchange(open_, &block),
                               outer_runs = std::exchange(runs_, runs_ * runs)] {
    open_ = outer;
    runs_ = outer_runs;
  };
  return block.outputs = body();
}

void Graph::end(Control& control) {
  control.last_node = nodes_.size();
  add({.kind = Node::Kind::control, .control = &control});
}

Nodes Graph::loop(std::optional<std::int64_t> length, bool reverse, const Nodes& carry,
                  const Nodes& xs, Body body) {
  Control& control = begin(length ? Control::Kind::scan : Control::Kind::repeat, carry);
  control.length = length.value_or(0);
  control.reverse = reverse;
  const Nodes& outputs =
      add_body(control, length ? static_cast<double>(*length) : scalar::kLikelySteps, [&] {
        charge(kTimeOfStep);
        for (const Node* first : carry) {
          control.carries.push_back(given_like(first));
        }
        Nodes given = control.carries;
        for (Node* whole : xs) {
          given.push_back(slice_at(control, whole, Link::Kind::dynamic));
        }
        // A stack is written by a node of its own. So is a carry that would be a view of another.
        Nodes found = body(given);
        for (std::size_t i = 0; i < found.size(); ++i) {
          if (found[i]->size() > 0 && (i >= carry.size() || found[i]->kind == Node::Kind::view)) {
            found[i] = copy_of(found[i], true);
          }
        }
        return found;
      });
  end(control);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    control.results.push_back(given_like(outputs[i], i < carry.size() ? std::nullopt : length));
    if (i < carry.size()) {
      tie(outputs[i], carry[i]);
    }
  }
  return control.results;
}

Nodes Graph::choice(Node* selector, std::size_t count,
                    absl::FunctionRef<Nodes(std::size_t)> branch) {
  Control& control = begin(Control::Kind::choice, {selector});
  charge(kTimeOfStep);
  for (std::size_t i = 0; i < count; ++i) {
    add_body(control, 1, [&] { return branch(i); });
  }
  end(control);
  for (const Node* output : control.bodies[0]->outputs) {
    for (const Block* body : control.bodies) {
      tie(body->outputs[control.results.size()], output);
    }
    control.results.push_back(given_like(output));
  }
  return control.results;
}

Nodes Graph::each_example(std::int64_t size, const Nodes& batches, Body body) {
  Control& control = begin(Control::Kind::examples, batches);
  control.length = size;
  const Nodes& outputs = add_body(control, static_cast<double>(size), [&] {
    Nodes given;
    for (Node* batch : batches) {
      ties_.push_back({batch->first_axis, batches[0]->first_axis});
      given.push_back(slice_at(control, batch, Link::Kind::example));
    }
    return body(given);
  });
  end(control);
  for (const Node* output : outputs) {
    control.results.push_back(given_like(output, size));
    ties_.push_back({control.results.back()->first_axis, batches[0]->first_axis});
  }
  return control.results;
}

}  // namespace tendril::detail::lowering
