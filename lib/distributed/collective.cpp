// One primitive serves every collective, and takes all leaves of a tree at once.
//
// Note [Tickets]. Output 0 is the number of the meeting at which the call ran, and a derivative
// takes it as input 0 and puts it in its summary. Otherwise ranks whose losses use different calls
// with equal shapes would add up unrelated cotangents in silence. It is a tensor so that a recorded
// program gets the number of each run.

#include "distributed/collective.hpp"

#include <memory>
#include <optional>

#include <tendril/core.hpp>

#include "core/transfer.hpp"
#include "distributed/exchange.hpp"
#include "distributed/group.hpp"
#include "ops/family.hpp"

namespace tendril::detail::dist {
namespace {

using Tensors = std::vector<Tensor>;

/// The ticket of a call that is not the derivative of another.
constexpr std::int64_t kNoMeeting = 0;

struct SharedRequest {
  std::shared_ptr<const Request> request;

  std::size_t hash() const { return std::hash<const Request*>()(request.get()); }
  bool operator==(const SharedRequest&) const = default;

  friend std::ostream& operator<<(std::ostream& stream, const SharedRequest& shared) {
    return stream << shared.request->name;
  }
};

struct CollectiveAttributes {
  SharedRequest op;
  bool operator==(const CollectiveAttributes&) const = default;
};

const Request& request_of(backend::Attributes attributes) {
  return *attributes.as<CollectiveAttributes>().op.request;
}

Tensor make_ticket(std::int64_t meeting) {
  Tensor ticket = allocate("collective", {}, int64);
  *elements_of<std::int64_t>(ticket) = meeting;
  return ticket;
}

/// Under vmap a ticket is repeated, perhaps zero times.
std::int64_t meeting_of(const Tensor& ticket) {
  return ticket.size() == 0 ? kNoMeeting : *elements_of<std::int64_t>(ticket);
}

/// The inputs and the outputs each start with a ticket.
Tensors dispatch_collective(Request request, const Tensors& inputs);

void infer_collective(const Call& call, std::span<Spec> outputs) {
  const Request& request = request_of(call.attributes);
  outputs[0] = {Shape{}, int64, tendril::cpu};
  for (std::size_t i = 1; i < outputs.size(); ++i) {
    const Sizes sizes = backend::sizes(call[i]);
    outputs[i] = {request.pattern == Pattern::gather
                      ? with_leading(Group::instance().place().size, sizes)
                      : Shape(sizes),
                  request.leaves[i - 1].result_dtype, call[i].device()};
  }
}

std::string summarise(const Request& request, std::int64_t origin, std::span<const Tensor> leaves) {
  std::string summary = request.name;
  if (origin != kNoMeeting) {
    summary += " (call " + std::to_string(origin) + ")";
  }
  for (std::size_t i = 0; i < leaves.size(); ++i) {
    add_line(summary, request.leaves[i].path,
             std::string(to_string(leaves[i].dtype())) + " " + to_string(leaves[i].shape()));
  }
  return summary + request.unsent;
}

void run_collective(const Call& call, std::span<Tensor> outputs) {
  const Request& request = request_of(call.attributes);
  Group& group = Group::instance();
  std::vector<Spec> specs(outputs.size());
  std::optional<Exchange> exchange;
  std::string summary;
  try {
    infer_collective(call, specs);
    Tensors leaves;
    for (const Input& input : call.inputs.subspan(1)) {
      leaves.push_back(*input);
    }
    summary = summarise(request, meeting_of(call[0]), leaves);
    exchange.emplace(request, group.place(), leaves, std::span(specs).subspan(1));
  } catch (const std::exception& error) {
    group.refuse(error.what());
    throw;
  }
  const Group::Turn turn = group.agree(request.op, summary);
  const Tensors results = std::move(*exchange).run(turn.transport);
  outputs[0] = make_ticket(turn.number);
  for (std::size_t i = 1; i < outputs.size(); ++i) {
    outputs[i] = transfer(results[i - 1], specs[i].device);
  }
}

/// A collective for a derivative of another. It must be given every floating leaf, zero or not,
/// because which are zero may differ between ranks.
class Derived {
 public:
  Derived(const Request& primal, const char* prefix, Pattern pattern, const Tensor& ticket)
      : primal_(primal),
        request_{primal.op, prefix + primal.name, pattern, primal.root},
        inputs_{ticket} {}

  void add(std::size_t position, const Tensor& derivative, const Spec& spec) {
    positions_.push_back(position);
    request_.leaves.push_back(primal_.leaves[position - 1]);
    inputs_.push_back(derivative.defined() ? derivative : backend::zeros(spec));
  }

