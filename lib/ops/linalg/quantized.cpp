// Matrices of 8-bit codes with a scale for each group, and products with them.

#include "cpu/linalg/quantized.hpp"

#include <algorithm>
#include <vector>

#include <tendril/core.hpp>
#include <tendril/ops/quantized.hpp>

#include "ops/family.hpp"
#include "ops/structural_zeros.hpp"

namespace tendril::detail {
namespace {

constexpr std::string_view kOp = "quantized_matmul";
constexpr int kLargestCode = 127;

Tensor zeros_beside(const Tensor& x, const Shape& shape, DType dtype) {
  return backend::zeros({shape, dtype, x.device()});
}

/// From [..., columns] to [..., groups, kCodesPerScale], with zeros after the last column.
Tensor in_groups(const Tensor& x) {
  Shape shape = x.shape();
  const std::int64_t missing = scale_count(shape[-1]) * kCodesPerScale - shape[-1];
  shape[-1] = missing;
  const Tensor whole = missing == 0 ? x : concat({x, zeros_beside(x, shape, x.dtype())}, -1);
  shape[-1] = scale_count(x.shape()[-1]);
  shape.push_back(kCodesPerScale);
  return reshape(whole, shape);
}

Tensor out_of_groups(const Tensor& groups, std::int64_t columns) {
  return flatten(groups, -2)(ellipsis, slice(0, columns));
}

/// The nearest number of `dtype` to a 127th of each of `largest`, unless that leaves the largest
/// weight without a code, or makes it infinite.
Tensor scales_for(const Tensor& largest, DType dtype) {
  const Tensor nearest = (largest / kLargestCode).astype(dtype);
  const Tensor wide = nearest.astype(largest.dtype());
  return where(wide * (kLargestCode + 0.5) < largest, nextafter(nearest, ones_like(nearest)),
               where(isinf((wide * kLargestCode).astype(dtype)) & isfinite(largest),
                     nextafter(nearest, zeros_like(nearest)), nearest));
}

void require_matching(const Tensor& codes, const Tensor& scales) {
  if (codes.dtype() != int8 || !is_floating(scales.dtype())) {
    fail<DTypeError>("quantized weights need int8 codes and floating scales, not ", codes.dtype(),
                     " and ", scales.dtype(), "; convert only the floating tensors of a model");
  }
  const Sizes of_codes = backend::sizes(codes);
  const Sizes of_scales = backend::sizes(scales);
  if (of_codes.empty() || of_scales.empty() || of_scales.back() != scale_count(of_codes.back()) ||
      !same_sizes(of_codes.first(of_codes.size() - 1), of_scales.first(of_scales.size() - 1))) {
    fail<ShapeError>("quantized weights need a scale for every ", kCodesPerScale,
                     " codes of a row, but have codes ", codes.shape(), " and scales ",
                     scales.shape());
  }
}

Tensor multiply_dequantized(const Tensor& x, const Tensor& codes, const Tensor& scales) {
  return matmul(x, matrix_transpose(dequantize_rows(codes, scales)));
}

// The primitive takes float32 [m, k], codes [n, k] and scales.

void infer_product(const Call& call, std::span<Spec> outputs) {
  outputs[0].shape = {backend::sizes(call[0])[0], backend::sizes(call[1])[0]};
  outputs[0].dtype = float32;
}

void product_kernel(const Call& call, std::span<Tensor> outputs) {
  const auto dense = [&](std::size_t i) { return contiguous(call[i]); };
  cpu::quantized_matmul(view_of(outputs[0]), view_of(dense(0)), view_of(dense(1)),
                        view_of(dense(2)));
}

void define_product(const Call& call, std::span<Tensor> outputs) {
  outputs[0] = multiply_dequantized(call[0], call[1], call[2]);
}

void product_jvp(Forward& rule) {
  Tensor total;
  if (rule.tangent(0).defined()) {
    total = quantized_matmul(rule.tangent(0), rule.input(1), rule.input(2));
  }
  if (rule.tangent(2).defined()) {
    Tensor term = multiply_dequantized(rule.input(0), rule.input(1), rule.tangent(2));
    total = total.defined() ? std::move(total) + std::move(term) : std::move(term);
  }
  rule.set_tangent(0, std::move(total));
}

/// The weights are widened here and not kept, so training holds one wide matrix at a time.
void product_vjp(Backward& rule) {
  const Tensor& codes = rule.input(1);
  if (rule.needs(0)) {
    rule.add_cotangent(0, matmul(rule.cotangent(), dequantize_rows(codes, rule.input(2))));
  }
  if (rule.needs(2)) {
    const Tensor by_weight = matmul(matrix_transpose(rule.cotangent()), rule.input(0));
    rule.add_cotangent(2, sum(in_groups(by_weight * codes), -1));
  }
}

void product_batch(Batch& rule) {
  rule.set_output(
      0, rule.batched(1) || rule.batched(2)
             ? multiply_dequantized(rule.input(0), rule.batched_input(1), rule.batched_input(2))
             : quantized_matmul(rule.input(0), rule.input(1), rule.input(2)));
}

/// The weights are finite, so a row of structural zeros gives one.
void product_sparse(Sparse& rule) {
  rule.run();
  if (rule.is_sparse(0)) {
    rule.mark(expand_dims(any(rule.pattern(0), -1), -1));
  }
}

constexpr Primitive kQuantizedMatmul{
    .name = kOp,
    .infer = infer_product,
    .kernel = product_kernel,
    .definition = define_product,
    .jvp = product_jvp,
    .vjp = product_vjp,
    .batch = product_batch,
    .residuals = {{{.inputs = 0b110}, {}, {.inputs = 0b011}}},
    .sparse = product_sparse,
};

}  // namespace

PrimitiveList quantized_primitives() { return list_primitives<kQuantizedMatmul>(); }

std::pair<Tensor, Tensor> quantize_rows(const Tensor& weights) {
  // A block at a time, so that the wide temporaries stay small.
  constexpr std::int64_t kBlockElements = 1 << 16;
  const std::int64_t rows = weights.shape()[-2];
  const std::int64_t columns = weights.shape()[-1];
  const std::int64_t step =
      std::max<std::int64_t>(kBlockElements * rows / std::max<std::int64_t>(weights.size(), 1), 1);
  Shape scale_shape = weights.shape();
  scale_shape[-1] = scale_count(columns);
  Tensor codes = zeros_beside(weights, weights.shape(), int8);
  Tensor scales = zeros_beside(weights, scale_shape, weights.dtype());
  for (std::int64_t first = 0; first < rows; first += step) {
    const Slice block = slice(first, first + step);
    const Tensor groups =
        in_groups(weights(ellipsis, block, slice()).astype(working_dtype(weights.dtype())));
    const Tensor scale = scales_for(max(abs(groups), -1), weights.dtype());
    const Tensor units = round(groups / expand_dims(where(scale == 0, 1, scale), -1));
    codes = std::move(codes)
                .at(ellipsis, block, slice())
                .set(out_of_groups(clip(units, -kLargestCode, kLargestCode).astype(int8), columns));
    scales = std::move(scales).at(ellipsis, block, slice()).set(scale);
  }
  return {std::move(codes), std::move(scales)};
}

Tensor dequantize_rows(const Tensor& codes, const Tensor& scales) {
  require_matching(codes, scales);
  const DType dtype = working_dtype(scales.dtype());
  return out_of_groups(in_groups(codes).astype(dtype) * expand_dims(scales.astype(dtype), -1),
                       codes.shape()[-1]);
}

Tensor quantized_matmul(const Tensor& x, const Tensor& codes, const Tensor& scales) {
  require_matching(codes, scales);
  const DType dtype = tendril::result_type(x.dtype(), scales.dtype());
  if (working_dtype(dtype) != float32) {
    return multiply_dequantized(x, codes, scales);
  }
  Shape shape = x.shape();
  const Sizes sizes = backend::sizes(x);
  const Tensor rows = reshape(x, {product(sizes.first(sizes.size() - 1)), sizes.back()});
  if (codes.ndim() != 2 || codes.shape()[1] != sizes.back()) {
    fail<ShapeError>(kOp, ": shapes ", shape, " and ", codes.shape(), " do not fit");
  }
  shape[-1] = codes.shape()[0];
  return reshape(dispatch(kQuantizedMatmul, {rows.astype(float32), codes, scales}), shape)
      .astype(dtype);
}

}  // namespace tendril::detail
