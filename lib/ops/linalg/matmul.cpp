#include "cpu/linalg/matmul.hpp"

#include "cpu/linalg/packed.hpp"
#include "lowering/rules.hpp"
#include "ops/complex/parts.hpp"
#include "ops/family.hpp"
#include "ops/structural_zeros.hpp"

namespace tendril {
namespace detail {
namespace {

using backend::MatmulAttributes;

Sizes leading(Sizes shape) { return shape.first(shape.size() - 2); }

Tensor multiply_matrices(const Tensor& a, const Tensor& b, MatmulAttributes attributes);

void infer_matmul(const Call& call, std::span<Spec> outputs) {
  const auto& read = call.attributes.as<MatmulAttributes>();
  const Sizes a = backend::sizes(call[0]);
  const Sizes b = backend::sizes(call[1]);
  Shape& shape = outputs[0].shape;
  shape.append(leading(a));
  if (b.size() > 2 && !broadcast_with(shape, leading(b))) {
    fail<ShapeError>("matmul: the leading axes of ", Shape(a), " and ", Shape(b),
                     " do not broadcast; counted from the back, sizes must match or be 1");
  }
  shape.push_back(a[a.size() - (read.transpose_a ? 1 : 2)]);
  shape.push_back(b[b.size() - (read.transpose_b ? 2 : 1)]);
  outputs[0].dtype = call[0].dtype() == call[1].dtype() ? call[0].dtype() : float32;
}

void matmul_kernel(const Call& call, std::span<Tensor> outputs) {
  const auto& read = call.attributes.as<MatmulAttributes>();
  cpu::matmul(view_of(outputs[0]), cpu::Factor(view_of(call[0]), read.transpose_a).view(),
              cpu::Factor(view_of(call[1]), read.transpose_b).view());
}

void matmul_jvp(Forward& rule) {
  const auto& read = rule.call().attributes.as<MatmulAttributes>();
  Tensor total;
  if (rule.tangent(0).defined()) {
    total = multiply_matrices(rule.tangent(0), rule.input(1), read);
  }
  if (rule.tangent(1).defined()) {
    Tensor term = multiply_matrices(rule.input(0), rule.tangent(1), read);
    total = total.defined() ? std::move(total) + std::move(term) : std::move(term);
  }
  rule.set_tangent(0, std::move(total));
}

/// All of a stack's matrices, one below another.
Tensor stacked_rows(const Tensor& stack) {
  const Sizes shape = backend::sizes(stack);
  return reshape(stack, {product(shape.first(shape.size() - 1)), shape.back()});
}

/// The product, summed down to `shape`. Where that is one matrix, the sum joins the inner axis, so
/// no product is ever stored for each entry of the batch.
Tensor summed_product(const Tensor& a, const Tensor& b, MatmulAttributes read, Sizes shape) {
  if (a.ndim() > 2 && product(leading(shape)) == 1 &&
      same_sizes(leading(backend::sizes(a)), leading(backend::sizes(b)))) {
    const Tensor left = stacked_rows(read.transpose_a ? a : matrix_transpose(a));
    const Tensor right = stacked_rows(read.transpose_b ? matrix_transpose(b) : b);
    return reshape(multiply_matrices(left, right, {.transpose_a = true}), shape);
  }
  return backend::sum_to_shape(multiply_matrices(a, b, read), shape);
}

void matmul_vjp(Backward& rule) {
  const auto [flip_a, flip_b] = rule.attributes().as<MatmulAttributes>();
  const Tensor& d = rule.cotangent();
  if (rule.needs(0)) {
    const Tensor& b = rule.input(1);
    rule.add_cotangent(0, flip_a ? summed_product(b, d, {flip_b, true}, rule.input_sizes(0))
                                 : summed_product(d, b, {false, !flip_b}, rule.input_sizes(0)));
  }
  if (rule.needs(1)) {
    const Tensor& a = rule.input(0);
    rule.add_cotangent(1, flip_b ? summed_product(d, a, {true, flip_a}, rule.input_sizes(1))
                                 : summed_product(a, d, {!flip_a, false}, rule.input_sizes(1)));
  }
}

/// A row or a column of the product is structurally zero if that of its factor is.
void matmul_sparse(Sparse& rule) {
  const auto [flip_a, flip_b] = rule.call().attributes.as<MatmulAttributes>();
  const auto rows = [&] { return expand_dims(any(rule.pattern(0), flip_a ? -2 : -1), -1); };
  const auto columns = [&] { return expand_dims(any(rule.pattern(1), flip_b ? -1 : -2), -2); };
  bilinear_sparse(rule, !rule.is_sparse(1)   ? rows()
                        : !rule.is_sparse(0) ? columns()
                                             : rows() & columns());
}

constexpr Primitive kMatmul{
    .name = "matmul",
    .infer = infer_matmul,
    .kernel = matmul_kernel,
    .jvp = matmul_jvp,
    .vjp = matmul_vjp,
    .batch = backend::broadcasting_batch,
    .residuals = {{{.inputs = 0b10}, {.inputs = 0b01}}},
    .sparse = matmul_sparse,
    .lower = lowering::lower_matmul,
};

void define_mixed_matmul(const Call& call, std::span<Tensor> outputs) {
  outputs[0] =
      dispatch(kMatmul, {call[0].astype(float32), call[1].astype(float32)}, call.attributes);
}

/// A product of float32 and a half type. Its kernel makes no wide copy of the halves, and neither
/// do its derivatives keep one.
constexpr Primitive kMixedMatmul = [] {
  Primitive mixed = kMatmul;
  mixed.name = "mixed_matmul";
  mixed.definition = define_mixed_matmul;
  mixed.lower = nullptr;
  return mixed;
}();

bool are_mixed(DType wide, DType narrow) { return wide == float32 && cpu::is_half(narrow); }

Tensor multiply_matrices(const Tensor& a, const Tensor& b, MatmulAttributes attributes) {
  return dispatch(a.dtype() == b.dtype() ? kMatmul : kMixedMatmul, {a, b}, attributes);
}

/// Requires operands of one dtype, or mixed ones, whose inner sizes agree.
Tensor multiply_checked(const Tensor& a, const Tensor& b) {
  if (a.ndim() == 1) {
    const Tensor row = multiply_checked(reshape(a, {1, a.size()}), b);
    return squeeze(row, b.ndim() == 1 ? -1 : -2);
  }
  if (b.ndim() == 1) {
    return squeeze(multiply_matrices(a, reshape(b, {b.size(), 1}), {}), -1);
  }
  return multiply_matrices(a, b, {});
}

}  // namespace

PrimitiveList matmul_primitives() { return list_primitives<kMatmul, kMixedMatmul>(); }

}  // namespace detail

using namespace detail;

Tensor matmul(const Tensor& a, const Tensor& b) {
  const Sizes left = checked_sizes("matmul", a);
  const Sizes right = checked_sizes("matmul", b);
  if (left.empty() || right.empty()) {
    fail<ShapeError>("matmul: shapes ", Shape(left), " and ", Shape(right),
                     " need at least one axis each; to scale by a 0-d tensor, use *");
  }
  if (const std::int64_t rows = right[right.size() == 1 ? 0 : right.size() - 2];
      left.back() != rows) {
    fail<ShapeError>("matmul: shapes ", Shape(left), " and ", Shape(right),
                     " do not fit: the first has ", left.back(), " columns and the second ", rows,
                     " rows; is a transpose missing?");
  }
  if (is_complex(a.dtype()) || is_complex(b.dtype())) {
    return complex_product(a, b, matmul);
  }
  if ((a.dtype() == b.dtype() && a.dtype() != bool_) || are_mixed(a.dtype(), b.dtype()) ||
      are_mixed(b.dtype(), a.dtype())) {
    return multiply_checked(a, b);
  }
  const DType dtype = tendril::result_type(a.dtype(), b.dtype());
  const DType working = dtype == bool_ ? int64 : dtype;
  return multiply_checked(promoted("matmul", a, working), promoted("matmul", b, working))
      .astype(dtype);
}

}  // namespace tendril