  /// Calls `use(position, result)` for each leaf.
  template <std::invocable<std::size_t, Tensor> Use>
  void run(const Use& use) const {
    Tensors outputs = dispatch_collective(request_, inputs_);
    for (std::size_t i = 0; i < positions_.size(); ++i) {
      use(positions_[i], std::move(outputs[i + 1]));
    }
  }

 private:
  const Request& primal_;
  Request request_;
  Tensors inputs_;
  std::vector<std::size_t> positions_;
};

void collective_jvp(Forward& rule) {
  const Request& primal = request_of(rule.call().attributes);
  Derived tangents(primal, "the tangent of ", primal.pattern, rule.output(0));
  for (std::size_t i = 1; i < rule.output_count(); ++i) {
    if (has_derivative(rule.input(i).dtype())) {
      tangents.add(i, rule.tangent(i), backend::spec_of(rule.input(i)));
    }
  }
  tangents.run([&](std::size_t i, Tensor tangent) { rule.set_tangent(i, std::move(tangent)); });
}

/// What this rank's input gets of the cotangent that all ranks have added up.
Tensor own_share(const Request& primal, Tensor total) {
  const int rank = Group::instance().place().rank;
  if (primal.pattern == Pattern::gather) {
    return total[rank];
  }
  if (primal.pattern == Pattern::broadcast) {
    // The zeros depend on the total, so that every rank takes part in a derivative of this one.
    const Tensor is_root = full({}, rank == primal.root, bool_).to(total.device());
    return where(is_root, total, 0);
  }
  return total;
}

void collective_vjp(Backward& rule) {
  const Request& primal = request_of(rule.attributes());
  const Pattern pattern = primal.pattern == Pattern::mean ? Pattern::mean : Pattern::sum;
  Derived cotangents(primal, "the backward pass of ", pattern, rule.output(0));
  for (std::size_t i = 1; i < rule.output_count(); ++i) {
    if (has_derivative(rule.input_spec(i).dtype)) {
      cotangents.add(i, rule.cotangent(i), rule.output_spec(i));
    }
  }
  cotangents.run([&](std::size_t i, Tensor total) {
    if (rule.needs(i)) {
      rule.add_cotangent(i, own_share(primal, std::move(total)));
    }
  });
}

void collective_batch(Batch& rule) {
  Request request = request_of(rule.call().attributes);
  request.name += " under vmap";
  const bool gathers = request.pattern == Pattern::gather;
  Tensors inputs{rule.input(0)};
  for (std::size_t i = 1; i < rule.outputs().size(); ++i) {
    inputs.push_back(rule.batched_input(i));
  }
  const Tensors outputs = dispatch_collective(std::move(request), inputs);
  rule.set_output(0, broadcast_to(outputs[0], Shape{rule.size()}));
  for (std::size_t i = 1; i < outputs.size(); ++i) {
    rule.set_output(i, gathers ? moveaxis(outputs[i], 1, 0) : outputs[i]);
  }
}

// It has a definition and no kernel, so its leaves may be on several devices, and the way through
// the host does not count as a fallback.
constexpr Primitive kCollective{
    .name = "collective",
    .infer = infer_collective,
    .definition = run_collective,
    .jvp = collective_jvp,
    .vjp = collective_vjp,
    .batch = collective_batch,
    .residuals = always({.outputs = 1}),
    .has_effects = true,
};

Tensors dispatch_collective(Request request, const Tensors& inputs) {
  const CollectiveAttributes attributes{{std::make_shared<const Request>(std::move(request))}};
  const std::vector<Input> operands(inputs.begin(), inputs.end());
  Tensors outputs(inputs.size());
  dispatch({kCollective, operands, attributes}, outputs);
  return outputs;
}

/// What a collective gives a rank that is alone.
Tensors alone(const Request& request, Tensors leaves) {
  for (std::size_t i = 0; i < leaves.size(); ++i) {
    leaves[i] = request.pattern == Pattern::gather
                    ? expand_dims(leaves[i], 0)
                    : leaves[i].astype(request.leaves[i].result_dtype);
  }
  return leaves;
}

}  // namespace

Tensors communicate(Request request, std::span<const Tensor> leaves) {
  if (Group::instance().place().size == 1) {
    return alone(request, Tensors(leaves.begin(), leaves.end()));
  }
  Tensors inputs{make_ticket(kNoMeeting)};
  inputs.insert(inputs.end(), leaves.begin(), leaves.end());
  Tensors outputs = dispatch_collective(std::move(request), inputs);
  outputs.erase(outputs.begin());
  return outputs;
}

bool is_collective(const Primitive& primitive) { return &primitive == &kCollective; }

}  // namespace tendril::detail::dist
