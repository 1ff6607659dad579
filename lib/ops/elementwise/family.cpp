#include "ops/elementwise/family.hpp"

#include "core/direct_kernels.hpp"
#include "core/recipe.hpp"
#include "core/registered_kernels.hpp"
#include "cpu/elementwise/elementwise.hpp"
#include "cpu/elementwise/half_and_number.hpp"
#include "cpu/runtime/kernel_table.hpp"
#include "ops/complex/arithmetic.hpp"

namespace tendril::detail {
namespace {

using cpu::Form;

DType output_dtype(const Elementwise& op, DType operands) {
  return formula::kDescriptions[op.formula].result == formula::Result::boolean ? bool_ : operands;
}

Input input_of(Operand operand) {
  return operand.is_rvalue() ? Input(std::move(const_cast<Tensor&>(operand.tensor())))
                             : Input(operand.tensor());
}

// The direct path: small dense CPU arrays go straight to a formula's loop. Each of these functions
// gives null for what it does not cover. Their callers are flattened,
// because g++ otherwise stops inlining the allocation after unrelated edits, at a fifth of the
// time.

const ArrayHeader* direct_array(const Tensor& tensor) {
  const Header* header = TensorAccess::header(tensor);
  const bool direct = header != nullptr && header->has(Header::kDense | Header::kHost) &&
                      header->size < cpu::kSerialElements;
  return direct ? static_cast<const ArrayHeader*>(header) : nullptr;
}

/// A loop with its operands. `first` and `second` have the result's shape, and may be the same.
struct DirectCall {
  cpu::Loop loop = nullptr;
  const void* a;
  const void* b;
  Input first;
  Input second;
};

/// Its loop is null if there is none.
[[gnu::always_inline]] inline DirectCall direct_call(const Elementwise& op, Form form,
                                                     const void* a, const void* b, Input first,
                                                     Input second) {
  const cpu::KernelTable* table = cpu::direct_kernels(op);
  if (table == nullptr) {
    return {};
  }
  const cpu::LoopTable& loops = *table->loops[index_of(array_of(*first).dtype)];
  return {loops[op.formula][static_cast<std::size_t>(form)], a, b, first, second};
}

[[gnu::always_inline]] inline DirectCall direct_call(const Elementwise& op, Input x) {
  const ArrayHeader* a = direct_array(*x);
  return a == nullptr ? DirectCall{} : direct_call(op, Form::arrays, a->data(), nullptr, x, x);
}

[[gnu::always_inline]] inline DirectCall direct_call(const Elementwise& op, Input x, Input y) {
  const ArrayHeader* a = direct_array(*x);
  const ArrayHeader* b = direct_array(*y);
  if (a == nullptr || b == nullptr || a->dtype != b->dtype) {
    return {};
  }
  Form form = Form::arrays;
  if (!same_sizes(sizes_of(*a), sizes_of(*b))) {
    if (b->size == 1 && b->rank <= a->rank) {
      form = Form::scalar_second;
      y = x;
    } else if (a->size == 1 && a->rank <= b->rank) {
      form = Form::scalar_first;
      x = y;
    } else {
      return {};
    }
  }
  return direct_call(op, form, a->data(), b->data(), x, y);
}

[[gnu::always_inline]] inline Tensor run(const Elementwise& op, const DirectCall& call) {
  const ArrayHeader& like = array_of(*call.first);
  const DType dtype = output_dtype(op, like.dtype);
  const auto can_overwrite = [&](const Input& input) {
    return input.donated() && dtype == like.dtype && is_reusable(array_of(*input));
  };
  Tensor out = can_overwrite(call.first)    ? std::move(donor(call.first))
               : can_overwrite(call.second) ? std::move(donor(call.second))
                                            : allocate_host(sizes_of(like), like.size, dtype);
  call.loop(array_of(out).data(), call.a, call.b, like.size);
  return out;
}

/// `run` for operands that are not all data. `y` may be null. The result may take the place of
/// either, and then keeps that one's origin until it is given its own.
[[gnu::noinline]] Tensor run_on_constants(const Elementwise& op, DirectCall call,
                                          const ArrayHeader& x, const ArrayHeader* y) {
  Tensor out = run(op, call);
  ArrayHeader& result = array_of(out);
  const Origin least =
      result.dtype == float32 ? std::min(x.origin, (y != nullptr ? *y : x).origin) : Origin::data;
  if (least <= Origin::rounded) {
    set_origin(result, least);
  } else {
    attach_recipe(op, result, x, y);
  }
  return out;
}

/// The same for a constant and a number, which is operand 0 or 1.
[[gnu::noinline]] Tensor run_on_constant(const Elementwise& op, DirectCall call, double number,
                                         int position) {
  const ArrayHeader& array = array_of(*call.first);
  Tensor out = run(op, call);
  ArrayHeader& result = array_of(out);
  if (result.dtype != float32) {
    set_origin(result, Origin::data);
  } else if (array.origin == Origin::rounded) {
    result.origin = Origin::rounded;
  } else {
    attach_recipe(op, result, array, number, position);
  }
  return out;
}

/// The op on a tensor of a half type and a number that only float32 holds. It computes in float32
/// and rounds once.
Tensor through_float32(const Elementwise& op, Operand half, Scalar number, Form form) {
  const Header& header = header_of(half.tensor());
  const DType dtype = output_dtype(op, header.dtype);
  if (thread_state().chain == nullptr && header.has(Header::kDense | Header::kHost) &&
      !has_registered_cpu_kernel(op) && !has_registered_cpu_kernel(astype_primitive())) {
    const cpu::ArrayView operand = view_of(half.tensor());
    const bool reuses =
        half.is_rvalue() && dtype == header.dtype && is_reusable(array_of(half.tensor()));
    Tensor out = reuses ? take_tensor(half) : allocate_host(sizes_of(header), header.size, dtype);
    cpu::map_half_and_number(op.formula, form, view_of(out), operand, number.as<float>());
    return out;
  }
  Tensor wide = half.tensor().astype(float32);
  return (form == Form::scalar_first ? compute(op, number, std::move(wide))
                                     : compute(op, std::move(wide), number))
      .astype(dtype);
}

/// Whether the elements fill one run of memory, in some order of the axes.
bool is_permuted_dense(const ArrayHeader& array) {
  // Each axis must then be the one whose stride is the size of all that come before it.
  std::int64_t covered = 1;
  for (int axis = 0; axis < array.rank; ++axis) {
    if (array.shape[axis] > 1 && array.strides()[axis] == covered) {
      covered *= array.shape[axis];
      axis = -1;
    }
  }
  return covered == array.size;
}

/// Large operands that are all transposed alike are computed in the order of their memory, and the
/// result gets their strides. Undefined for other operands.
[[gnu::noinline]] Tensor in_shared_layout(const Call& call, const ArrayHeader& like) {
  if (!is_permuted_dense(like) || has_registered_cpu_kernel(call.primitive)) {
    return {};
  }
  const Sizes strides(like.strides(), like.rank);
  const std::int64_t step = 1;
  std::array<cpu::ArrayView, 3> flat;
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    const ArrayHeader& array = array_of(call[i]);
    const bool fits = array.size == 1 ? array.rank <= like.rank
                                      : same_sizes(sizes_of(array), sizes_of(like)) &&
                                            same_sizes({array.strides(), array.rank}, strides);
    if (!fits || !array.has(Header::kHost)) {
      return {};
    }
    flat[i] = {array.data(), &array.size, &step, array.size, 1, array.dtype, true};
  }
  const Elementwise& op = as_elementwise(call.primitive);
  const Tensor out =
      allocate(op.name, {&like.size, 1}, output_dtype(op, call.inputs.back()->dtype()));
  cpu::map(op.formula, view_of(out), {flat.data(), call.inputs.size()});
  return make_view(out, sizes_of(like), strides);
}

DType computing_dtype(const Elementwise& op, DType promoted) {
  const formula::Domain domain = formula::kDescriptions[op.formula].domain;
  if (domain == formula::Domain::floating) {
    return floating_dtype(promoted);
  }
  if (!formula::accepts(domain, promoted)) {
    fail<DTypeError>(op.name, ": the op is not defined for ", promoted,
                     "; convert the operands with astype");
  }
  return promoted;
}

[[gnu::noinline]] Tensor promote_and_dispatch(const Elementwise& op, Operand x) {
  const DType common = result_type(op.name, x, x);
  if (is_complex(common)) {
    return compute_complex(op.formula, x.tensor());
  }
  const DType dtype = computing_dtype(op, common);
  Tensor holder;
  return dispatch(op, {as_input(op.name, x, dtype, device_of({x}), holder)});
}

[[gnu::noinline]] Tensor convert_and_dispatch(const Elementwise& op, Operand x, Operand y) {
  const DType common = result_type(op.name, x, y);
  if (is_complex(common)) {
    return compute_complex(op.formula, x, y);
  }
  const DType dtype = computing_dtype(op, common);
  if (working_dtype(dtype) != dtype && x.is_tensor() != y.is_tensor()) {
    const Operand tensor = x.is_tensor() ? x : y;
    const Scalar number = (x.is_tensor() ? y : x).number();
    if (needs_float32(dtype, number)) {
      const Form form = x.is_tensor() ? Form::scalar_second : Form::scalar_first;
      return tensor.tensor().dtype() == dtype
                 ? through_float32(op, tensor, number, form)
                 : through_float32(op, tensor.tensor().astype(dtype), number, form);
    }
  }
  const Device device = device_of({x, y});
  Tensor first;
  Tensor second;
  return dispatch(op, {as_input(op.name, x, dtype, device, first, y),
                       as_input(op.name, y, dtype, device, second, x)});
}

/// Most operands under a transform need no promotion: they have one wide floating dtype, or one is
/// a number beside such data.
[[gnu::noinline]] Tensor promote_and_dispatch(const Elementwise& op, Operand x, Operand y) {
  const auto header = [](Operand operand) {
    return operand.is_tensor() ? TensorAccess::header(operand.tensor()) : nullptr;
  };
  const Header* a = header(x);
  const Header* b = header(y);
  const Header* like = a != nullptr ? a : b;
  if (like == nullptr || (like->dtype != float32 && like->dtype != float64) ||
      !formula::accepts(formula::kDescriptions[op.formula].domain, float32)) {
    return convert_and_dispatch(op, x, y);
  }
  if (a != nullptr && b != nullptr && a->dtype == b->dtype) {
    return dispatch(op, {input_of(x), input_of(y)});
  }
  if (x.is_tensor() == y.is_tensor() || like->device != tendril::cpu ||
      (like->dtype == float32 && !is_data((a != nullptr ? x : y).tensor()))) {
    return convert_and_dispatch(op, x, y);
  }
  Tensor box = allocate_host({}, 1, like->dtype);
  const Scalar number = (a != nullptr ? y : x).number();
  if (like->dtype == float32) {
    *elements_of<float>(box) = number.as<float>();
  } else {
    *elements_of<double>(box) = number.as<double>();
  }
  return a != nullptr ? dispatch(op, {input_of(x), std::move(box)})
                      : dispatch(op, {std::move(box), input_of(y)});
}

Operand operand_of(Input input) {
  return input.donated() ? Operand(std::move(donor(input))) : Operand(*input);
}

[[gnu::noinline, gnu::flatten]] Tensor compute_untraced(const Elementwise& op, Input x, Input y) {
  const DirectCall call = direct_call(op, x, y);
  if (call.loop == nullptr) {
    return promote_and_dispatch(op, operand_of(x), operand_of(y));
  }
  const ArrayHeader& a = array_of(*x);
  const ArrayHeader& b = array_of(*y);
  return a.origin == Origin::data && b.origin == Origin::data ? run(op, call)
                                                              : run_on_constants(op, call, a, &b);
}

/// For a tensor and a number, in either order.
[[gnu::noinline, gnu::flatten]] Tensor compute_with_number(const Elementwise& op, Operand x,
                                                           Operand y) {
  const Input tensor = input_of(x.is_tensor() ? x : y);
  const ArrayHeader* array = direct_array(*tensor);
  if (array == nullptr || array->dtype < float32) {
    return promote_and_dispatch(op, x, y);
  }
  const Scalar number = (x.is_tensor() ? y : x).number();
  const auto narrow = number.as<float>();
  const auto wide = number.as<double>();
  const void* given = array->dtype == float32 ? static_cast<const void*>(&narrow) : &wide;
  const DirectCall call =
      x.is_tensor() ? direct_call(op, Form::scalar_second, array->data(), given, tensor, tensor)
                    : direct_call(op, Form::scalar_first, given, array->data(), tensor, tensor);
  if (call.loop == nullptr) {
    return promote_and_dispatch(op, x, y);
  }
  return array->origin == Origin::data ? run(op, call)
                                       : run_on_constant(op, call, wide, x.is_tensor() ? 1 : 0);
}

template <class Tensors>
[[noreturn]] void throw_no_broadcast(std::string_view op, const Tensors& tensors) {
  std::string shapes;
  for (const Input& tensor : tensors) {
    shapes += (shapes.empty() ? "" : " and ") + to_string(tensor->shape());
  }
  fail<ShapeError>(op, ": shapes ", shapes,
                   " do not broadcast; counted from the back, sizes must match or be 1");
}

void broadcast_inputs(std::string_view op, std::span<const Input> inputs, Shape& shape) {
  for (const Input& input : inputs) {
    if (!broadcast_with(shape, checked_sizes(op, *input))) {
      throw_no_broadcast(op, inputs);
    }
  }
}

}  // namespace

