#include "cuda/formulas.cuh"

namespace tendril::detail::gpu {

MapKernel floating_formula_kernel(std::size_t index, DType dtype) {
  return with_floating_type(
      dtype, [&]<class T>(Tag<T>) { return formula_kernel<T>(index, formula::All{}); });
}

}  // namespace tendril::detail::gpu
