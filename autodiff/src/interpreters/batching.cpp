#include "interpreters/batching.hpp"

#include <absl/container/inlined_vector.h>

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
class BatchingInterpreter final : public Interpreter {
 public:
  explicit BatchingInterpreter(std::int64_t size) : Interpreter(kVmap), size_(size) {}

  void process(const Call& call, std::span<Tensor> outputs) override {
    const backend::Primitive& primitive = call.primitive;
    if (primitive.data_dependent_shape) {
      throw_data_dependent(primitive, kVmap.transform);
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
    absl::InlinedVector<bool, 8> is_shared(outputs.size());
    backend::Batch rule(inner, batched, size_, outputs, is_shared);
    try {
      primitive.batch(rule);
    } catch (const ShapeError&) {
      // Inference fails too if the examples are at fault, and it names the shapes that the user
      // sees.
      absl::InlinedVector<backend::Spec, 1> specs(outputs.size());
      infer(call, specs);
      throw;
    }
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      Tensor& output = outputs[i];
      if (is_shared[i]) {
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
  std::int64_t size_;
};

}  // namespace

Batched all_batched(Tensors values) {
  std::vector<bool> has_batch(values.size(), true);
  return {std::move(values), std::move(has_batch)};
}

Batched run_batched(LeafFunction function, const Batched& arguments, std::int64_t size) {
  BatchingInterpreter batcher(size);
  Tensors traced = arguments.values;
  for (std::size_t i = 0; i < traced.size(); ++i) {
    if (arguments.has_batch[i]) {
      traced[i] = make_example_tracer(batcher, std::move(traced[i]));
    }
  }
  const ChainScope scope(&batcher);
  return unwrap_all(batcher, function(std::move(traced)));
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
