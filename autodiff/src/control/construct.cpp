#include "construct.hpp"

#include <algorithm>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>

#include "core/thread_state.hpp"
#include "ops/structural_zeros.hpp"

namespace tendril::detail {
namespace {

struct Owner {
  std::shared_ptr<const Construct> construct;

  bool operator==(const Owner&) const = default;
  std::size_t hash() const { return std::hash<const Construct*>()(construct.get()); }

  friend std::ostream& operator<<(std::ostream& stream, const Owner& owner) {
    return stream << owner.construct->to_string();
  }
};

struct ConstructAttributes {
  Owner of;
  bool operator==(const ConstructAttributes&) const = default;
};

void define_construct(const backend::Call& call, std::span<Tensor> outputs) {
  const auto& construct = static_cast<const Construct&>(call.primitive);
  std::ranges::move(construct.run(inputs_of(call), Effects::keep), outputs.begin());
}

void infer_construct(const backend::Call& call, std::span<backend::Spec> outputs) {
  std::ranges::copy(static_cast<const Construct&>(call.primitive).output_specs(), outputs.begin());
}

}  // namespace

Construct::Construct(std::string_view op, Specs output_specs, bool effects)
    : Primitive{.name = op,
                .infer = infer_construct,
                .definition = define_construct,
                .has_effects = effects,
                .selects = true},
      output_specs_(std::move(output_specs)) {
  residuals.fill({.inputs = ~std::uint32_t{0}});
}

const Construct* as_construct(const backend::Primitive& primitive) {
  return primitive.definition == define_construct ? &static_cast<const Construct&>(primitive)
                                                  : nullptr;
}

Tensors dispatch_construct(std::shared_ptr<const Construct> construct, const Tensors& inputs) {
  const std::vector<backend::Input> operands(inputs.begin(), inputs.end());
  Tensors outputs(construct->output_specs().size());
  const ConstructAttributes attributes{{std::move(construct)}};
  backend::dispatch({*attributes.of.construct, operands, attributes}, outputs);
  return outputs;
}

Tensors inputs_of(const backend::Call& call) {
  Tensors inputs;
  inputs.reserve(call.inputs.size());
  for (const backend::Input& input : call.inputs) {
    inputs.push_back(*input);
  }
  return inputs;
}

Specs output_specs_of(const Program& program) {
  Specs specs;
  for (const std::int32_t value : program.outputs) {
    specs.push_back(program.specs[value]);
  }
  return specs;
}

Tensors run_tracked(LeafFunction function, const Tensors& values, const Tensors& patterns) {
  ZeroTracker tracker(true);
  Tensors traced = values;
  for (std::size_t i = 0; i < traced.size(); ++i) {
    if (patterns[i].defined()) {
      traced[i] = tracker.trace(values[i], patterns[i]);
    }
  }
  const ChainScope scope(&tracker);
  Tensors found = function(traced);
  const std::size_t count = found.size();
  for (std::size_t i = 0; i < count; ++i) {
    found.push_back(tracker.pattern_of(found[i]));
    found[i] = tracker.value_of(found[i]);
  }
  return found;
}

Tensors sparse_patterns(const Sparse& rule) {
  Tensors patterns(rule.call().inputs.size());
  for (std::size_t i = 0; i < patterns.size(); ++i) {
    patterns[i] = rule.is_sparse(i) ? rule.pattern(i) : Tensor();
  }
  return patterns;
}

void set_tracked_outputs(const Sparse& rule, const Tensors& found) {
  const std::size_t count = rule.outputs().size();
  for (std::size_t i = 0; i < count; ++i) {
    rule.outputs()[i] = found[i];
    rule.mark(found[count + i], i);
  }
}

std::string as_block(std::string_view heading, const Program& program) {
  std::string lines = program.to_string();
  lines.pop_back();
  return absl::StrCat(std::string(heading), " {\n  ", absl::StrReplaceAll(lines, {{"\n", "\n  "}}),
                      "\n}");
}

std::vector<bool> loop_dependents(const Program& body, std::size_t count,
                                  std::vector<bool> marked) {
  while (true) {
    std::vector<bool> found = body.dependents(marked);
    bool grew = false;
    for (std::size_t i = 0; i < count; ++i) {
      grew = grew || (found[i] && !marked[i]);
      found[i] = found[i] || marked[i];
      marked[i] = found[i];
    }
    if (!grew) {
      return found;
    }
  }
}

Batched with_batches(const Batched& batched, const std::vector<bool>& wanted, std::int64_t size) {
  Batched found = batched;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (wanted[i]) {
      found.values[i] = with_batch_axis(batched, i, size);
      found.has_batch[i] = true;
    }
  }
  return found;
}

}  // namespace tendril::detail
