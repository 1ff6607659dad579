#include "ops/elementwise_family.hpp"

#include "core/recipe.hpp"
#include "core/registered_kernels.hpp"
#include "cpu/direct_kernels.hpp"
#include "cpu/elementwise.hpp"
#include "cpu/half_and_number.hpp"
#include "cpu/kernel_table.hpp"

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
// gives an undefined tensor, or null, for what it does not cover. Their callers are flattened,
// because g++ otherwise stops inlining the allocation after unrelated edits, at a fifth of the
// time.

const ArrayHeader* direct_array(const Tensor& tensor) {
  const Header* header = TensorAccess::header(tensor);
  const bool direct = header != nullptr && header->has(Header::kDense | Header::kHost) &&
                      header->size < cpu::kSerialElements;
  return direct ? static_cast<const ArrayHeader*>(header) : nullptr;
}

/// Runs a loop over `a` and `b`. `first` and `second` have the result's shape, and may be the same.
[[gnu::always_inline]] inline Tensor run_direct(const Elementwise& op, Form form, const void* a,
                                                const void* b, Input first, Input second) {
  const ArrayHeader& like = array_of(*first);
  const cpu::KernelTable* table = cpu::direct_kernels(op);
  if (table == nullptr) {
    return {};
  }
  const cpu::Loop loop =
      (*table->loops[index_of(like.dtype)])[op.formula][static_cast<std::size_t>(form)];
  if (loop == nullptr) {
    return {};
  }
  const DType dtype = output_dtype(op, like.dtype);
  const auto can_overwrite = [&](const Input& input) {
    return input.donated() && dtype == like.dtype && is_reusable(array_of(*input));
  };
  Tensor out = can_overwrite(first)    ? std::move(donor(first))
               : can_overwrite(second) ? std::move(donor(second))
                                       : allocate_host(sizes_of(like), like.size, dtype);
  loop(array_of(out).data(), a, b, like.size);
  return out;
}

[[gnu::always_inline]] inline Tensor direct(const Elementwise& op, Input x) {
  const ArrayHeader* a = direct_array(*x);
  return a == nullptr ? Tensor() : run_direct(op, Form::arrays, a->data(), nullptr, x, x);
}

[[gnu::always_inline]] inline Tensor direct(const Elementwise& op, Input x, Input y) {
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
  return run_direct(op, form, a->data(), b->data(), x, y);
}

/// Gives a result of the direct path its origin. It may have taken the place of either operand.
[[gnu::always_inline]] inline void inherit_origin(const Elementwise& op, const Tensor& out,
                                                  const Header* x, const Header* y) {
  const auto& a = *static_cast<const ArrayHeader*>(x);
  const auto& b = *static_cast<const ArrayHeader*>(y != nullptr ? y : x);
  if (a.origin == Origin::data && b.origin == Origin::data) [[likely]] {
    return;
  }
  ArrayHeader& result = array_of(out);
  const Origin least = result.dtype == float32 ? std::min(a.origin, b.origin) : Origin::data;
  if (least <= Origin::rounded) {
    set_origin(result, least);
  } else {
    attach_recipe(op, result, a, y != nullptr ? &b : nullptr);
  }
}

[[gnu::noinline, gnu::flatten]] Tensor direct_with_number(const Elementwise& op, Input tensor,
                                                          Scalar number, Form form) {
  const ArrayHeader* array = direct_array(*tensor);
  if (array == nullptr || array->dtype < float32) {
    return {};
  }
  const auto narrow = number.as<float>();
  const auto wide = number.as<double>();
  const void* a = array->data();
  const void* b = array->dtype == float32 ? static_cast<const void*>(&narrow) : &wide;
  if (form == Form::scalar_first) {
    std::swap(a, b);
  }
  Tensor out = run_direct(op, form, a, b, tensor, tensor);
  if (array->origin != Origin::data && out.defined()) [[unlikely]] {
    ArrayHeader& result = array_of(out);
    if (result.dtype != float32) {
      set_origin(result, Origin::data);
    } else if (array->origin == Origin::rounded) {
      result.origin = Origin::rounded;
    } else {
      attach_recipe(op, result, *array, wide, form == Form::scalar_first ? 0 : 1);
    }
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
  const DType dtype = computing_dtype(op, result_type(op.name, x, x));
  Tensor holder;
  return dispatch(op, {as_input(op.name, x, dtype, device_of({x}), holder)});
}

[[gnu::noinline]] Tensor promote_and_dispatch(const Elementwise& op, Operand x, Operand y) {
  const DType dtype = computing_dtype(op, result_type(op.name, x, y));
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
    const Header* operand = TensorAccess::header(x.tensor());
    if (Tensor out = direct(op, input_of(x)); out.defined()) {
      inherit_origin(op, out, operand, nullptr);
      return out;
    }
  }
  return promote_and_dispatch(op, x);
}

[[gnu::flatten]] Tensor compute(const Elementwise& op, Operand x, Operand y) {
  if (thread_state().chain == nullptr && x.is_tensor() && y.is_tensor()) {
    const Header* first = TensorAccess::header(x.tensor());
    const Header* second = TensorAccess::header(y.tensor());
    if (Tensor out = direct(op, input_of(x), input_of(y)); out.defined()) {
      inherit_origin(op, out, first, second);
      return out;
    }
  } else if (thread_state().chain == nullptr && (x.is_tensor() || y.is_tensor())) {
    Tensor out = x.is_tensor()
                     ? direct_with_number(op, input_of(x), y.number(), Form::scalar_second)
                     : direct_with_number(op, input_of(y), x.number(), Form::scalar_first);
    if (out.defined()) {
      return out;
    }
  }
  return promote_and_dispatch(op, x, y);
}

[[gnu::flatten]] Tensor elementwise_shortcut(const Call& call) {
  const Elementwise& op = as_elementwise(call.primitive);
  Tensor out = call.inputs.size() == 2   ? direct(op, call.inputs[0], call.inputs[1])
               : call.inputs.size() == 1 ? direct(op, call.inputs[0])
                                         : Tensor();
  if (!out.defined()) {
    const ArrayHeader& first = array_of(call[0]);
    const ArrayHeader& like = first.size > 1 ? first : array_of(*call.inputs.back());
    if (like.size >= cpu::kSerialElements && !like.has(Header::kDense)) {
      out = in_shared_layout(call, like);
    }
  }
  return out;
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
