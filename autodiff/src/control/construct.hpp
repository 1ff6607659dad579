#pragma once

#include <memory>
#include <string>
#include <vector>

#include "../batching.hpp"
#include "../routine.hpp"

namespace tendril::detail {

/// The primitive of one recorded branch or loop. It holds its routines, and a tape or a program
/// that refers to it keeps it alive.
class Construct : public backend::Primitive {
 public:
  Construct(const Construct&) = delete;
  Construct& operator=(const Construct&) = delete;
  virtual ~Construct() = default;

  /// A plain branch or loop if that can be, and otherwise a new construct that is dispatched.
  virtual Tensors run(const Tensors& inputs, Effects effects) const = 0;

  virtual Batched batch(const Batched& inputs, std::int64_t size) const = 0;

  /// For each output, whether it may depend on an input that is marked.
  virtual std::vector<bool> dependents(const std::vector<bool>& marked) const = 0;

  virtual std::string to_string() const = 0;

  const Specs& output_specs() const { return output_specs_; }

 protected:
  Construct(std::string_view op, Specs output_specs, bool effects);

 private:
  Specs output_specs_;
};

/// Null for any other primitive.
const Construct* as_construct(const backend::Primitive& primitive);

Tensors dispatch_construct(std::shared_ptr<const Construct> construct, const Tensors& inputs);

Tensors inputs_of(const backend::Call& call);

Specs output_specs_of(const Program& program);

/// Runs `function` on `values` with the structural zeros that `patterns` give, of which undefined
/// ones give none. Returns its results and then their patterns. See Note [Structural zeros].
Tensors run_tracked(LeafFunction function, const Tensors& values, const Tensors& patterns);

/// The patterns of the inputs of `rule`, in that form.
Tensors sparse_patterns(const Sparse& rule);

/// Makes such a list the outputs of `rule`.
void set_tracked_outputs(const Sparse& rule, const Tensors& found);

/// The program as a block under a heading, for `to_string`.
std::string as_block(std::string_view heading, const Program& program);

/// Marks each of the first `count` inputs whose output, fed back to it, comes to depend on a marked
/// input. Returns the marks of the outputs, of which the first `count` include the inputs' own.
std::vector<bool> loop_dependents(const Program& body, std::size_t count, std::vector<bool> marked);

/// The values of `batched`, with a batch axis on those that are `wanted`.
Batched with_batches(const Batched& batched, const std::vector<bool>& wanted, std::int64_t size);

}  // namespace tendril::detail
