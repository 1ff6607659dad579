#include "cuda/formulas.cuh"

namespace tendril::detail::gpu {

MapKernel integer_formula_kernel(std::size_t index, DType dtype) {
  return with_integer_type(
      dtype, [&]<class T>(Tag<T>) { return formula_kernel<T>(index, formula::All{}); });
}

}  // namespace tendril::detail::gpu
