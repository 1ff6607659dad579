#pragma once

// What is behind `nn::quantize`. A matrix [..., rows, columns] is kept as int8 codes of that shape,
// and floating scales [..., rows, groups]: each run of kCodesPerScale codes in a row shares a
// scale.

#include <cstdint>
#include <utility>

namespace tendril {

class Tensor;

namespace detail {

inline constexpr std::int64_t kCodesPerScale = 64;

constexpr std::int64_t scale_count(std::int64_t columns) {
  return (columns + kCodesPerScale - 1) / kCodesPerScale;
}

/// The codes and the scales of floating weights. A scale has the weights' dtype, and is finite if
/// the weights of its group are.
std::pair<Tensor, Tensor> quantize_rows(const Tensor& weights);

/// The weights that codes and scales stand for, in float32 or float64.
Tensor dequantize_rows(const Tensor& codes, const Tensor& scales);

/// `x` [..., columns] times the transpose of such a matrix, which gives [..., rows] in the promoted
/// dtype of `x` and the scales.
Tensor quantized_matmul(const Tensor& x, const Tensor& codes, const Tensor& scales);

}  // namespace detail
}  // namespace tendril