PrimitiveList elementwise_primitives() {
  return []<class... Formulas>(formula::List<Formulas...>) {
    return list_primitives<kOpOf<Formulas>...>();
  }(formula::All());
}

Shape broadcast_shape(std::string_view op, std::initializer_list<Operand> operands) {
  std::vector<Input> tensors;
  for (const Operand operand : operands) {
    if (operand.is_tensor()) {
      tensors.emplace_back(operand.tensor());
    }
  }
  Shape shape;
  broadcast_inputs(op, tensors, shape);
  return shape;
}

Device device_of(std::initializer_list<Operand> operands) {
  for (const Operand operand : operands) {
    if (operand.is_tensor()) {
      return operand.tensor().device();
    }
  }
  return default_device();
}

Input as_input(std::string_view op, Operand operand, DType dtype, Device device, Tensor& holder,
               Operand other) {
  if (operand.is_tensor() && checked(op, operand.tensor()).dtype == dtype) {
    return input_of(operand);
  }
  holder = as_tensor_beside(op, operand, dtype, device, other);
  return {std::move(holder)};
}

[[gnu::flatten]] Tensor compute(const Elementwise& op, Operand x) {
  if (thread_state().chain == nullptr && x.is_tensor()) {
    if (const DirectCall call = direct_call(op, input_of(x)); call.loop != nullptr) {
      const ArrayHeader& a = array_of(x.tensor());
      return a.origin == Origin::data ? run(op, call) : run_on_constants(op, call, a, nullptr);
    }
  }
  return promote_and_dispatch(op, x);
}

