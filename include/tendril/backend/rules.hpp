#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include <tendril/backend/primitive.hpp>

// What the three rules of a primitive see. An undefined Tensor is a symbolic zero.

namespace tendril::detail {

/// What the tape knows of one input or output of a call.
struct TapeSlot {
  static constexpr std::int32_t kConstant = -1;
  /// From this many on, a sum of cotangents would be rounded more than once.
  static constexpr std::uint8_t kManyUses = 3;

  Tensor residual;
  std::int32_t source;  ///< The slot where this value's cotangent gathers, or kConstant.
  std::uint32_t shape;  ///< Where its sizes start in the tape's list of sizes.
  std::uint8_t rank;
  DType dtype;
  Device device;
  /// For a half type, how many calls had read the value by then, up to `kManyUses`.
  std::uint8_t uses;
};

}  // namespace tendril::detail

namespace tendril::backend {

/// For the forward rule, which gives the outputs' tangents. It runs after the primitive.
class Forward {
 public:
  Forward(const Call& call, std::span<const Input> tangents, std::span<Tensor> outputs,
          std::span<Tensor> output_tangents)
      : call_(call), tangents_(tangents), outputs_(outputs), output_tangents_(output_tangents) {}

  const Call& call() const { return call_; }
  const Tensor& input(std::size_t i) const { return call_[i]; }
  const Tensor& tangent(std::size_t i) const { return *tangents_[i]; }
  std::size_t output_count() const { return outputs_.size(); }
  const Tensor& output(std::size_t i = 0) const { return outputs_[i]; }

  /// For a rule that runs in the primitive's place.
  void set_output(std::size_t i, Tensor output) { outputs_[i] = std::move(output); }

  /// The tangent has the shape and dtype of its output. One that is never set is zero.
  void set_tangent(std::size_t output, Tensor tangent) {
    output_tangents_[output] = std::move(tangent);
  }

 private:
  const Call& call_;
  std::span<const Input> tangents_;
  std::span<Tensor> outputs_;
  std::span<Tensor> output_tangents_;
};

/// For the reverse rule, which passes the outputs' cotangents on to the inputs. At least one input
/// is needed, and at least one cotangent is not zero.
class Backward {
 public:
  /// `slots` are the inputs and then the outputs; `cotangents` is indexed by their sources.
  Backward(const Primitive& primitive, Attributes attributes,
           std::span<const detail::TapeSlot> slots, std::size_t input_count,
           const std::int64_t* sizes, Tensor* cotangents)
      : primitive_(primitive),
        attributes_(attributes),
        inputs_(slots.first(input_count)),
        outputs_(slots.subspan(input_count)),
        sizes_(sizes),
        cotangents_(cotangents) {}

  const Primitive& primitive() const { return primitive_; }
  Attributes attributes() const { return attributes_; }
  std::size_t input_count() const { return inputs_.size(); }
  std::size_t output_count() const { return outputs_.size(); }

  /// Whether anything depends on the cotangent of this input.
  bool needs(std::size_t i) const { return inputs_[i].source != detail::TapeSlot::kConstant; }

  /// Only the values that the primitive's `residuals` declare are defined.
  const Tensor& input(std::size_t i) const { return inputs_[i].residual; }
  const Tensor& output(std::size_t i = 0) const { return outputs_[i].residual; }

  Sizes input_sizes(std::size_t i) const { return sizes_of(inputs_[i]); }
  Spec input_spec(std::size_t i) const { return spec_of(inputs_[i]); }
  Spec output_spec(std::size_t i = 0) const { return spec_of(outputs_[i]); }

  /// The rule may move from it.
  Tensor& cotangent(std::size_t i = 0) const { return cotangents_[outputs_[i].source]; }

  /// Adds to the cotangent of a needed input. Throws unless it has that input's shape and dtype,
  /// or float32 for a half type.
  void add_cotangent(std::size_t input, Tensor cotangent) const;

  /// Removes and returns what a needed input has gathered so far. A rule that touches few elements
  /// updates it in place and adds it back, at the cost of those elements alone. For a half type
  /// that is read often, it is float32.
  Tensor take_gathered(std::size_t input) const {
    return std::move(cotangents_[inputs_[input].source]);
  }

 private:
  Sizes sizes_of(const detail::TapeSlot& slot) const { return {sizes_ + slot.shape, slot.rank}; }

  Spec spec_of(const detail::TapeSlot& slot) const {
    return {sizes_of(slot), slot.dtype, slot.device};
  }

  const Primitive& primitive_;
  Attributes attributes_;
  std::span<const detail::TapeSlot> inputs_;
  std::span<const detail::TapeSlot> outputs_;
  const std::int64_t* sizes_;
  Tensor* cotangents_;
};

/// For the batching rule, which computes a whole batch of calls at once. A batched input has the
/// batch as an extra first axis, and at least one input is batched.
class Batch {
 public:
  Batch(const Call& call, std::span<const bool> batched, std::int64_t size,
        std::span<Tensor> outputs, std::span<bool> shared)
      : call_(call), batched_(batched), size_(size), outputs_(outputs), shared_(shared) {}

  const Call& call() const { return call_; }
  const Tensor& input(std::size_t i) const { return call_[i]; }
  bool batched(std::size_t i) const { return batched_[i]; }
  std::int64_t size() const { return size_; }
  std::span<Tensor> outputs() const { return outputs_; }

  /// The shape of an input as one example sees it.
  Sizes example_sizes(std::size_t i) const { return sizes(input(i)).subspan(batched_[i] ? 1 : 0); }

  /// The input with the batch axis, repeated along it if it had none.
  Tensor batched_input(std::size_t i) const;

  /// The input as it broadcasts against batched tensors whose examples have `rank` axes.
  Tensor aligned_input(std::size_t i, std::size_t rank) const;

  /// The output has the batch axis.
  void set_output(std::size_t i, Tensor output) const { outputs_[i] = std::move(output); }

  /// For an output that is the same for all examples, and has no batch axis.
  void set_shared_output(std::size_t i, Tensor output) const {
    outputs_[i] = std::move(output);
    shared_[i] = true;
  }

 private:
  const Call& call_;
  std::span<const bool> batched_;
  std::int64_t size_;
  std::span<Tensor> outputs_;
  std::span<bool> shared_;
};

/// The forward rule of a primitive that is linear in its floating inputs together: the primitive
/// itself, applied to their tangents.
void linear_jvp(Forward& rule);

/// The batching rule of a primitive whose inputs broadcast together and whose attributes do not
/// count axes from the front.
void broadcasting_batch(Batch& rule);

/// The `lower` rule for a primitive of your own. With it, `jit` may compile the primitive's
/// `definition` together with the ops and loops around it, instead of calling its kernel.
void lower_by_definition(const detail::lowering::Step& step);

/// For `infer`: the shape to which all inputs broadcast. Throws ShapeError if there is none.
Shape broadcast_shape(const Call& call);

/// The transpose of broadcasting: sums `cotangent` down to `shape`.
Tensor sum_to_shape(Tensor cotangent, Sizes shape);

/// The tensor that a symbolic zero stands for.
Tensor zeros(const Spec& spec);

}  // namespace tendril::backend
