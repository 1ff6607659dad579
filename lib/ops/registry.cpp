#include "ops/registry.hpp"

#include <vector>

#include "ops/fused_on_gpu.hpp"

namespace tendril::backend {

std::span<const Primitive* const> primitives() {
  static const std::vector<const Primitive*> all = [] {
    std::vector<const Primitive*> list;
    for (const detail::PrimitiveList family : {
             detail::elementwise_primitives(),
             detail::concat_primitives(),
             detail::conversion_primitives(),
             detail::creation_primitives(),
             detail::cumulative_primitives(),
             detail::complex_function_primitives(),
             detail::complex_part_primitives(),
             detail::gather_primitives(),
             detail::matmul_primitives(),
             detail::moment_primitives(),
             detail::random_primitives(),
             detail::reduction_primitives(),
             detail::searching_primitives(),
             detail::slice_primitives(),
             detail::softmax_primitives(),
             detail::sorting_primitives(),
             detail::view_primitives(),
#ifndef TENDRIL_WITHOUT_EXTRAS
             detail::attention_primitives(),
             detail::convolution_primitives(),
             detail::determinant_primitives(),
             detail::draw_primitives(),
             detail::eig_primitives(),
             detail::fft_primitives(),
             detail::fraction_primitives(),
             detail::least_squares_primitives(),
             detail::running_extreme_primitives(),
             detail::tridiagonal_primitives(),
             detail::norm_primitives(),
             detail::normalization_primitives(),
             detail::pooling_primitives(),
             detail::quantized_primitives(),
             detail::solve_primitives(),
             detail::spectral_primitives(),
             detail::triangular_factor_primitives(),
             detail::update_primitives(),
             detail::window_primitives(),
#endif
         }) {
      list.insert(list.end(), family.begin(), family.end());
    }
    list.push_back(&detail::root_of_squares_primitive());
    return list;
  }();
  return all;
}

}  // namespace tendril::backend
