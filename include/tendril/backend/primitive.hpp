#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>

#include <tendril/backend/attributes.hpp>
#include <tendril/backend/layout.hpp>
#include <tendril/tensor.hpp>

namespace tendril::detail {
class Sparse;
struct CompositeRules;
struct Linearize;

namespace lowering {
struct Step;
}

/// What the passes over a program may assume of one of Tendril's own primitives.
enum class PrimitiveKind : std::uint8_t {
  general,
  elementwise,
  conversion,    ///< To another dtype.
  fill,          ///< One number in every element.
  view,          ///< Another look at the memory of its input.
  pairing,       ///< A view of complex numbers as pairs of reals, or the reverse.
  broadcast,     ///< A view that repeats elements.
  identity,      ///< Output i is input i. It matters to derivatives alone.
  marker,        ///< An identity that matters to generated code alone.
  barrier,       ///< An identity that no work may cross.
  slice_update,  ///< Its first input with a slice written.
  scatter,       ///< Its first input with the elements at some indices written.
  state_update,  ///< The step of an optimizer.
  sure_kernel,   ///< Generated code that cannot fail.
};
}  // namespace tendril::detail

namespace tendril::backend {

struct Primitive;
class Backward;
class Batch;
class Forward;

/// A reference to one input of a primitive. An rvalue is donated: the result may be written over
/// it, which leaves it moved-from.
class Input {
 public:
  Input() = default;
  Input(const Tensor& tensor) : word_(std::bit_cast<std::uintptr_t>(&tensor)) {}
  Input(Tensor&& tensor) : word_(std::bit_cast<std::uintptr_t>(&tensor) | kDonated) {}

  const Tensor* operator->() const { return std::bit_cast<const Tensor*>(word_ & ~kDonated); }
  const Tensor& operator*() const { return *operator->(); }
  bool donated() const { return (word_ & kDonated) != 0; }

 private:
  // One word, because copying a pointer and a flag that were just stored apart stalls the
  // processor.
  static constexpr std::uintptr_t kDonated = 1;

  std::uintptr_t word_;
};

/// One application of a primitive. It owns nothing.
struct Call {
  const Primitive& primitive;
  std::span<const Input> inputs;
  Attributes attributes{};

  const Tensor& operator[](std::size_t input) const { return *inputs[input]; }
};

/// Fills `outputs`, which arrive allocated and dense. Inputs may have any strides.
using Kernel = void (*)(const Call& call, std::span<Tensor> outputs);

/// The inputs and outputs whose values a reverse rule reads, one bit each. The last bit also stands
/// for all later ones.
struct Residuals {
  std::uint32_t inputs = 0;
  std::uint32_t outputs = 0;
};

/// Which donated input of its spec a result can overwrite. Of several, result i takes only input i.
enum class Reuse : std::uint8_t { never, first_input, any_input };

/// Everything about one op. It must outlive every call, so make it a constant. Rules call public
/// ops, which is what lets transforms nest.
struct Primitive {
  std::string_view name;

  /// Sets the shape and dtype of each output, and throws if the inputs do not fit. It reads no
  /// elements. The device is already that of the inputs.
  void (*infer)(const Call& call, std::span<Spec> outputs) = nullptr;

  /// The CPU kernel, which also serves the devices that have none.
  Kernel kernel = nullptr;

  /// The same op in plain ops. It stands in for a missing kernel or rule.
  void (*definition)(const Call& call, std::span<Tensor> outputs) = nullptr;

  /// Gives the only output without inference or a kernel, as for a view; or an undefined tensor.
  Tensor (*shortcut)(const Call& call) = nullptr;

  void (*jvp)(Forward& rule) = nullptr;
  void (*vjp)(Backward& rule) = nullptr;
  void (*batch)(Batch& rule) = nullptr;

  /// What `vjp` reads for the derivative by input 0, by input 1, and by any later one.
  std::array<Residuals, 3> residuals{};

  Reuse reuse = Reuse::never;

  /// The derivative is zero wherever it exists, so `jvp` and `vjp` are not needed.
  bool piecewise_constant = false;

  /// Running it is observable, so it is never dropped, repeated or reordered.
  bool has_effects = false;

  /// The elements decide the result's shape. There is no `infer`; the kernel allocates.
  bool data_dependent_shape = false;

  /// Its reverse rule has effects, so it must not run twice.
  bool reverse_has_effects = false;

  /// Its kernel takes complex tensors. Otherwise it is applied to their real and imaginary parts if
  /// its `jvp` is `linear_jvp`, and refuses them if not.
  bool takes_complex = false;

  // The rest, except for `lower`, is for Tendril's own primitives.

  detail::PrimitiveKind kind = detail::PrimitiveKind::general;

  /// It or a rule of it calls a function of the user's, which may read values and Variables.
  bool runs_user_code = false;

  // A primitive that holds programs computes its outputs and their derivatives in one pass. These
  // rules run in its place, and give false to have its definition run instead.
  bool (*jvp_with_outputs)(Forward& rule) = nullptr;
  bool (*linearize)(detail::Linearize& rule) = nullptr;
  const detail::CompositeRules* composite = nullptr;

  // See Note [Structural zeros].

  /// A derivative rule of it leaves elements out.
  bool selects = false;
  void (*sparse)(detail::Sparse& rule) = nullptr;

  /// The op element by element, for generated code. See Note [Lowering]. For a primitive of your
  /// own, use `lower_by_definition`.
  void (*lower)(const detail::lowering::Step& step) = nullptr;
};

/// Runs a call under this thread's transforms, and assigns each of `outputs`.
void dispatch(const Call& call, std::span<Tensor> outputs);

/// The same for a primitive with one output.
inline Tensor dispatch(const Call& call) {
  Tensor output;
  dispatch(call, {&output, 1});
  return output;
}

inline Tensor dispatch(const Primitive& primitive, std::initializer_list<Input> inputs,
                       Attributes attributes = {}) {
  return dispatch({primitive, {inputs.begin(), inputs.size()}, attributes});
}

/// Tendril's own primitives.
std::span<const Primitive* const> primitives();

}  // namespace tendril::backend
