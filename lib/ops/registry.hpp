#pragma once

#include <span>

#include <tendril/backend/primitive.hpp>

// Each family lists its primitives explicitly, so that nothing depends on static initialisation or
// is lost in static linking.

namespace tendril::detail {

using PrimitiveList = std::span<const backend::Primitive* const>;

PrimitiveList elementwise_primitives();
PrimitiveList attention_primitives();
PrimitiveList concat_primitives();
PrimitiveList conversion_primitives();
PrimitiveList convolution_primitives();
PrimitiveList creation_primitives();
PrimitiveList cumulative_primitives();
PrimitiveList determinant_primitives();
PrimitiveList complex_function_primitives();
PrimitiveList complex_part_primitives();
PrimitiveList draw_primitives();
PrimitiveList eig_primitives();
PrimitiveList fft_primitives();
PrimitiveList fraction_primitives();
PrimitiveList gather_primitives();
PrimitiveList least_squares_primitives();
PrimitiveList running_extreme_primitives();
PrimitiveList tridiagonal_primitives();
PrimitiveList matmul_primitives();
PrimitiveList moment_primitives();
PrimitiveList norm_primitives();
PrimitiveList normalization_primitives();
PrimitiveList pooling_primitives();
PrimitiveList quantized_primitives();
PrimitiveList random_primitives();
PrimitiveList reduction_primitives();
PrimitiveList searching_primitives();
PrimitiveList slice_primitives();
PrimitiveList softmax_primitives();
PrimitiveList solve_primitives();
PrimitiveList sorting_primitives();
PrimitiveList spectral_primitives();
PrimitiveList triangular_factor_primitives();
PrimitiveList update_primitives();
PrimitiveList view_primitives();
PrimitiveList window_primitives();

/// The list of the descriptors named.
template <const auto&... Primitives>
PrimitiveList list_primitives() {
  static constexpr std::array<const backend::Primitive*, sizeof...(Primitives)> kList{
      &Primitives...};
  return kList;
}

}  // namespace tendril::detail
