#include "cuda/formulas.cuh"

namespace tendril::detail::gpu {

MapKernels floating_formula_kernels(std::size_t index, DType dtype) {
  return with_floating_type(dtype, [&]<class T>(Tag<T>) { return formula_kernels<T>(index); });
}

}  // namespace tendril::detail::gpu