Tensor compute(const Elementwise& op, Operand x, Operand y) {
  if (thread_state().chain != nullptr) {
    return promote_and_dispatch(op, x, y);
  }
  if (x.is_tensor() && y.is_tensor()) {
    return compute_untraced(op, input_of(x), input_of(y));
  }
  return x.is_tensor() || y.is_tensor() ? compute_with_number(op, x, y)
                                        : promote_and_dispatch(op, x, y);
}

[[gnu::flatten]] Tensor elementwise_shortcut(const Call& call) {
  const Elementwise& op = as_elementwise(call.primitive);
  const DirectCall direct = call.inputs.size() == 2
                                ? direct_call(op, call.inputs[0], call.inputs[1])
                            : call.inputs.size() == 1 ? direct_call(op, call.inputs[0])
                                                      : DirectCall{};
  if (direct.loop != nullptr) {
    return run(op, direct);
  }
  const ArrayHeader& first = array_of(call[0]);
  const ArrayHeader& like = first.size > 1 ? first : array_of(*call.inputs.back());
  return like.size >= cpu::kSerialElements && !like.has(Header::kDense)
             ? in_shared_layout(call, like)
             : Tensor();
}

void infer_elementwise(const Call& call, std::span<Spec> outputs) {
  broadcast_inputs(call.primitive.name, call.inputs, outputs[0].shape);
  outputs[0].dtype = output_dtype(as_elementwise(call.primitive), call.inputs.back()->dtype());
}

void elementwise_kernel(const Call& call, std::span<Tensor> outputs) {
  cpu::ArrayView inputs[3];
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    inputs[i] = view_of(call[i]);
  }
  cpu::map(as_elementwise(call.primitive).formula, view_of(outputs[0]),
           {inputs, call.inputs.size()});
}

}  // namespace tendril::detail
