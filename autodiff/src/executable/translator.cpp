#include "executable/translator.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "executable/gpu_kernel.hpp"
#include "executable/widen.hpp"
#include "interpreters/recorder.hpp"
#include "lowering/step.hpp"
#include "program/composite.hpp"
#include "program/simplify.hpp"
#include "program/steps.hpp"

namespace tendril::detail {
namespace {

using lowering::Nodes;
using lowering::Unsupported;

constexpr TracerKind kExpanding{.transform = "jit", .has_real_value = false};

/// Generated code writes into memory that was sized by inference.
void require_as_inferred(const Program& program, const Program::Step& step,
                         const Tensors& outputs) {
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const backend::Spec& inferred = program.specs[step.outputs[i]];
    if (outputs[i].dtype() != inferred.dtype || outputs[i].shape() != inferred.shape) {
      fail<ValueError>(step.primitive->name, ": its definition gave ", outputs[i].dtype(), " ",
                       outputs[i].shape(), " for output ", i, ", but infer gave ", inferred.dtype,
                       " ", inferred.shape);
    }
  }
}

Program definition_of(const Program& program, const Program::Step& step) {
  if (step.primitive->definition == nullptr) {
    fail<ValueError>(step.primitive->name,
                     ": lower_by_definition needs a definition, and the primitive has none");
  }
  const auto define = [&](const Tensors& given) {
    const std::vector<backend::Input> inputs(given.begin(), given.end());
    Tensors outputs(step.outputs.size());
    step.primitive->definition({*step.primitive, inputs, step.attributes.get()}, outputs);
    require_as_inferred(program, step, outputs);
    return outputs;
  };
  try {
    return record(kExpanding, define, program.specs_of(step.inputs)).program;
  } catch (const TransformError&) {
    // It reads values.
    throw Unsupported();
  }
}

}  // namespace

bool Translator::may_lower(const Program& program, const Program::Step& step) const {
  const backend::Primitive& primitive = *step.primitive;
  const bool has_rule =
      primitive.composite != nullptr
          ? primitive.composite->lower != nullptr
          : primitive.lower != nullptr || (!is_optional_ && primitive.definition != nullptr);
  const auto fits = [&](Value value) {
    const backend::Spec& spec = program.specs[value];
    // Other ops would round a half type at each of their own steps.
    const bool has_type =
        scalar::has_type(spec.dtype) ||
        (graph_.takes(spec.dtype) && (is_local(primitive) || primitive.composite != nullptr));
    return size_of(spec) > 0 ? spec.device == graph_.device() && has_type
                             : primitive.composite != nullptr;
  };
  const bool calls_out =
      primitive.has_effects || (primitive.runs_user_code && primitive.composite == nullptr);
  return has_rule && !calls_out && std::ranges::all_of(step.inputs, fits) &&
         std::ranges::all_of(step.outputs, fits);
}

/// Rules add what is particular to their kernels.
void Translator::charge(const Program& program, const Program::Step& step) {
  double time = 250;
  if (!is_view(*step.primitive) && step.primitive->composite == nullptr) {
    graph_.charge_launch();
    // An update in place and a gather pass over only a part of their first input.
    const bool updates = step.primitive->reuse == backend::Reuse::first_input;
    const Shape& result = program.specs[step.outputs[0]].shape;
    for (const Value value : joined_lists(step.inputs, updates ? Values() : step.outputs)) {
      const backend::Spec& spec = program.specs[value];
      if (step.inputs.empty() || value != step.inputs[0] || !step.primitive->selects ||
          (!updates && step.inputs.size() == 1) || is_fusible(program, step)) {
        const auto rows = static_cast<double>(size_of(spec)) /
                          static_cast<double>(spec.shape.empty() ? 1 : spec.shape[-1]);
        const bool is_flat = is_fusible(program, step) && spec.shape == result;
        time += static_cast<double>(bytes_of(spec)) / lowering::kOpVectorBytes * 1.5 +
                (is_flat ? 0 : 10 * rows);
      }
    }
  }
  graph_.charge(time);
}

Nodes Translator::add(const Program& program, const Program::Step& step, const Nodes& inputs) {
  const backend::Primitive& primitive = *step.primitive;
  op_ = primitive.name;
  dtype_ = step.inputs.empty() ? program.specs[step.outputs[0]].dtype
                               : program.specs[step.inputs[0]].dtype;
  if (!may_lower(program, step)) {
    for (const Value output : step.outputs) {
      dtype_ = scalar::has_type(dtype_) ? program.specs[output].dtype : dtype_;
    }
    throw Unsupported();
  }
  ops_.insert(&primitive);
  charge(program, step);
  if (primitive.composite != nullptr) {
    return primitive.composite->lower(*this, step.attributes.get(), inputs);
  }
  Nodes outputs(step.outputs.size());
  if (primitive.lower != nullptr) {
    primitive.lower({graph_,
                     step.attributes.get(),
                     inputs,
                     {&program.specs[step.outputs[0]], outputs.size()},
                     outputs,
                     is_optional_});
  }
  return outputs[0] != nullptr ? outputs : add(definition_of(program, step), inputs);
}

/// Generated code takes all inputs as data. So where float32 constants would become float64 ones,
/// it is right only if no input can be such a constant. See Note [Constants].
Program Translator::prepared(const Program& recorded) const {
  std::vector origins(recorded.inputs.size(), Origin::data);
  Widened found = widened(recorded, origins);
  if (is_optional_ && std::ranges::count(recorded.specs, float64, &backend::Spec::dtype) > 0) {
    for (std::size_t i = 0; i < origins.size(); ++i) {
      origins[i] =
          recorded.specs[recorded.inputs[i]].dtype == float32 ? Origin::rounded : Origin::data;
    }
    if (found.needs_replay || (std::ranges::count(origins, Origin::rounded) > 0 &&
                               widened(recorded, origins).needs_replay)) {
      throw Unsupported();
    }
  }
  found.program.outputs.resize(recorded.outputs.size());
  return simplified(found.program);
}

Nodes Translator::add(const Program& recorded, const Nodes& inputs) {
  const Program program = prepared(recorded);
  Nodes nodes(program.specs.size());
  const auto assign = [&](const Values& values, const Nodes& found) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      nodes[values[i]] = found[i];
    }
  };
  const auto nodes_of = [&](const Values& values) {
    Nodes found;
    for (const Value value : values) {
      found.push_back(nodes[value]);
    }
    return found;
  };
  assign(program.inputs, inputs);
  for (const auto& [value, constant] : program.constants) {
    op_ = "a constant";
    dtype_ = constant.dtype();
    nodes[value] = graph_.constant(constant);
  }
  for (const Program::Step& step : program.steps) {
    assign(step.outputs, add(program, step, nodes_of(step.inputs)));
  }
  return nodes_of(program.outputs);
}

}  // namespace tendril::detail
