#include "batching.hpp"

#include <absl/container/inlined_vector.h>

#include "attached_rule.hpp"
#include "control/construct.hpp"
#include "core/axes.hpp"
#include "core/evaluate.hpp"
#include "core/unwrapped.hpp"

namespace tendril::detail {
namespace {

using backend::Call;

constexpr TracerKind kVmap{
    .transform = "vmap",
    .has_real_value = false,
    .remedy = "choose between values with where or cond, or return the tensor and read it outside",
};

Batched unwrap_all(const Interpreter& batcher, Tensors tensors) {
  Batched found{.values = std::move(tensors), .has_batch = {}};
  for (Tensor& value : found.values) {
    const TracerHeader* tracer = own_tracer(batcher, value);
    found.has_batch.push_back(tracer != nullptr);
    if (tracer != nullptr) {
      value = tracer->value;
    }
  }
  return found;
}

/// The interpreter of vmap. A tracer's batch is always the first axis of its value: moving an axis
/// is a free view, and it spares every rule the general case.
class Batcher final : public Interpreter {
 public:
  explicit Batcher(std::int64_t size) : Interpreter(kVmap), size_(size) {}

  void process(const Call& call, std::span<Tensor> outputs) override {
    const backend::Primitive& primitive = call.primitive;
    if (primitive.data_dependent_shape) {
      throw_data_dependent(primitive, kVmap.transform);
    }
    if (const Construct* construct = as_construct(primitive)) {
      process_construct(*construct, call, outputs);
      return;
    }
    if (primitive.batch == nullptr) {
      expand_definition(*this, "batching", call, outputs);
      return;
    }
    absl::InlinedVector<bool, 8> batched;
    for (const backend::Input& input : call.inputs) {
      batched.push_back(own_tracer(*this, *input) != nullptr);
    }
    // Any other rule may read an input more than once.
    const Unwrapped unwrapped(*this, call,
                              primitive.batch == backend::broadcasting_batch ||
                                  primitive.reuse == backend::Reuse::first_input);
    const Call inner = unwrapped.call();
    backend::Batch rule(inner, batched, size_, outputs);
    try {
      primitive.batch(rule);
    } catch (const ShapeError&) {
      // Inference fails too if the examples are at fault, and it names the shapes that the user
      // sees.
      absl::InlinedVector<backend::Spec, 1> specs(outputs.size());
      infer(call, specs);
      throw;
    }
    const std::optional<std::size_t> first_result = first_exact_result(primitive);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      Tensor& output = outputs[i];
      if (first_result && !batched[*first_result + i]) {
        // It is the same for all examples, and so is its derivative.
        output = size_ > 0 ? output[0] : on_blank_example(call, outputs.size())[i];
        continue;
      }
      if (!output.defined() || output.ndim() == 0 || backend::sizes(output)[0] != size_) {
        fail<TransformError>(primitive.name, ": the batching rule must give each output a first ",
                             "axis of size ", size_);
      }
      output = make_example_tracer(*this, std::move(output));
    }
  }

 private:
  /// The outputs for an example that is all zeros, for when the batch is empty.
  Tensors on_blank_example(const Call& call, std::size_t count) const {
    Tensors example = inputs_of(call);
    for (Tensor& input : example) {
      if (own_tracer(*this, input) != nullptr) {
        input = backend::zeros(backend::spec_of(input));
      }
    }
    const std::vector<backend::Input> inputs(example.begin(), example.end());
    Tensors outputs(count);
    backend::dispatch({call.primitive, inputs, call.attributes}, outputs);
    return outputs;
  }

  /// Unlike a rule, a construct may give outputs that have no batch.
  void process_construct(const Construct& construct, const Call& call,
                         std::span<Tensor> outputs) const {
    const Batched results = construct.batch(unwrap_all(*this, inputs_of(call)), size_);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (has_spec(vacancy(), construct.output_specs()[i])) {
        outputs[i] = vacancy();
      } else if (results.has_batch[i]) {
        outputs[i] = make_example_tracer(*this, results.values[i]);
      } else {
        outputs[i] = results.values[i];
      }
    }
  }

  std::int64_t size_;
};

}  // namespace

Batched all_batched(Tensors values) {
  std::vector<bool> has_batch(values.size(), true);
  return {std::move(values), std::move(has_batch)};
}

Batched run_batched(LeafFunction function, const Batched& arguments, std::int64_t size) {
  Batcher batcher(size);
  Tensors traced = arguments.values;
  for (std::size_t i = 0; i < traced.size(); ++i) {
    if (arguments.has_batch[i]) {
      traced[i] = make_example_tracer(batcher, std::move(traced[i]));
    }
  }
  const ChainScope scope(&batcher);
  return unwrap_all(batcher, function(traced));
}

Tensor with_batch_axis(const Batched& results, std::size_t i, std::int64_t size) {
  const Tensor& value = results.values[i];
  return results.has_batch[i] ? value
                              : broadcast_to(value, with_leading(size, backend::sizes(value)));
}

Tensors map_batch(LeafFunction function, const Batched& arguments, std::int64_t size) {
  Batched results = run_batched(function, arguments, size);
  for (std::size_t i = 0; i < results.values.size(); ++i) {
    results.values[i] = with_batch_axis(results, i, size);
  }
  return std::move(results.values);
}

}  // namespace tendril::detail
